"""What the tables say, in plain words."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from rasch_cli.core.scaling.alignment import PAPER_METHODS, evaluate
from rasch_cli.core.survey.inference import interval_factor
from rasch_cli.errors import listing
from rasch_cli.formats.tables.drift import changed_in_shape
from rasch_cli.formats.tables.results import Result
from rasch_cli.model.calibration import Calibration
from rasch_cli.model.instrument import key
from rasch_cli.reporting.names import is_aligned, short_names
from rasch_cli.reporting.study import Study
from rasch_cli.reporting.tables import number

MOST_NAMES = 8
# With more groups than this, a trend is summed up rather than listed.
MOST_GROUPS_LISTED = 4
METHODS = {
    "none": "no alignment",
    "lra": "logistic regression alignment (LRA)",
    "dda-lambda": "delta dimensional alignment on thresholds (DDA λ)",
    "dda-delta": "delta dimensional alignment on item locations (DDA δ)",
    "dda-xi": "delta dimensional alignment on steps (DDA ξ)",
    "max-kendall": "direct maximisation of Kendall’s τ",
}
ESTIMATORS = {
    "pairwise": "pairwise conditional likelihood",
    "components": "pairwise conditional likelihood with principal components",
    "marginal": "marginal likelihood",
}
FLAGS = {
    "underfit": "Answers are less predictable than the model expects (underfit)",
    "overfit": "Answers are more predictable than the model expects (overfit)",
    "negative": "Scores run against the rest of the dimension, and may need reversing",
    "dependent": "Answers depend on another item’s, beyond what both measure",
    "dif": "Difficulty differs between groups of equal standing (DIF)",
}
STATUSES = {
    "unconverged": "The fit did not converge, so these are not to be relied on",
    "sparse": "A category has few responses",
    "merged": "Categories were merged",
    "anchored": "Held at given values",
}


@dataclass(frozen=True)
class Finding:
    topic: str
    text: str
    details: Sequence[str] = ()


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def _names(names: Iterable[str]) -> str:
    return listing(dict.fromkeys(names), MOST_NAMES)


def _topic(topic: str, label: str) -> str:
    return f"{topic} ({label})" if label else topic


def _calibration(label: str, calibration: Calibration) -> Iterator[Finding]:
    instrument = calibration.instrument
    text = f"{count(len(instrument.items), 'item')} in {count(len(instrument.parts), 'dimension')}"
    if len(instrument.parts) > 1:
        text += f" ({listing(instrument.dimensions, 12)})"
    if estimator := ESTIMATORS.get(calibration.method.estimator):
        text += f", calibrated by {estimator}"
    details = []
    for word, meaning in STATUSES.items():
        steps = [k for k, status in enumerate(calibration.status) if word in status.split("|")]
        if steps:
            items = instrument.layout.item_of_step[steps]
            details.append(f"{meaning}: {_names(instrument.names[i] for i in items)}.")
    yield Finding(_topic("Instrument", label), f"{text}.", details)
    if len(instrument.parts) == 1:
        return
    aligned = is_aligned(calibration)
    text = (
        "The dimensions were put on one scale."
        if aligned
        else "The dimensions are not aligned: each is in its own logits."
    )
    if np.isfinite(calibration.p).all():
        overall = evaluate(calibration)[0]
        text += " " + _agreement(overall.before if aligned else math.nan, overall.after)
    yield Finding(_topic("Alignment", label), text.strip())


def _agreement(before: float, after: float) -> str:
    if math.isnan(after):
        return ""
    value = f"is {after:.3f}"
    if not math.isnan(before) and f"{before:.3f}" != f"{after:.3f}":
        value = f"{'rose' if after > before else 'fell'} from {before:.3f} to {after:.3f}"
    return (
        "Agreement between how hard each step is on the scale and how few people reach it "
        f"(Kendall’s τ, where 1 is perfect) {value}."
    )


def _applied(rows: Sequence[dict[str, Any]], calibration: Calibration) -> bool:
    given = {key(row["dimension"]): (row["r"], row["s"]) for row in rows}
    return all(
        np.allclose(given.get(key(name), math.nan), (metric.r, metric.s), atol=1e-3)
        for name, metric in zip(calibration.instrument.dimensions, calibration.metrics)
    )


def _method(calibrations: Sequence[Calibration], label: str, table: Result) -> Iterator[Finding]:
    chosen = table.where("chosen", True)
    if not chosen or len(table.levels("dimension")) == 1:
        return
    name, kendall = chosen[0]["method"], chosen[0]["kendall"]
    tried = {row["method"]: row["kendall"] for row in table.rows if not math.isnan(row["kendall"])}
    rivals = {m: tau for m, tau in tried.items() if m in (*PAPER_METHODS, "none") and m != name}
    text = f"The method kept is {METHODS.get(name, name)}"
    if not rivals or math.isnan(kendall):
        text += "."
    elif kendall >= max(rivals.values()) - 1e-12:
        among = "none of the standard methods gave closer agreement"
        text += f", because {among}: its τ is {kendall:.4f}."
    else:
        text += f", on request: its τ of {kendall:.4f} is not the highest."
    details = [
        f"{METHODS.get(m, m)[0].upper()}{METHODS.get(m, m)[1:]}: {tau:.4f}"
        + (" (for comparison; applied only on request)." if m == "max-kendall" else ".")
        for m, tau in sorted(tried.items(), key=lambda pair: -pair[1])
        if m and m != name
    ]
    if not math.isnan(wins := chosen[0]["wins"]):
        text += f" It came first in {wins:.0%} of the bootstrap samples."
    if calibrations and not any(_applied(chosen, calibration) for calibration in calibrations):
        text += " These constants are not those of any parameter table in this report."
    yield Finding(_topic("Method", label), text, details)


def _evaluation(label: str, table: Result) -> Iterator[Finding]:
    rows = table.where("scope", "overall")
    for row, name in zip(rows, short_names([row["source"] for row in rows])):
        if text := _agreement(row["kendall_before"], row["kendall"]):
            yield Finding(_topic("Agreement", name if len(rows) > 1 else label), text)


def _range(values: Sequence[tuple[float, str]]) -> str:
    (low, lowest), (high, highest) = min(values), max(values)
    if len(values) == 1:
        return f"is {number(low)}"
    return f"runs from {number(low)} ({lowest}) to {number(high)} ({highest})"


def _known(rows: Iterable[dict[str, Any]], column: str) -> list[dict[str, Any]]:
    return [row for row in rows if not math.isnan(row[column])]


def _latent(label: str, table: Result) -> Iterator[Finding]:
    names = table.levels("dimension")
    pairs = [
        (row[f"cor_{other}"], f"{other} and {row['dimension']}")
        for k, row in enumerate(table.rows)
        for other in names[:k]
        if not math.isnan(row[f"cor_{other}"])
    ]
    if pairs:
        text = f"The correlation between dimensions {_range(pairs)}."
        yield Finding(_topic("Dimensions", label), text)


def _reliability(label: str, table: Result) -> Iterator[Finding]:
    values = [(row["reliability"], row["dimension"]) for row in _known(table.rows, "reliability")]
    if values:
        text = f"The share of the spread in measures that is not error {_range(values)}."
        yield Finding(_topic("Reliability", label), text)


def _check(label: str, table: Result) -> Iterator[Finding]:
    flagged = [row for row in table.rows if row["flag"]]
    verb = "is" if len(flagged) <= 1 else "are"
    text = f"{len(flagged) or 'None'} of {count(len(table.rows), 'item')} {verb} flagged."
    items: dict[str, list[str]] = {}
    for row in flagged:
        for word in row["flag"].split("|"):
            items.setdefault(FLAGS.get(word, word), []).append(row["item"])
    details = [f"{meaning}: {_names(names)}." for meaning, names in items.items()]
    if disordered := [row["item"] for row in table.where("disordered", True)]:
        details.append(
            f"In {count(len(disordered), 'item')} some score is never the most likely one "
            f"(disordered steps), which the model allows: {_names(disordered)}."
        )
    yield Finding(_topic("Item fit", label), text, details)


def largest_first(table: Result, column: str) -> list[dict[str, Any]]:
    return sorted(table.rows, key=lambda row: -abs(np.nan_to_num(row[column])))


def _dependence(label: str, table: Result) -> Iterator[Finding]:
    pairs = [f"{r['item']} with {r['other_item']}" for r in largest_first(table, "correlation")]
    text = "No pair of items is flagged as sharing more than what they measure."
    if pairs:
        text = f"In {count(len(pairs), 'pair')}, items share more than what they measure: "
        text += f"{_names(pairs)}."
    yield Finding(_topic("Dependence", label), text)


def _dif(label: str, table: Result) -> Iterator[Finding]:
    flagged = largest_first(table, "dif")
    items = list(dict.fromkeys(row["item"] for row in flagged))
    text = "No item is flagged as harder or easier for a group than for others of equal standing."
    if flagged:
        worst = flagged[0]
        text = (
            f"Difficulty differs between groups of equal standing in {count(len(items), 'item')}: "
            f"{_names(items)}. The largest difference is {number(abs(worst['dif']))} logits: "
            f"{worst['item']} is {'harder' if worst['dif'] > 0 else 'easier'} for group "
            f"{worst['group']}."
        )
    yield Finding(_topic("Fairness", label), text)


def _moved(row: dict[str, Any]) -> str:
    if math.isnan(row["change"]):
        return f"{row['item']} changed"
    if changed_in_shape(row):
        return (
            f"{row['item']} changed in the spacing of its steps, by up to "
            f"{number(abs(row['shape_change']))} logits "
            f"({number(row['change'], signed=True)} overall)"
        )
    direction = "harder" if row["change"] > 0 else "easier"
    return f"{row['item']} became {direction} by {number(abs(row['change']))} logits"


def _drift(label: str, table: Result) -> Iterator[Finding]:
    drifted, anchors = table.where("status", "drifted"), table.where("status", "anchor")
    drifted.sort(key=lambda row: -abs(np.nan_to_num(row["change"])))
    text = f"{count(len(drifted), 'item')} drifted, and did not count in the link."
    text = text if drifted else "No item drifted."
    text += f" The link to the earlier scale rests on {count(len(anchors), 'stable item')}."
    details = [f"{_moved(row)}." for row in drifted[:MOST_NAMES]]
    if len(drifted) > MOST_NAMES:
        details.append(f"Also: {_names(row['item'] for row in drifted[MOST_NAMES:])}.")
    for status, words in (("new", "New"), ("dropped", "Dropped"), ("unmatched", "Not comparable")):
        if rows := table.where("status", status):
            details.append(f"{words}: {_names(row['item'] for row in rows)}.")
    yield Finding(_topic("Drift", label), text, details)


def _is_clear(row: dict[str, Any]) -> bool:
    return bool(abs(row["change"]) > interval_factor(row["df"]) * row["change_se"])


def _change(row: dict[str, Any]) -> str:
    half = number(interval_factor(row["df"]) * row["change_se"])
    margin = f"\N{NO-BREAK SPACE}±\N{NO-BREAK SPACE}{half}"
    if math.isnan(row["change_se"]):
        return f"changed by {number(row['change'], signed=True)} (margin unknown)"
    if not _is_clear(row):
        return f"no clear change ({number(row['change'], signed=True)}{margin})"
    return f"{'up' if row['change'] > 0 else 'down'} {number(abs(row['change']))}{margin}"


def _changes(table: Result, rows: Sequence[dict[str, Any]]) -> str:
    """One dimension in one wave."""
    if len(table.levels("group")) <= MOST_GROUPS_LISTED:
        names = (table.group_label(row["group"]) for row in rows)
        return "; ".join(f"{_change(r)} for {n}" if n else _change(r) for n, r in zip(names, rows))
    moves = [row["change"] for row in rows if _is_clear(row)]
    up = sum(move > 0 for move in moves)
    return (
        f"up in {count(up, 'group')}, down in {len(moves) - up}, "
        f"no clear change in {len(rows) - len(moves)}"
    )


def _trend(label: str, table: Result) -> Iterator[Finding]:
    sources, dimensions = table.levels("source"), table.levels("dimension")
    names = dict(zip(sources, short_names(sources)))
    # Groups multiply the lines, so only their latest wave is put in words.
    for source in sources[1:][-1:] if table.by else sources[1:]:
        rows = _known(table.where("source", source), "change")
        by_dimension = {d: [row for row in rows if row["dimension"] == d] for d in dimensions}
        details = [f"{d}: {_changes(table, own)}." for d, own in by_dimension.items() if own]
        text = f"From {names[sources[0]]} to {names[source]}, in scale units with 95% margins:"
        first = {(row["dimension"], row["group"]) for row in table.where("source", sources[0])}
        if late := [row for row in rows if (row["dimension"], row["group"]) not in first]:
            which = (
                f"{row['dimension']} {table.group_label(row['group'])}".strip() for row in late
            )
            details.append(f"These count from their own first wave: {_names(which)}.")
        if details:
            yield Finding(
                _topic(f"Change by {table.by}" if table.by else "Change", label), text, details
            )
    latest = _known(table.where("source", sources[-1]), "mean")
    if len(sources) == 1 and latest:
        details = []
        for d in dimensions:
            means = [
                (r["mean"], table.group_label(r["group"])) for r in latest if r["dimension"] == d
            ]
            details += [f"{d}: the mean {_range(means)}."] if means else []
        text = f"There is one wave ({names[sources[0]]}), so no change to report."
        yield Finding(_topic("Means", label), text, details)


def _summary(label: str, table: Result) -> Iterator[Finding]:
    failed = [row["dimension"] for row in table.where("converged", False)]
    text = f"The fit did not converge in {_names(failed)}." if failed else "The fit converged."
    yield Finding(_topic("Estimation", label), text)


def findings(study: Study) -> list[Finding]:
    scales = study.scales
    found = [finding for labelled in scales for finding in _calibration(*labelled)]
    if sizes := [f"{wave.size:,} ({study.label(wave.name)})" for wave in study.measures]:
        found.insert(0, Finding("Persons", f"Persons scored: {listing(sizes)}."))
    readers: dict[str, Callable[[str, Result], Iterator[Finding]]] = {
        "constants": partial(_method, list(study.calibrations.values())),
        **({} if scales else {"evaluation": _evaluation}),
        "summary": _summary,
        "latent": _latent,
        "reliability": _reliability,
        "check": _check,
        "dependence": _dependence,
        "dif": _dif,
        "drift": _drift,
        "trend": _trend,
    }
    for kind, reader in readers.items():
        found += [finding for labelled in study.each(kind) for finding in reader(*labelled)]
    return found
