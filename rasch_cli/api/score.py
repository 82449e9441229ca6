"""`score`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Literal, Unpack

import numpy as np

from rasch_cli.api.calls import Call, operation
from rasch_cli.api.conversion import conversion
from rasch_cli.api.options import (
    DesignOptions,
    OmissionOptions,
    ResponseOptions,
    SelectionOptions,
    Shape,
    design_of,
)
from rasch_cli.api.parameters import Input, Inputs, Names, Range, Seed
from rasch_cli.api.responses import reading_of
from rasch_cli.api.results import Result
from rasch_cli.api.scored_waves import (
    ScoredWave,
    add_gains,
    dimensions_of,
    find_panel,
    score_blocks,
)
from rasch_cli.api.stored_steps import metrics_in_use
from rasch_cli.errors import InputError, Notes, UsageError, listing, refuse
from rasch_cli.formats import limits
from rasch_cli.formats.io.sources import InputFile
from rasch_cli.formats.responses.design import read_counts, read_design
from rasch_cli.formats.responses.reading import ResponseFile, read_for_table
from rasch_cli.formats.responses.waves import without_implied_wave
from rasch_cli.formats.tables.latent import read_population
from rasch_cli.formats.tables.score_table import APART, JOINT
from rasch_cli.model.calibration import Calibration, mixed_scales
from rasch_cli.model.design import DesignRecord
from rasch_cli.model.instrument import key
from rasch_cli.model.responses import Responses

FOR_TABLE = ("params", "table", "method", "select", "exclude", "encoding", "sheet")


class ScoreOptions(ResponseOptions, SelectionOptions, OmissionOptions, DesignOptions, total=False):
    pass


@operation
def score(
    call: Call,
    responses: Inputs = (),
    *,
    params: Inputs,
    method: Literal["wle", "eap"] = "wle",
    plausible: Annotated[int, Range(1, 100)] | None = None,
    regress: Names = (),
    shape: Shape = "auto",
    population: Input | None = None,
    keep: Names = (),
    long: bool = False,
    table: bool = False,
    seed: Seed = 0,
    **options: Unpack[ScoreOptions],
) -> Result:
    """Measure persons on the parameter table's scale, one row for each row read.

    Items are matched by name and scored by the table's codes. EAP and plausible
    values rest on the population of each file, estimated with the items fixed.
    Several files are waves, with one parameter table or one each. The sampling
    design is the fit's, and is handed on in the table.
    """
    assert isinstance(params, tuple) and isinstance(responses, tuple)
    bayesian = method == "eap" or bool(plausible)
    _check_options(call, bayesian)
    if table:
        made = conversion(call.read_parameters(params[0]), reading_of(options), call.notes)
        return Result(lambda: made)
    calibrations, files = [call.read_parameters(one) for one in params], call.open_waves(responses)
    refuse(
        "the parameter tables are on different scales",
        mixed_scales(calibrations),
        "Put each later wave's table on the first one's scale by rasch link --to.",
    )
    regress, keep = (without_implied_wave(names, files) for names in (regress, keep))
    parts: tuple[str, ...] = ()
    if bayesian and population is None:
        parts = ("weight", "count", *["cluster"] * bool(plausible))
    tables = zip(calibrations, call.open_all(params))
    pairs = list(tables) * (len(files) // len(params))
    waves = [
        _read(call, file, *pair, parts, regress, keep, options) for file, pair in zip(files, pairs)
    ]
    if len(files) > len(params):
        _warn_of_unseen(waves, call.notes)
    panel = find_panel(waves, call.notes) if len(waves) > 1 else None
    joint = panel is not None and bayesian and population is None
    joint &= sum(len(wave.calibration.metrics) for wave in waves) <= limits.DIMENSIONS
    if bayesian:
        from rasch_cli.api.populations import Wanted, joint_waves, one_wave

        wanted = Wanted(method == "eap", plausible or 0, shape, seed)
        each = [(wave.data.responses, wave.logits) for wave in waves]
        if joint and panel is not None:
            found = joint_waves(each, panel, wanted, call.notes)
        else:
            known = [
                None
                if population is None
                else read_population(call.open(population), w.calibration)
                for w in waves
            ]
            found = [one_wave(*own, given, wanted, call.notes) for own, given in zip(each, known)]
        for wave, inferred in zip(waves, found):
            wave.inferred = inferred
    if panel is not None:
        add_gains(waves, panel)
    relation = "" if len(waves) == 1 else JOINT if joint else APART
    blocks = score_blocks(waves, method, plausible or 0, long, relation, call.notes)
    dimensions = dimensions_of(waves)
    count = sum(wave.data.responses.scores.n_persons for wave in waves)
    call.notes.say(f"scored {count:,} persons on {listing(dimensions)}")
    shown = (
        "id",
        *["wave"] * bool(relation),
        *(f"{d}_{c}" for d in dimensions for c in ("theta", "se")),
    )
    return Result(blocks, () if long else shown)


def _check_options(call: Call, bayesian: bool) -> None:
    # On the command line, responses that are left out stand for standard input.
    given = {name: value for name, value in call.given.items() if value is not False}
    if list(map(call.name_of, given.get("responses", ()))) in ([], ["-"]):
        given.pop("responses", None)
    estimating = [call.flag(name) for name in ("regress", "shape") if name in given]
    if not bayesian and (estimating or "population" in given):
        raise UsageError("--regress, --shape and --population need --method eap or --plausible.")
    if estimating and "population" in given:
        raise UsageError(
            f"{estimating[0]} is for estimating the population, so it excludes --population."
        )
    if "seed" in given and "plausible" not in given:
        raise UsageError("--seed is for --plausible.")
    tables = len(given["params"])
    if "table" in given:
        if bayesian:
            raise UsageError("--table gives WLEs; --method eap and --plausible need the responses.")
        if idle := [name for name in given if name not in FOR_TABLE]:
            names = ("RESPONSES" if name == "responses" else call.flag(name) for name in idle)
            raise UsageError(f"{listing(names)}: this is for scoring persons, not for --table.")
    if tables not in (1, len(call.given.get("responses", ())) or 1):
        raise UsageError("give --params once, or once for each response file.")


def _warn_of_unseen(waves: Sequence[ScoredWave], notes: Notes) -> None:
    instrument, reading = waves[0].data.responses.instrument, waves[0].reading
    seen = {
        item.whole
        for responses in (wave.data.responses for wave in waves)
        for item, n in zip(
            responses.instrument.items, responses.instrument.layout.item_sums(responses.counts)
        )
        if n
    }
    wholes = dict.fromkeys(item.whole for item in instrument.items)
    if unseen := [name for name in wholes if name not in seen and reading.selected(name)]:
        notes.warn(f"nobody in any wave answered these items: {listing(unseen)}")


def _read(
    call: Call,
    file: InputFile,
    calibration: Calibration,
    table: InputFile,
    parts: tuple[str, ...],
    regress: Sequence[str],
    keep: Sequence[str],
    options: ScoreOptions,
) -> ScoredWave:
    """`parts` are those of the design on which the scores depend. The rest is only handed on."""
    record = design_of(options, calibration.method.design)
    if "cluster" in parts:  # Replicates show the primary units where no clusters are named.
        parts += (
            ("strata",)
            if record.cluster
            else ("replicates", "fay", "replicate_factor", "jackknife")
        )
    used = record.only(*parts)
    # A column that was typed must exist, even where the scores do not depend on it.
    named = [name for name in record.columns if name not in calibration.method.design.columns]
    reading = reading_of(
        options,
        calibration.method,
        design=used,
        regress=regress,
        keep=keep,
        required=named,
        carried=record.columns,
        numeric=record.only("weight", "count", "replicates").columns,
        every_row=True,
    )
    rotating = len(call.given["responses"]) > len(call.given["params"])
    data = read_for_table(file, calibration, reading, call.notes, rotating)
    responses = data.responses if "cluster" in parts else _as_sampled(file, data, record, used)
    metrics = metrics_in_use(calibration, responses, (file.name, table.name), call.notes)
    handed_on: DesignRecord = replace(record, count="") if used.count else record
    return ScoredWave(
        file.path, replace(calibration, metrics=tuple(metrics)), data, handed_on, reading
    )


def _as_sampled(
    file: InputFile, data: ResponseFile, record: DesignRecord, used: DesignRecord
) -> Responses:
    """The responses under the weights, clusters, strata and counts that the file has.

    A person's measure may need none of them, but the items' displacement does.
    """
    responses, parts = (
        data.responses,
        ["weight", "cluster", "strata", *["count"] * (not used.count)],
    )
    columns = {
        key(n): data.column(n) for n in record.only(*parts).columns if key(n) in data.columns
    }
    record = record.only(*(part for part in parts if key(getattr(record, part)) in columns))
    try:
        responses = replace(responses, design=read_design(record, columns))
        times = read_counts(record, columns)
    except InputError:
        return data.responses
    if times is None:
        return responses
    responses = responses.persons(np.repeat(np.arange(len(times), dtype=np.int32), times))
    return replace(responses, design=responses.design.normalised())
