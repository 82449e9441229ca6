"""`rasch score`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click
import numpy as np

from rasch_cli.cli import options as shared
from rasch_cli.cli.reading import reading_of
from rasch_cli.cli.run import Run, rasch_command
from rasch_cli.core.persons.wle import conversion_table, wle_by_dimension
from rasch_cli.errors import listing
from rasch_cli.formats.codebook.codes import format_missing
from rasch_cli.formats.io import arrow
from rasch_cli.formats.io.writers import Table, from_rows
from rasch_cli.formats.responses.covariates import NUMERIC, column_name
from rasch_cli.formats.responses.reading import read_for_instrument
from rasch_cli.formats.tables.latent import read_population
from rasch_cli.formats.tables.score_table import (
    SETTINGS,
    constant,
    dimension_columns,
    long_table,
    wide_table,
)
from rasch_cli.model.arrays import spans
from rasch_cli.model.calibration import Calibration
from rasch_cli.model.instrument import key
from rasch_cli.model.responses import Responses

if TYPE_CHECKING:
    from rasch_cli.core.persons.posteriors import PersonPosteriors

CELLS_PER_BLOCK = 8_000_000


@rasch_command("score")
@shared.main_input("responses")
@shared.params_option
@click.option(
    "--method",
    type=click.Choice(["wle", "eap"]),
    default="wle",
    show_default=True,
    help="Weighted likelihood, or the posterior mean, which borrows across dimensions.",
)
@click.option(
    "--plausible",
    type=click.IntRange(1, 100),
    metavar="N",
    help="Add N plausible values for each dimension.",
)
@shared.regress_option
@shared.weight_option
@shared.input_option("--population", "A latent table to use, instead of estimating one.")
@shared.list_option("--keep", "COLS", "Columns to copy into the table.")
@click.option("--long", is_flag=True, help="One row per person and dimension.")
@click.option("--table", is_flag=True, help="Write the raw score to measure table instead.")
@shared.id_option
@shared.selection_options
@shared.missing_option
@shared.seed_option
def command(run: Run, responses: str, params: str, **options: Any) -> None:
    """Measure persons on the parameter table's scale, one row for each row read.

    Items are matched by name and scored by the table's codes. EAP and plausible
    values rest on the population of this file, estimated with the items fixed.

    \b
    Example:
      rasch score wave1.csv --params scale1.csv --plausible 10 --keep school
    """
    bayesian = options["method"] == "eap" or bool(options["plausible"])
    if not bayesian and (options["regress"] or options["population"]):
        raise click.UsageError("--regress and --population need --method eap or --plausible.")
    if options["regress"] and options["population"]:
        raise click.UsageError("--regress estimates the population, so it excludes --population.")
    if options["table"] and bayesian:
        raise click.UsageError("--table gives WLEs; a posterior needs more than the raw score.")
    calibration = run.read_parameters(params)
    if options["table"]:
        run.write(_conversion(calibration))
    else:
        first = calibration.instrument.dimensions
        shown = (
            () if options["long"] else ("id", *(f"{d}_{c}" for d in first for c in ("theta", "se")))
        )
        run.write(_blocks(run, responses, calibration, bayesian, options), shown=shown)


def _conversion(calibration: Calibration) -> Table:
    rows = []
    for part, metric in zip(calibration.instrument.parts, calibration.metrics):
        measures = conversion_table(part.layout, calibration.logits[part.steps])
        columns = dimension_columns(metric, measures)
        for raw, (theta, se) in enumerate(zip(columns["theta"], columns["se"])):
            row = {"dimension": part.name, "raw": raw, "theta": theta, "se": se}
            rows.append(row | {"extreme": measures.extreme[raw], "scale": metric.scale})
    return from_rows(rows)


def _posteriors(
    run: Run, responses: Responses, calibration: Calibration, population: str | None
) -> tuple["PersonPosteriors", list[str]]:
    """The posteriors, and the dimensions that they cover."""
    from rasch_cli.core.persons.posteriors import given_population, own_population

    instrument, xi = calibration.instrument, calibration.logits
    if population:
        known = read_population(run.open(population), calibration)
        return given_population(responses, xi, known), instrument.dimensions
    answered = np.array([responses.counts[part.categories].any() for part in instrument.parts])
    if answered.any() and not answered.all():
        names = listing(np.array(instrument.dimensions)[~answered])
        run.notes.warn(f"nobody answered {names}, so those scores are blank")
        responses = responses.items(np.flatnonzero(answered[instrument.dimension_of_item]))
        xi = xi[answered[instrument.dimension_of_step]]
    return own_population(responses, xi, run.notes), responses.instrument.dimensions


def _blocks(
    run: Run, path: str, calibration: Calibration, bayesian: bool, options: dict[str, Any]
) -> Iterator[Table]:
    instrument, xi, reading = calibration.instrument, calibration.logits, reading_of(options)
    data = read_for_instrument(run.open(path), instrument, reading, run.notes)
    scores, draws = data.responses.scores, options["plausible"] or 0
    conditioned = [column_name(spec) for spec in reading.regress]
    kept = [
        data.columns[key(name)] for name in (*reading.keep, *conditioned, reading.weight) if name
    ]
    persons = {"id": data.id_text()}
    persons |= {
        c.name: c.array if arrow.is_number(c.array.type) else c.text
        for c in kept
        if key(c.name) != "id" or data.ids is None
    }
    terms = set(map(key, data.responses.covariates.terms if data.responses.covariates else ()))
    marked = tuple(name + NUMERIC * (key(name) in terms) for name in conditioned)
    settings = options["method"], format_missing(marked), reading.weight or ""
    if bayesian:
        posteriors, covered = _posteriors(run, data.responses, calibration, options["population"])
        rng = np.random.default_rng(options["seed"])

    size = max(1000, CELLS_PER_BLOCK // max(32, len(instrument.parts) * (draws + 6)))
    for rows in spans(scores.n_persons, size):
        run.notes.progress(f"scored {rows.start:,} of {scores.n_persons:,} persons")
        block = scores.persons(rows)
        measures = wle_by_dimension(instrument, xi, block)
        count, dimensions = block.n_persons, {}
        if options["method"] == "eap":
            mean, sd = posteriors.mean(rows), posteriors.sd(rows)
        if draws:
            plausible, adjustment = posteriors.draw(rows, draws, rng), posteriors.adjustment(rows)
        for name, metric, own in zip(instrument.dimensions, calibration.metrics, measures):
            drawn = (np.full((draws, count), np.nan), np.full(count, np.nan)) if draws else ()
            if bayesian and name in covered:
                d = covered.index(name)
                own = replace(own, theta=mean[d], se=sd[d]) if options["method"] == "eap" else own
                drawn = (plausible[d], adjustment[d]) if draws else ()
            dimensions[name] = dimension_columns(metric, own, *drawn)
        yield (long_table if options["long"] else wide_table)(
            {name: column[rows] for name, column in persons.items()},
            dimensions,
            {name: constant(text, count) for name, text in zip(SETTINGS, settings)},
        )
    run.notes.say(f"scored {scores.n_persons:,} persons on {listing(instrument.dimensions)}")
