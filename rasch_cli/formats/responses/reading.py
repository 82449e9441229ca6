"""Read a response file into scores, to fit it or to apply stored parameters to it."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from rasch_cli.core.ratings import rating_rows
from rasch_cli.errors import InputError, Notes, listing, refuse
from rasch_cli.formats.codebook.entries import Entry, check_size
from rasch_cli.formats.io import arrow
from rasch_cli.formats.io.columns import PersonColumn
from rasch_cli.formats.io.sources import InputFile
from rasch_cli.formats.responses.coding import infer
from rasch_cli.formats.responses.covariates import CATEGORICAL, column_name, read_covariates
from rasch_cli.formats.responses.derivation import Derivation, ForFit, ForTable
from rasch_cli.formats.responses.design import announce, refuse_frequencies, require_columns
from rasch_cli.formats.responses.ids import repeated_ids
from rasch_cli.formats.responses.marking import check_answers, settle_options
from rasch_cli.formats.responses.observed import (
    Observed,
    refuse_missing_scores,
    refuse_values,
    with_missing,
)
from rasch_cli.formats.responses.omissions import count_omissions, settle_order
from rasch_cli.formats.responses.options import Reading
from rasch_cli.formats.responses.persons import Sample, check_ids, read_sample, settle_columns
from rasch_cli.formats.responses.raw import read_raw
from rasch_cli.formats.responses.raw_file import RawFile, RawItem, Request
from rasch_cli.formats.responses.waves import WAVE, stacked
from rasch_cli.model.arrays import Ints
from rasch_cli.model.calibration import Calibration
from rasch_cli.model.instrument import Instrument, Item, by_dimension, key, matching
from rasch_cli.model.responses import Covariate, Responses, Role
from rasch_cli.model.scores import from_columns

__all__ = ["Reading", "ResponseFile", "read_for_fit", "read_for_table"]

_NOBODY = RawItem("", [], np.empty(0, np.uint8), np.empty(0, np.intp))


@dataclass(frozen=True)
class ResponseFile:
    """`columns` are by `key`. `doubtful` items may have lost a step below their first.

    `rows` gives each person's row among the columns, where a count or a weight of 0 makes them
    differ. `cells` reads the file's items again, once, so that they need not be kept.
    """

    responses: Responses
    ids: PersonColumn | None
    columns: dict[str, PersonColumn]
    rows: Ints | None
    cells: Callable[[], RawFile]
    doubtful: frozenset[str] = frozenset()
    # The columns of the regression, each with the name or pattern that chose it.
    regressors: Sequence[tuple[str, PersonColumn]] = ()

    def column(self, name: str) -> PersonColumn:
        column = self.columns[key(name)]
        return column if self.rows is None else column.take(self.rows)

    def by_rating(self, names: Sequence[str]) -> tuple[Responses, list[PersonColumn]]:
        """The responses to the table's items, with these columns of persons or of facets."""
        if self.responses.instrument.base is self.responses.instrument:
            return self.responses, [self.column(name) for name in names]
        rows, person, sets, which = rating_rows(self.responses)

        def column(name: str) -> PersonColumn:
            own = self.column(name)
            labels = [{key(v.facet): v.label for v in levels}.get(key(name), "") for levels in sets]
            if any(labels):
                return PersonColumn(own.source, own.name, arrow.repeated_text(labels, which))
            return own.take(person)

        return rows, list(map(column, names))

    def ids_in_use(self) -> PersonColumn:
        assert self.ids is not None
        return self.ids if self.rows is None else self.ids.take(self.rows)

    def id_text(self) -> Any:
        """Ids as text; row numbers where the file has none."""
        if self.ids is not None:
            return self.ids_in_use().text
        rows = np.arange(self.responses.scores.n_persons) if self.rows is None else self.rows
        return arrow.as_text(arrow.from_numpy(rows + 1))

    def raw_choices(self, item: int | str) -> tuple[list[str], Ints, Ints]:
        """An item's raw values in order, the persons with a score on it, and each one's value.

        The item is given by its place or its name. Persons count as in `responses`, so those whose
        omission counts as wrong are among them, under the value that marks it.
        """
        instrument, raw = self.responses.instrument, self.cells()
        place = instrument.index[key(item)] if isinstance(item, str) else item
        [(persons, _)] = self.responses.scores.items(np.array([place])).columns()
        cells = raw.items.get(key(instrument.items[place].whole), _NOBODY)
        level = np.zeros(raw.n_persons, cells.which.dtype)
        level[slice(None) if cells.persons is None else cells.persons] = cells.which
        labels, which = cells.in_order(level[persons if self.rows is None else self.rows[persons]])
        return labels, persons, which


def _observe(
    raw: RawFile, entries: Sequence[Entry], reading: Reading, times: Ints | None
) -> list[Observed]:
    markings, observed = reading.markings([entry.marking for entry in entries]), []
    given: dict[Observed, Sequence[str]] = {}
    for entry, marking in zip(entries, markings):
        missing = reading.item_missing(entry.name, raw.answers)
        entry = with_missing(replace(entry, marking=marking), missing)
        observed.append(Observed(entry, raw.items.get(key(entry.name), _NOBODY), times))
        given[observed[-1]] = missing if reading.selected(entry.name) else ()
    refuse_missing_scores(raw.source, given)
    return observed


