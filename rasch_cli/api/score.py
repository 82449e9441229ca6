"""`score`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Literal, Unpack

import numpy as np

from rasch_cli.api.calls import Call, operation
from rasch_cli.api.options import (
    DesignOptions,
    OmissionOptions,
    ResponseOptions,
    SelectionOptions,
    design_of,
)
from rasch_cli.api.parameters import Input, Names, Range, Seed
from rasch_cli.api.responses import reading_of
from rasch_cli.api.results import Result
from rasch_cli.core.persons.wle import conversion_table, wle_by_dimension
from rasch_cli.errors import InputError, UsageError, listing
from rasch_cli.formats.codebook.codes import format_missing
from rasch_cli.formats.io import arrow
from rasch_cli.formats.io.writers import Table
from rasch_cli.formats.responses.covariates import NUMERIC, column_name
from rasch_cli.formats.responses.reading import Reading, read_for_instrument
from rasch_cli.formats.tables.design_record import IN_SCORES, record_cells
from rasch_cli.formats.tables.latent import read_population
from rasch_cli.formats.tables.score_table import (
    CONVERSION,
    SETTINGS,
    constant,
    dimension_columns,
    long_table,
    wide_table,
)
from rasch_cli.model.arrays import spans
from rasch_cli.model.calibration import Calibration
from rasch_cli.model.design import DesignRecord
from rasch_cli.model.instrument import key, matching
from rasch_cli.model.layout import Layout
from rasch_cli.model.responses import Responses

if TYPE_CHECKING:
    from rasch_cli.core.persons.posteriors import PersonPosteriors

CELLS_PER_BLOCK = 8_000_000
FOR_TABLE = ("params", "table", "method", "select", "exclude", "encoding", "sheet")


class ScoreOptions(ResponseOptions, SelectionOptions, OmissionOptions, DesignOptions, total=False):
    pass


@operation
def score(
    call: Call,
    responses: Input | None = None,
    *,
    params: Input,
    method: Literal["wle", "eap"] = "wle",
    plausible: Annotated[int, Range(1, 100)] | None = None,
    regress: Names = (),
    population: Input | None = None,
    keep: Names = (),
    long: bool = False,
    table: bool = False,
    seed: Seed = 0,
    **options: Unpack[ScoreOptions],
) -> Result:
    """Measure persons on the parameter table's scale, one row for each row read.

    Items are matched by name and scored by the table's codes. EAP and plausible
    values rest on the population of this file, estimated with the items fixed.
    The sampling design is the fit's, and is handed on in the table.
    """
    bayesian, draws = method == "eap" or bool(plausible), plausible or 0
    if not bayesian and (regress or population is not None):
        raise UsageError("--regress and --population need --method eap or --plausible.")
    if regress and population is not None:
        raise UsageError("--regress estimates the population, so it excludes --population.")
    if table and bayesian:
        raise UsageError("--table gives WLEs; --method eap and --plausible need the responses.")
    if "seed" in call.given and not plausible:
        raise UsageError("--seed is for --plausible.")
    if table:
        return _conversion(call, params, reading_of(options))
    calibration = call.read_parameters(params)
    if responses is None:
        raise UsageError("score needs responses, unless it makes the --table.")
    instrument, xi = calibration.instrument, calibration.logits
    record = design_of(options, calibration.method.design)
    used = record.only("weight", "count") if bayesian and population is None else DesignRecord()
    named = design_of(options, DesignRecord()).columns if "replicates" not in options else []
    reading = reading_of(
        options,
        design=used,
        regress=regress,
        keep=(*keep, *named),
        carried=record.columns,
        numeric=record.only("weight", "count", "replicates").columns,
        every_row=True,
    )
    data = read_for_instrument(call.open(responses), instrument, reading, call.notes)
    if used.count:
        record = replace(record, count="")
    scores, conditioned = data.responses.scores, [column_name(spec) for spec in regress]
    names = (*keep, *conditioned, *record.columns)
    kept = [data.column(name) for pattern in names for name in matching(pattern, data.columns)]
    persons = {"id": data.id_text()}
    persons |= {
        c.name: c.array if arrow.is_number(c.array.type) else c.text
        for c in kept
        if key(c.name) != "id" or data.ids is None
    }
    terms = set(map(key, data.responses.covariates.terms if data.responses.covariates else ()))
    marked = tuple(name + NUMERIC * (key(name) in terms) for name in conditioned)
    settings = dict(zip(SETTINGS, (method, format_missing(marked), "")))
    settings |= record_cells(record, IN_SCORES)
    if bayesian:
        posteriors, covered = _posteriors(call, data.responses, calibration, population)

    def blocks() -> Iterator[Table]:
        rng = np.random.default_rng(seed)
        size = max(1000, CELLS_PER_BLOCK // max(32, len(instrument.parts) * (draws + 6)))
        for rows in spans(scores.n_persons, size):
            call.notes.progress(f"scored {rows.start:,} of {scores.n_persons:,} persons")
            block = scores.persons(rows)
            measures = wle_by_dimension(instrument, xi, block)
            count, dimensions = block.n_persons, {}
            if method == "eap":
                mean, sd = posteriors.mean(rows), posteriors.sd(rows)
            if draws:
                values, adjustment = posteriors.draw(rows, draws, rng), posteriors.adjustment(rows)
            for name, metric, own in zip(instrument.dimensions, calibration.metrics, measures):
                drawn = (np.full((draws, count), np.nan), np.full(count, np.nan)) if draws else ()
                if bayesian and name in covered:
                    d = covered.index(name)
                    own = replace(own, theta=mean[d], se=sd[d]) if method == "eap" else own
                    drawn = (values[d], adjustment[d]) if draws else ()
                dimensions[name] = dimension_columns(metric, own, *drawn)
            yield (long_table if long else wide_table)(
                {name: column[rows] for name, column in persons.items()},
                dimensions,
                {name: constant(text, count) for name, text in settings.items()},
            )

    call.notes.say(f"scored {scores.n_persons:,} persons on {listing(instrument.dimensions)}")
    shown = ("id", *(f"{d}_{c}" for d in instrument.dimensions for c in ("theta", "se")))
    return Result(blocks, () if long else shown)


def _conversion(call: Call, params: Input, reading: Reading) -> Result:
    # On the command line, responses that are left out stand for standard input.
    given = [
        n for n, v in call.given.items() if not isinstance(v, str | bool | tuple) or v and v != "-"
    ]
    if idle := [name for name in given if name not in FOR_TABLE]:
        names = ("RESPONSES" if name == "responses" else call.flag(name) for name in idle)
        raise UsageError(f"{listing(names)}: this is for scoring persons, not for --table.")
    calibration, rows = call.read_parameters(params), []
    instrument = calibration.instrument
    reading.check_selection(instrument.names, call.notes)
    chosen = np.array([reading.selected(name) for name in instrument.names])
    if not chosen.any():
        raise InputError("no items are left. Check --select and --exclude.")
    for part, metric in zip(instrument.parts, calibration.metrics):
        if not (own := chosen[part.items]).any():
            continue
        steps = calibration.logits[part.steps][own[part.layout.item_of_step]]
        measures = conversion_table(Layout(part.layout.m[own]), steps)
        columns = dimension_columns(metric, measures)
        for raw, (theta, se) in enumerate(zip(columns["theta"], columns["se"])):
            row = {"dimension": part.name, "raw": raw, "theta": theta, "se": se}
            rows.append(row | {"extreme": measures.extreme[raw], "scale": metric.scale})
    return Result(lambda: CONVERSION.of_rows(rows))


def _posteriors(
    call: Call, responses: Responses, calibration: Calibration, population: Input | None
) -> tuple["PersonPosteriors", list[str]]:
    """The posteriors, and the dimensions that they cover."""
    from rasch_cli.core.persons.posteriors import given_population, own_population

    instrument, xi = calibration.instrument, calibration.logits
    if population is not None:
        known = read_population(call.open(population), calibration)
        return given_population(responses, xi, known), instrument.dimensions
    answered = np.array([responses.counts[part.categories].any() for part in instrument.parts])
    if answered.any() and not answered.all():
        names = listing(np.array(instrument.dimensions)[~answered])
        call.notes.warn(f"nobody answered {names}, so those scores are blank")
        responses = responses.items(np.flatnonzero(answered[instrument.dimension_of_item]))
        xi = xi[answered[instrument.dimension_of_step]]
    return own_population(responses, xi, call.notes), responses.instrument.dimensions
