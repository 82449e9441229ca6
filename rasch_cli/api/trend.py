"""`trend`."""

from typing import Any, Literal, Unpack

import numpy as np

from rasch_cli.api.calls import Call, operation
from rasch_cli.api.options import DesignOptions, FileOptions, design_of
from rasch_cli.api.parameters import Input
from rasch_cli.api.results import Result
from rasch_cli.core.survey.group_means import Sample
from rasch_cli.core.survey.variance import FEWEST_UNITS
from rasch_cli.errors import InputError, listing, refuse
from rasch_cli.formats.responses.covariates import CATEGORICAL, NUMERIC
from rasch_cli.formats.responses.design import announce, read_counts, read_design, require_columns
from rasch_cli.formats.tables.score_values import ScoreFile, read_scores
from rasch_cli.formats.tables.statistics import TREND
from rasch_cli.model.instrument import key

# One adjustment corrects a mean well only while it is small against the persons' sd.
MOST_ADJUSTMENT = 0.15


class TrendOptions(FileOptions, DesignOptions, total=False):
    pass


@operation
def trend(
    call: Call,
    *scores: Input,
    by: str | None = None,
    use: Literal["plausible", "wle"] = "plausible",
    **options: Unpack[TrendOptions],
) -> Result:
    """Compare latent means across waves, and their change from the first.

    Give one score table for each wave, in order and all on one scale. Errors
    follow the sampling design that the table records, and include the link.
    """
    rows: list[dict[str, Any]] = []
    for opened in call.open_all(scores):
        file = read_scores(
            opened, use == "plausible", [by] if by else [], lambda r: design_of(options, r)
        )
        if by and use == "plausible":
            _check_conditioned(file, by)
        rows += [{"source": opened.path, **row} for row in _means(call, file, by)]
    _add_changes(rows)
    for blank, message in (
        ([r for r in rows if not r["n"]], "means are blank where all are extreme or unanswered"),
        (
            [r for r in rows if r["n"] and np.isnan(r["se"])],
            f"errors are blank where under {FEWEST_UNITS} clusters or persons count",
        ),
    ):
        if names := dict.fromkeys(f"{r['dimension']} {r['group']}".strip() for r in blank):
            call.notes.warn(f"{message}: {listing(names, 10)}")
    label = by if by and key(by) not in TREND.columns else "group"
    groups = {label: [row["group"] for row in rows]} if by else {}
    return Result(
        lambda: TREND.of_rows(({n: row[n] for n in TREND.columns} for row in rows), groups)
    )


def _check_conditioned(file: ScoreFile, by: str) -> None:
    conditioned = set(map(key, file.conditioned_on))
    as_line = key(by + NUMERIC) in conditioned
    if key(by) not in conditioned and not (as_line and len(file.columns[key(by)].groups()[0]) < 3):
        raise InputError(
            f"{file.name}: its plausible values were not conditioned on the groups of {by}, which "
            "shrinks the gaps between them. Score again with "
            f"--regress {by}{CATEGORICAL * as_line}."
        )


def _means(call: Call, file: ScoreFile, by: str | None) -> list[dict[str, Any]]:
    count = len(next(iter(file.dimensions.values())).values)
    labels, groups = file.columns[key(by)].groups() if by else ([""], np.zeros(count, int))
    if not labels:
        raise InputError(f"{file.name}: {by} is blank in every row.")
    if blank := np.count_nonzero(groups < 0):
        call.notes.warn(f"{file.name}: {blank:,} persons have no {by}, and are left out")
    require_columns(file.name, file.design, file.columns)
    design, times = read_design(file.design, file.columns), read_counts(file.design, file.columns)
    persons = np.repeat(np.arange(count), 1 if times is None else times)
    design = design.persons(persons).normalised()
    announce(file.name, file.design, design, len(persons), call.notes)
    sample = Sample(groups, len(labels), persons, design)
    rows = []
    for scored in file.dimensions.values():
        # Where nobody is placed, plausible values only repeat what was assumed.
        measured = (sample.means(1.0 * scored.placed).mean > 0)[groups]
        means = sample.means(np.where(measured, scored.values, np.nan))
        moved = np.abs(sample.means(scored.adjustment).mean)
        spread = scored.values[np.isfinite(scored.values)].std() if means.n.any() else np.nan
        if ((moved > MOST_ADJUSTMENT * spread) & (moved > 2 * means.se)).any():
            raise InputError(
                f"{file.name}: the plausible values of {scored.name} were drawn for another "
                "population than these persons, and are shrunk toward it. Score these persons "
                "with the same --weight and without --population."
            )
        rows += [
            {"dimension": scored.name, "group": label, "n": n, "mean": mean, "sampling_se": se}
            | {
                "se": np.hypot(se, scored.link_se),
                "link_se": scored.link_se,
                "scale": scored.scale,
                "df": df,
            }
            for label, n, mean, se, df in zip(labels, means.n, means.mean, means.se, means.df)
        ]
    return rows


def _add_changes(rows: list[dict[str, Any]]) -> None:
    """Compare each row with the first of its dimension and group, as independent samples."""
    scales: dict[str, dict[str, Any]] = {}
    baselines: dict[tuple[str, str], dict[str, Any]] = {}
    mixed = {}
    for row in rows:
        first = scales.setdefault(key(row["dimension"]), row)
        if row["scale"] != first["scale"]:
            both = (f"{one['scale'] or 'no scale'} in {one['source']}" for one in (first, row))
            mixed[f"{row['dimension']} is on {' but '.join(both)}"] = True
        series = key(row["dimension"]), key(row["group"])
        base = baselines.setdefault(series, row) if row["n"] else row
        # Waves scored with one linked table share its error, which then cancels.
        error = "sampling_se" if row["link_se"] == base["link_se"] else "se"
        change = row["mean"] - base["mean"], np.hypot(row[error], base[error])
        row["change"], row["change_se"] = (np.nan, np.nan) if row is base else change
    refuse(
        "the tables are on different scales, so their means cannot be compared",
        list(mixed),
        "Put each later wave on the first one's scale by rasch link --to, and score it again.",
    )