def _request(reading: Reading, entries: Sequence[Entry] | None, notes: Notes) -> Request:
    if entries is None:
        return reading.request(None)
    names = [entry.name for entry in entries]
    reading.check_selection(names, notes)
    if any(entry.marking.omitted for entry in entries):
        # How far a person got shows in all of the items, not only in those selected.
        reading = replace(reading, select=(), exclude=())
    return reading.request(names)


def _regressors(raw: RawFile, reading: Reading) -> list[tuple[str, PersonColumn]]:
    """A pattern passes over the design's columns, and a name settles a column that one matched."""
    patterns = (*reading.design.columns, *reading.carried)
    design = {name for pattern in patterns for name in matching(pattern, raw.columns)}
    chosen: dict[str, str] = {}
    for spec in reading.regress:
        if (name := key(column_name(spec))) in raw.columns:
            chosen[name] = spec
            continue
        names = [name for name in matching(column_name(spec), raw.columns) if name not in design]
        if not names:
            raise InputError(
                f"--regress {spec} matches no column besides items, ids and the design."
            )
        chosen |= {name: spec for name in names if name not in chosen}
    return [(spec, raw.columns[name]) for name, spec in chosen.items()]


def _read_waves(
    files: Sequence[InputFile], request: Request, reading: Reading, notes: Notes
) -> tuple[RawFile, Sample, tuple[Covariate, ...]]:
    """Several files' cells as one, and the covariate that tells them apart."""
    raws = []
    for file in files:
        raws.append(raw := read_raw(file, request, notes))
        settle_columns(raw, reading, notes)
        check_ids(raw, reading, notes, fitting=True, declared=request.items is not None)
        require_columns(file.name, reading.design, raw.columns)
    if len(raws) == 1:
        return raw, read_sample(raw, reading, release=True), ()
    (raw, wave), record = stacked(raws), reading.design
    ids = None if record.cluster or record.replicates or record.jackknife else raw.ids
    if ids is not None and repeated_ids(ids).any() and not ids.empty().any():
        # A person who returns is one unit of the errors. A chance match of ids does no harm.
        raw.columns["(id)"], record = ids, replace(record, cluster="(id)")
    design, times = read_sample(raw, replace(reading, design=record), release=True)
    if design.weights is not None:  # Each wave counts by its persons, whatever its weights' unit.
        means = np.bincount(wave, design.weights) / np.bincount(wave, design.weights > 0).clip(1)
        design = replace(design, weights=design.weights / np.where(means > 0, means, 1)[wave])
    return raw, (design, times), (Covariate(WAVE, wave, tuple(f.path for f in files), Role.WAVE),)


def _response_file(
    raw: RawFile,
    request: Request,
    items: Sequence[tuple[Observed, Item]],
    sample: Sample,
    reading: Reading,
    notes: Notes,
    derivation: Derivation,
) -> ResponseFile:
    design, times = sample
    answered = sum(observed.seen.total() + observed.n_wrong for observed, _ in items)
    if times is not None:
        answered = answered * raw.n_persons // int(times.sum())
    columns = ((observed.raw.persons, observed.scores(item.codes)) for observed, item in items)
    scores = from_columns(columns, raw.n_persons, len(items), answered)
    read = Responses(Instrument(item for _, item in items), scores, design)
    regressors = _regressors(raw, reading)
    responses, first, split_by = derivation.apply(read, raw, reading, notes)
    groups = [(c.name + CATEGORICAL, c) for c in split_by if c not in dict(regressors).values()]
    covariates = [
        replace(wave, values=wave.values[slice(None) if first is None else first])
        for wave in derivation.waves
    ]
    for named, told in ((regressors, notes), (groups, Notes())):
        covariates += read_covariates(
            [(n, c if first is None else c.take(first)) for n, c in named], told
        )
    responses, rows = replace(responses, covariates=tuple(covariates)), first
    if times is not None:
        times, weights = times if first is None else times[first], responses.weights
        if weights is not None and not reading.every_row and not weights.all():
            notes.say(f"{np.count_nonzero(weights == 0):,} persons of weight 0 are left out")
        rows = np.repeat(np.arange(len(times), dtype=np.int32), times)
        responses, rows = responses.persons(rows), rows if first is None else first[rows]
        responses = replace(responses, design=responses.design.normalised())
    responses, file = derivation.delivered(responses, rows, reading.delivery), raw.source.file
    announce(file.name, reading.design, responses.design, responses.scores.n_persons, notes)
    cells = cache(lambda: read_raw(file, request, Notes()))
    return ResponseFile(
        responses, raw.ids, raw.columns, rows, cells, regressors=regressors + groups
    )


