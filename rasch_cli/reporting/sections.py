"""The report's figures and tables, in reading order."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from matplotlib.figure import Figure

from rasch_cli.core.thresholds import thresholds
from rasch_cli.errors import Notes
from rasch_cli.formats.tables.results import Result
from rasch_cli.reporting.figures import alignment, curves, drift, information, pooled, trend, wright
from rasch_cli.reporting.findings import largest_first
from rasch_cli.reporting.names import is_aligned, short_names, unit_name
from rasch_cli.reporting.study import Study
from rasch_cli.reporting.tables import Grid, grid, number

MOST_CURVES = 3
# From this many items, a table of checks or drift lists only those that need attention.
LONG = 60
PLAIN_TABLES = {
    "summary": ("The fit", ""),
    "coefficients": ("Latent regression", "In fitted logits."),
    "components": ("Principal components of each item’s steps", ""),
    "conversion": ("From raw score to measure", "For a person who answers every item."),
}


@dataclass(frozen=True)
class Drawing:
    caption: str
    note: str
    figure: Figure


# Text is a remark on what could not be shown.
Block: TypeAlias = Drawing | Grid | str


def _of(caption: str, label: str) -> str:
    return f"{caption}: {label}" if label else caption


def _with_waves(table: Result) -> list[dict[str, Any]]:
    sources = table.levels("source")
    names = dict(zip(sources, short_names(sources)))
    return [row | {"source": names[row["source"]]} for row in table.rows]


def _attention(rows: list[dict[str, Any]], wanted: list[dict[str, Any]]) -> tuple[list, str]:
    """The rows to list, and a sentence if some are left out."""
    if len(rows) <= LONG:
        return rows, ""
    return wanted, f" The other {len(rows) - len(wanted):,} items need no attention."


def _alignment(study: Study) -> Iterator[Block]:
    for label, table in study.scales:
        if np.isfinite(table.p).all() and np.isfinite(table.n).all():
            yield Drawing(
                _of("Thresholds and the shares who reach them", label),
                "Each point is one step of one item, and each line a dimension’s logistic curve. "
                "Where dimensions share a scale, their points follow one curve.",
                alignment.alignment(table),
            )
        if len(table.metrics) > 1 and np.isfinite(table.xi_pooled).all():
            yield Drawing(
                _of("Each dimension against the pooled fit", label),
                "The pooled fit treats all items as one dimension. Delta dimensional alignment "
                "suits parameters that lie close to their dimension’s line.",
                pooled.pooled(table),
            )
        if is_aligned(table) and not study.results["constants"]:
            rows = [
                {"dimension": name, "r": metric.r, "s": metric.s}
                for name, metric in zip(table.instrument.dimensions, table.metrics)
            ]
            yield _constants(label, rows)
    for label, result in study.each("constants"):
        yield _constants(label, result.where("chosen", True) or result.rows)
        yield grid(
            _of("Methods compared", label),
            "A higher τ is a closer alignment.",
            list({row["method"]: row for row in result.rows}.values()),
            ["method", "kendall", "wins", "chosen"],
            lambda row: row["chosen"],
            {"wins": "Share of bootstrap wins"},
        )
    for label, result in study.each("evaluation"):
        rows = [row | {"dimension": row["dimension"] or "(all)"} for row in _with_waves(result)]
        yield grid(
            _of("Agreement overall and within dimensions", label),
            "Alignment cannot change the agreement within a dimension.",
            rows,
            ["source", "dimension", "thresholds", "kendall_before", "kendall"],
            headings={"source": "Table"},
        )


def _constants(label: str, rows: list[dict[str, Any]]) -> Grid:
    columns = [name for name in ("dimension", "r", "r_se", "s", "s_se") if name in rows[0]]
    note = "A value on the aligned scale is r × the fitted logit + s."
    return grid(_of("Alignment constants", label), note, rows, columns)


def _scale(study: Study) -> Iterator[Block]:
    drawn = set()
    for label, table in study.scales:
        waves = [wave for wave in study.measures if not wave.conflict(table)]
        drawn |= {wave.name for wave in waves}
        yield Drawing(
            _of("Persons and thresholds" if waves else "Thresholds", label),
            "A person at a threshold has an even chance of reaching that step. Steps to their left "
            "are easier for them, and steps to their right harder.",
            wright.wright(table, waves),
        )
        yield Drawing(
            _of("Precision along the scale", label),
            "For a person who answers every item of the dimension.",
            information.information(table),
        )
    for wave in study.measures:
        if wave.name not in drawn:
            lack = "parameter table on its scale" if wave.dimensions else "measure in it"
            yield f"{wave.name} is not drawn: there is no {lack}."
    if study.measures and not study.results["trend"]:
        yield _measures(study)
    for label, result in study.each("reliability"):
        yield grid(
            _of("Reliability", label),
            "Extreme persons have the lowest or highest possible score.",
            result.rows,
            ["dimension", "persons", "extreme", "reliability", "reliability_no_extremes"],
        )
    for label, result in study.each("latent"):
        names = {f"cor_{name}": str(k) for k, name in enumerate(result.levels("dimension"), 1)}
        rows = [row | {"number": str(k)} for k, row in enumerate(result.rows, 1)]
        columns = ["dimension", "mean", "mean_se", "variance", "variance_se"]
        yield grid(_of("The population", label), "In fitted logits.", rows, columns)
        if len(names) > 1:
            caption = _of("Correlations between dimensions", label)
            columns = ["number", "dimension", *names]
            yield grid(caption, "", rows, columns, headings=names | {"number": ""})


def _measures(study: Study) -> Grid:
    rows = []
    for wave in study.measures:
        for persons in wave.dimensions.values():
            mean = np.average(persons.values, weights=persons.weights)
            sd = np.average((persons.values - mean) ** 2, weights=persons.weights) ** 0.5
            cells = {"dimension": persons.name, "values": wave.kind, "n": len(persons.values)}
            rows.append({"source": study.label(wave.name), **cells, "mean": mean, "sd": sd})
    note = "These describe the values in each file. To compare waves or groups, use rasch trend."
    return grid("Persons", note, rows, ["source", "dimension", "values", "n", "mean", "sd"])


def _disordered(study: Study) -> Iterator[Block]:
    """The model's curves for the items with disordered steps, which are hard to picture."""
    for label, table in study.scales:
        layout = table.instrument.layout
        reversal = np.array(
            [-np.diff(table.logits[layout.steps(i)]).min(initial=0) for i in range(layout.n_items)]
        )
        worst = [i for i in np.argsort(-reversal, kind="stable").tolist() if reversal[i] > 0]
        if worst:
            yield Drawing(
                _of("The most disordered steps", label),
                "Where steps ξ are out of order, some score is never the most likely one. The "
                "thresholds λ stay in order. δ is the item’s location.",
                next(curves.curves(table, worst[:MOST_CURVES])),
            )


