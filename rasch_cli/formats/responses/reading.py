"""Read a response file into scores, to fit it or to apply stored parameters to it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rasch_cli.core.numerics.patterns import lists_patterns
from rasch_cli.errors import InputError, Notes, listing, refuse
from rasch_cli.formats.codebook.entries import Entry, check_size
from rasch_cli.formats.io import arrow
from rasch_cli.formats.io.columns import PersonColumn
from rasch_cli.formats.io.sources import InputFile
from rasch_cli.formats.responses.coding import infer
from rasch_cli.formats.responses.covariates import column_name, read_covariates
from rasch_cli.formats.responses.design import announce, read_counts, read_design, require_columns
from rasch_cli.formats.responses.observed import (
    Observed,
    refuse_missing_scores,
    refuse_values,
    with_missing,
)
from rasch_cli.formats.responses.raw import NO_ID, RawFile, RawItem, Request, read_raw, repeated_ids
from rasch_cli.model.arrays import Ints
from rasch_cli.model.design import DesignRecord, SamplingDesign
from rasch_cli.model.instrument import Instrument, Item, by_dimension, key, matching
from rasch_cli.model.responses import Responses
from rasch_cli.model.scores import from_columns

FREQUENCY_NAMES = ("freq", "frequency", "frequencies", "count", "counts", "n")


@dataclass(frozen=True)
class Reading:
    """The options that say how to read responses.

    `keep` names further columns to return, and `carried` those to return if the file has them.
    """

    id: str | None = None
    select: Sequence[str] = ()
    exclude: Sequence[str] = ()
    missing: Sequence[str] = ()
    design: DesignRecord = DesignRecord()
    regress: Sequence[str] = ()
    keep: Sequence[str] = ()
    carried: Sequence[str] = ()
    # Persons of weight 0 are left out, unless this is set.
    every_row: bool = False

    def selected(self, name: str) -> bool:
        def among(patterns: Sequence[str]) -> bool:
            return any(matching(pattern, [key(name)]) for pattern in patterns)

        return (not self.select or among(self.select)) and not among(self.exclude)

    def request(self, items: Sequence[str] | None) -> Request:
        named = [*map(column_name, self.regress), *self.keep]
        optional = [*self.design.columns, *self.carried]
        return Request(items, self.id, named, self.selected, optional)


@dataclass(frozen=True)
class ResponseFile:
    """`columns` are by `key`. `doubtful` items may have lost a step below their first.

    `rows` gives each person's row among the columns, where a count or a weight of 0 makes them
    differ.
    """

    responses: Responses
    ids: PersonColumn | None
    columns: dict[str, PersonColumn]
    rows: Ints | None = None
    doubtful: frozenset[str] = frozenset()

    def column(self, name: str) -> PersonColumn:
        column = self.columns[key(name)]
        return column if self.rows is None else column.take(self.rows)

    def id_text(self) -> Any:
        """Ids as text; row numbers where the file has none."""
        if self.ids is not None:
            return (self.ids if self.rows is None else self.ids.take(self.rows)).text
        rows = np.arange(self.responses.scores.n_persons) if self.rows is None else self.rows
        return arrow.as_text(arrow.from_numpy(rows + 1))


def _sample(raw: RawFile, reading: Reading) -> tuple[SamplingDesign, Ints | None]:
    """The rows' design, and how many times each row counts, unless all count once."""
    require_columns(raw.source.file.name, reading.design, raw.columns)
    design, times = (
        read_design(reading.design, raw.columns),
        read_counts(reading.design, raw.columns),
    )
    if not reading.every_row and design.weights is not None and not design.weights.all():
        times = (design.weights > 0) * (1 if times is None else times)
        if not times.any():
            raise InputError(f"{raw.source.file.name}: every row has a weight or a count of 0.")
    return design, times


def _response_file(
    raw: RawFile,
    items: Sequence[tuple[Observed, Item]],
    sample: tuple[SamplingDesign, Ints | None],
    reading: Reading,
    notes: Notes,
) -> ResponseFile:
    design, times = sample
    answered = sum(observed.seen.total() for observed, _ in items)
    if times is not None:
        answered = answered * raw.n_persons // int(times.sum())
    columns = ((observed.raw.persons, observed.scores(item.codes)) for observed, item in items)
    regressors = [raw.columns[key(column_name(spec))] for spec in reading.regress]
    responses = Responses(
        Instrument(item for _, item in items),
        from_columns(columns, raw.n_persons, len(items), answered),
        design,
        read_covariates(reading.regress, regressors, notes),
    )
    rows = None if times is None else np.repeat(np.arange(raw.n_persons, dtype=np.int32), times)
    if rows is not None:
        if design.weights is not None and not reading.every_row and not design.weights.all():
            notes.say(f"{np.count_nonzero(design.weights == 0):,} persons of weight 0 are left out")
        responses = responses.persons(rows)
        responses = replace(responses, design=responses.design.normalised())
    name = raw.source.file.name
    announce(name, reading.design, responses.design, responses.scores.n_persons, notes)
    return ResponseFile(responses, raw.ids, raw.columns, rows)