def read_for_fit(
    files: Sequence[InputFile],
    codebook: Sequence[Entry] | None,
    reading: Reading,
    model: str,
    merge_empty: bool,
    notes: Notes,
) -> ResponseFile:
    """Infer what the codebook leaves open. Several files are waves."""
    split_by = (e.split_by for e in codebook or () if e.split_by and reading.selected(e.name))
    reading = replace(reading, split_by=tuple(dict.fromkeys(split_by)))
    request = replace(_request(reading, codebook, notes), numbered=False)
    raw, sample, waves = _read_waves(files, request, reading, notes)
    file = raw.source.file
    if codebook is None:
        reading.check_selection(raw.names, notes)
        codebook = [Entry(name) for name in raw.names if key(name) in raw.items]
        notes.say(
            f"no codebook, so the items are {listing((entry.name for entry in codebook), 60)}"
        )
    entries = [entry for entry in codebook if reading.selected(entry.name)]
    declared = sum(len(e.codes) - 1 for e in entries if e.codes and key(e.name) in raw.items)
    check_size(file.name, len(raw.items), steps=declared)
    observed = [o for o in _observe(raw, codebook, reading, sample[1]) if o.raw is not _NOBODY]
    if any(item.entry.marking.omitted for item in observed):
        by_key = {key(item.entry.name): item for item in observed}
        settle_order(observed, [by_key[name] for name in raw.items], raw.n_persons, notes)
        count_omissions(observed, raw.n_persons, sample[1], notes)
    observed = [item for item in observed if reading.selected(item.entry.name)]
    check_answers(raw.source, observed)
    settle_options(raw.source, observed, notes)
    coding = infer(raw.source, observed, model, merge_empty, notes)
    _check_dimensions(file, entries, [item for _, item in coding.items], bool(reading.facets))
    if absent := [entry.name for entry in entries if key(entry.name) not in raw.items]:
        notes.warn(f"{file.name} lacks these items, so they are left out: {listing(absent)}")
    source_of = {item: cells for cells, item in coding.items}
    ordered = by_dimension(source_of, (entry.dimension for entry in entries))
    check_size(file.name, len(ordered), steps=sum(len(item.codes) - 1 for item in ordered))
    items = [(source_of[item], item) for item in ordered]
    derivation = ForFit(entries, model, merge_empty, waves)
    data = _response_file(raw, request, items, sample, reading, notes, derivation)
    refuse_frequencies(reading.design, raw.columns, data.responses)
    return replace(data, ids=None, columns={}, regressors=(), doubtful=coding.doubtful)


def _check_dimensions(
    file: InputFile, entries: Sequence[Entry], items: Sequence[Item], rated: bool
) -> None:
    if not entries:
        raise InputError(f"{file.name}: no items are left to fit. Check --select and --exclude.")
    testlet = {entry.name: entry.testlet for entry in entries}
    wholes = {testlet[item.name] or item.name: item.dimension for item in items}
    usable = Counter(wholes.values())
    refuse(
        f"{file.name}: a dimension needs at least two items that are present and vary"
        + ", counting a testlet once" * any(testlet.values()),
        [
            f"{name} has {usable[name]} of "
            + listing(e.name for e in entries if e.dimension == name)
            for name in dict.fromkeys(entry.dimension for entry in entries)
            if usable[name] < 2 - rated
        ],
        "Check the item names, or leave the dimension out of the codebook or by --exclude.",
    )


def read_for_table(
    file: InputFile, table: Calibration, reading: Reading, notes: Notes, rotating: bool = False
) -> ResponseFile:
    """Apply stored codes, inferring nothing. Every item keeps its place.

    Where items are `rotating` between waves, it is no surprise that the file lacks some.
    """
    instrument = Instrument(table.instrument.columns)
    entries = [
        Entry(item.name, item.dimension, item.codes, missing=item.missing, marking=item.marking)
        for item in instrument.items
    ]
    reading = reading.for_items(table.instrument)
    request = _request(reading, entries, notes)
    raw = read_raw(file, request, notes)
    if not any(map(reading.selected, raw.items)):
        raise InputError(f"{file.name} has none of the items {listing(instrument.names, 10)}.")
    reading = reading.with_facets_of(raw, table.instrument)
    settle_columns(raw, reading, notes)
    observed = _observe(raw, entries, reading, None)
    if any(entry.marking.omitted for entry in entries):
        count_omissions(observed, raw.n_persons, None, notes)
    observed = [
        o if reading.selected(o.entry.name) else Observed(o.entry, _NOBODY) for o in observed
    ]
    check_answers(raw.source, observed)
    refuse_values(
        raw.source,
        "the parameter table does not know a code",
        ((o, o.outside(item.codes)) for o, item in zip(observed, instrument.items) if not o.right),
        "If it means no answer, pass it to --missing. If it is a score, add it to the table's "
        "codes column, or declare it in the codebook and fit again.",
    )
    absent = [n for n in instrument.names if reading.selected(n) and key(n) not in raw.items]
    if absent and rotating:
        notes.say(f"{file.name} has {len(instrument.names) - len(absent)} of the table's items")
    elif absent:
        notes.warn(f"{file.name} lacks these items, which count as unanswered: {listing(absent)}")
    check_ids(raw, reading, notes, fitting=False, declared=True)
    items = list(zip(observed, instrument.items))
    sample = read_sample(raw, reading)
    return _response_file(raw, request, items, sample, reading, notes, ForTable(table))
