"""`rasch trend`."""

from typing import Any

import click
import numpy as np

from rasch_cli.cli.options import INPUT, cluster_option
from rasch_cli.cli.run import Run, rasch_command
from rasch_cli.core.survey.group_means import Sample
from rasch_cli.core.survey.variance import FEWEST_UNITS
from rasch_cli.errors import InputError, listing, refuse
from rasch_cli.formats.io.writers import from_rows
from rasch_cli.formats.responses.covariates import CATEGORICAL, NUMERIC
from rasch_cli.formats.tables.score_values import ScoreFile, read_scores
from rasch_cli.model.instrument import key

COLUMNS = ("source", "dimension", "group", "n", "mean", "se", "change", "change_se", "scale")
# One adjustment corrects a mean well only while it is small against the persons' sd.
MOST_ADJUSTMENT = 0.15


@rasch_command("trend")
@click.argument("scores", type=INPUT, nargs=-1)
@click.option(
    "--weight", metavar="COL", help="Column of sampling weights.  [default: the one scored with]"
)
@cluster_option
@click.option("--by", metavar="COL", help="Report each group of this column.")
@click.option(
    "--use",
    type=click.Choice(["plausible", "wle"]),
    default="plausible",
    show_default=True,
    help="WLE means understate growth on short scales.",
)
def command(run: Run, scores: tuple[str, ...], use: str, **design: str | None) -> None:
    """Compare latent means across waves, and their change from the first.

    Give one score table for each wave, in order and all on one scale. Errors
    include clustering and the link.

    \b
    Example:
      rasch trend scores1.parquet scores2.parquet --cluster school
    """
    rows: list[dict[str, Any]] = []
    by, columns = design["by"], [name for name in design.values() if name]
    for path in scores or ["-"]:
        file = read_scores(run.open(path), use == "plausible", columns)
        if by and use == "plausible":
            _check_conditioned(file, by)
        rows += [{"source": path, **row} for row in _means(run, file, **design)]
    _add_changes(rows)
    units = "clusters" if design["cluster"] else "persons"
    for blank, message in (
        ([r for r in rows if not r["n"]], "means are blank where all are extreme or unanswered"),
        (
            [r for r in rows if r["n"] and np.isnan(r["se"])],
            f"errors are blank where under {FEWEST_UNITS} {units} count",
        ),
    ):
        if names := dict.fromkeys(f"{r['dimension']} {r['group']}".strip() for r in blank):
            run.notes.warn(f"{message}: {listing(names, 10)}")
    table = from_rows(rows, [name for name in COLUMNS if by or name != "group"])
    label = by if by and key(by) not in COLUMNS else "group"
    run.write({label if name == "group" else name: column for name, column in table.items()})


def _check_conditioned(file: ScoreFile, by: str) -> None:
    conditioned = set(map(key, file.conditioned_on))
    as_line = key(by + NUMERIC) in conditioned
    if key(by) not in conditioned and not (as_line and len(file.columns[key(by)].groups()[0]) < 3):
        raise InputError(
            f"{file.name}: its plausible values were not conditioned on the groups of {by}, which "
            "shrinks the gaps between them. Score again with "
            f"--regress {by}{CATEGORICAL * as_line}."
        )


def _means(
    run: Run, file: ScoreFile, weight: str | None, cluster: str | None, by: str | None
) -> list[dict[str, Any]]:
    count = len(next(iter(file.dimensions.values())).values)
    if file.weighted_by and not weight:
        run.notes.say(f"{file.name}: weighted by {file.weighted_by}, as it was scored")
    weight = weight or file.weighted_by
    labels, groups = file.columns[key(by)].groups() if by else ([""], np.zeros(count, int))
    if not labels:
        raise InputError(f"{file.name}: {by} is blank in every row.")
    if blank := np.count_nonzero(groups < 0):
        run.notes.warn(f"{file.name}: {blank:,} persons have no {by}, and are left out")
    sample = Sample(
        groups,
        len(labels),
        file.columns[key(weight)].weights() if weight else np.ones(count),
        file.columns[key(cluster)].clusters() if cluster else None,
    )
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
            | {"se": np.hypot(se, scored.link_se), "link_se": scored.link_se, "scale": scored.scale}
            for label, n, mean, se in zip(labels, means.n, means.mean, means.se)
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