def _refuse_frequencies(raw: RawFile, responses: Responses, record: DesignRecord) -> None:
    """Frequencies taken as sampling weights would give the errors of a handful of persons."""
    if not record.weight or record.columns != [record.weight]:
        return
    values = raw.columns[key(record.weight)].numbers()
    if (values % 1).any() or values.max() < 2:
        return
    if key(record.weight) in FREQUENCY_NAMES or lists_patterns(responses):
        raise InputError(
            f"{raw.source.file.name}: {record.weight} looks like the frequency of each pattern of "
            f"answers, which is not a sampling weight. Pass --count {record.weight}. If each row "
            "is one person, give the weights another name, or divide them by their mean."
        )


def _check_ids(raw: RawFile, reading: Reading) -> None:
    if raw.ids is not None and key(reading.design.cluster or "\0") != key(raw.ids.name):
        raw.ids.refuse(
            repeated_ids(raw.ids),
            "ids are repeated",
            f"Delete duplicate rows. If these are the same persons on several occasions, pass "
            f"--cluster {raw.ids.name or 'with a named id column'}; if they are different persons, "
            f"pass --id {NO_ID}.",
        )


def read_for_fit(
    file: InputFile,
    codebook: Sequence[Entry] | None,
    reading: Reading,
    model: str,
    merge_empty: bool,
    notes: Notes,
) -> ResponseFile:
    """Infer what the codebook leaves open."""
    names = None if codebook is None else [entry.name for entry in codebook]
    raw = read_raw(file, replace(reading.request(names), numbered=False), notes)
    if codebook is None:
        codebook = [Entry(item.name) for item in raw.items.values()]
        notes.say(f"no codebook, so the items are {listing(entry.name for entry in codebook)}")
    entries = [with_missing(e, reading.missing) for e in codebook if reading.selected(e.name)]
    absent = [entry.name for entry in entries if key(entry.name) not in raw.items]
    declared = sum(len(e.codes) - 1 for e in entries if e.codes and key(e.name) in raw.items)
    check_size(file.name, len(raw.items), steps=declared)
    _check_ids(raw, reading)
    sample = _sample(raw, reading)
    observed = [
        Observed(e, raw.items[key(e.name)], sample[1]) for e in entries if e.name not in absent
    ]
    refuse_missing_scores(raw.source, observed, reading.missing)
    coding = infer(raw.source, observed, model, merge_empty, notes)
    _check_dimensions(file, entries, [item for _, item in coding.items])
    if absent:
        notes.warn(f"{file.name} lacks these items, so they are left out: {listing(absent)}")
    source_of = {item: cells for cells, item in coding.items}
    ordered = by_dimension(source_of, (entry.dimension for entry in entries))
    check_size(file.name, len(ordered), steps=sum(len(item.codes) - 1 for item in ordered))
    data = _response_file(raw, [(source_of[i], i) for i in ordered], sample, reading, notes)
    _refuse_frequencies(raw, data.responses, reading.design)
    return ResponseFile(data.responses, None, {}, None, coding.doubtful)


def _check_dimensions(file: InputFile, entries: Sequence[Entry], items: Sequence[Item]) -> None:
    if not entries:
        raise InputError(f"{file.name}: no items are left to fit. Check --select and --exclude.")
    usable = Counter(item.dimension for item in items)
    refuse(
        f"{file.name}: a dimension needs at least two items that are present and vary",
        [
            f"{name} has {usable[name]} of "
            + listing(e.name for e in entries if e.dimension == name)
            for name in dict.fromkeys(entry.dimension for entry in entries)
            if usable[name] < 2
        ],
        "Check the item names, or leave the dimension out of the codebook or by --exclude.",
    )


def read_for_instrument(
    file: InputFile, instrument: Instrument, reading: Reading, notes: Notes
) -> ResponseFile:
    """Apply stored codes, inferring nothing. Every item keeps its place."""
    raw = read_raw(file, reading.request(instrument.names), notes)
    if not raw.items:
        raise InputError(f"{file.name} has none of the items {listing(instrument.names, 10)}.")
    nobody = RawItem("", [], np.empty(0, np.uint8), np.empty(0, np.intp))
    observed, absent = [], []
    for item in instrument.items:
        entry = Entry(item.name, item.dimension, item.codes, missing=item.missing)
        cells = raw.items.get(key(item.name))
        if cells is None and reading.selected(item.name):
            absent.append(item.name)
        observed.append(Observed(with_missing(entry, reading.missing), cells or nobody))
    refuse_missing_scores(raw.source, observed, reading.missing)
    refuse_values(
        raw.source,
        "the parameter table does not know a code",
        ((cells, cells.outside(item.codes)) for cells, item in zip(observed, instrument.items)),
        "If it means no answer, pass it to --missing. If it is a score, add it to the table's "
        "codes column, or declare it in the codebook and fit again.",
    )
    if absent:
        notes.warn(f"{file.name} lacks these items, which count as unanswered: {listing(absent)}")
    if raw.ids is not None and (repeated := int(repeated_ids(raw.ids).sum())):
        notes.warn(f"{file.name}: {repeated:,} ids are repeated; each row is taken as a person")
    items = list(zip(observed, instrument.items))
    return _response_file(raw, items, _sample(raw, reading), reading, notes)