def _items(study: Study) -> Iterator[Block]:
    for label, result in study.each("check"):
        rows, rest = _attention(result.rows, [row for row in result.rows if row["flag"]])
        yield grid(
            _of("Item fit", label),
            "Infit and outfit are near 1 for an item that fits, and higher where answers are "
            "erratic." + rest,
            rows,
            [
                "dimension",
                "item",
                "n",
                "infit",
                "outfit",
                "fit_residual",
                "item_rest",
                "disordered",
                "flag",
            ],
            lambda row: row["flag"],
        )
    if study.results["check"]:
        yield from _disordered(study)
    for label, result in study.each("dependence"):
        yield grid(
            _of("Dependent pairs", label),
            "Flagged correlations between residuals, largest first.",
            largest_first(result, "correlation"),
            ["item", "other_item", "n", "correlation", "expected"],
        )
    for label, result in study.each("dif"):
        yield grid(
            _of("Differences between groups", label),
            "Flagged differences in logits, largest first. Above 0, the item is harder for the "
            "group.",
            largest_first(result, "dif"),
            ["dimension", "item", "group", "n", "dif", "se", "p_holm"],
        )


def _drift(study: Study) -> Iterator[Block]:
    tables, size = study.results["drift"], drift.PANELS_PER_WIDTH
    for start in range(0, len(tables), size):
        yield Drawing(
            "Change in each item since the earlier scale",
            "Items to the right of 0 became harder. An item can also drift in the spacing of its "
            "steps, with little change overall.",
            drift.drift(tables[start : start + size]),
        )
    for label, result in study.each("drift"):
        yield grid(
            _of("Items that are not anchors", label),
            "Changes are in fitted logits.",
            [row for row in result.rows if row["status"] != "anchor"],
            ["dimension", "item", "status", "change", "se", "p_holm", "shape_change", "shape_p"],
            lambda row: row["status"] == "drifted",
        )


def _trend(study: Study) -> Iterator[Block]:
    for label, result in study.each("trend"):
        if obstacle := trend.obstacle(result):
            yield f"{result.name} is not drawn: it {obstacle}."
        else:
            yield Drawing(
                _of(f"Means by {result.by}" if result.by else "Means", label),
                "Two means can differ clearly even where their intervals overlap a little.",
                trend.trend(result),
            )
        order = {name: k for k, name in enumerate(result.levels("dimension"))}
        groups = {name: k for k, name in enumerate(result.levels("group"))}
        rows = sorted(
            _with_waves(result), key=lambda r: (order[r["dimension"]], groups[r["group"]])
        )
        changes = ["change", "change_se"] if len(result.levels("source")) > 1 else []
        yield grid(
            _of("Means and changes" if changes else "Means", label),
            "Change is from the first wave that has a mean." if changes else "",
            rows,
            ["dimension", "group", "source", "n", "mean", "se", *changes],
            headings={"group": result.by},
        )


def _parameters(study: Study) -> Iterator[Block]:
    for kind, (caption, note) in PLAIN_TABLES.items():
        for label, result in study.each(kind):
            yield grid(_of(caption, label), note, result.rows, list(result.rows[0]))
    for name, table in study.calibrations.items():
        instrument, found = table.instrument, thresholds(table)
        rows = []
        for i, item in enumerate(instrument.items):
            steps = instrument.layout.steps(i)
            words = {word for status in table.status[steps] for word in status.split("|")}
            rows.append(
                {
                    "dimension": item.dimension,
                    "item": item.name,
                    "n": table.n[i],
                    "location": found.delta[steps.start],
                    "se": found.delta_se[steps.start],
                    "roots": ", ".join(map(number, found.thurstone[steps])),
                    "status": ", ".join(sorted(words - {"ok"})),
                }
            )
        yield grid(
            _of("Item parameters", study.label(name) if len(study.calibrations) > 1 else ""),
            f"Unit: {unit_name(table)}.",
            rows,
            list(rows[0]),
            headings={"location": "Location δ", "roots": "Thresholds λ"},
        )


def sections(study: Study, notes: Notes) -> Iterator[tuple[str, list[Block]]]:
    """Each section that has something to show."""
    for title, blocks_of in (
        ("Alignment", _alignment),
        ("Persons and precision", _scale),
        ("Item checks", _items),
        ("Drift", _drift),
        ("Waves and groups", _trend),
        ("Parameters", _parameters),
    ):
        notes.progress(f"drawing {title.lower()}")
        blocks = [block for block in blocks_of(study) if not isinstance(block, Grid) or block.rows]
        for block in blocks:
            if isinstance(block, str):
                notes.warn(block)
        if blocks:
            yield title, blocks
