"""A response file's cells, wide or long, before any of them is given a meaning."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from rasch_cli.errors import InputError, Notes, listing, refuse
from rasch_cli.formats import limits
from rasch_cli.formats.codebook.entries import check_size
from rasch_cli.formats.io import arrow
from rasch_cli.formats.io.cells import is_blank
from rasch_cli.formats.io.columns import CodedColumn, PersonColumn, read_columns
from rasch_cli.formats.io.small_table import first_spellings
from rasch_cli.formats.io.sources import InputFile, Source, open_source
from rasch_cli.model.arrays import Bools, Ints
from rasch_cli.model.instrument import key

ID_NAMES = tuple(
    f"{who}{suffix}"
    for who in ("", "person", "respondent", "response", "student", "subject", "participant")
    for suffix in ("id", "_id", " id")
) + ("person", "respondent", "student", "subject", "participant")
ITEM_NAMES = ("item", "item_id", "itemid", "item id")
RESPONSE_NAMES = ("resp", "response", "score", "value", "answer")
NO_ID = "none"


@dataclass
class RawItem:
    """`which` places each cell among `levels`. In long data, cells have `persons` and `rows`."""

    name: str
    levels: list[str]
    which: Ints
    persons: Ints | None = None
    rows: Ints | None = None

    def counts(self, times: Ints | None = None) -> Ints:
        """Cells at each level, with each row counted once or this many times."""
        if times is not None and self.persons is not None:
            times = times[self.persons]
        return np.bincount(self.which, times, len(self.levels)).astype(np.int64)

    def first_row(self, level: int) -> int:
        cell = int(np.argmax(self.which == level))
        return cell if self.rows is None else int(self.rows[cell])


@dataclass
class RawFile:
    """`items` and `columns` are by `key`. Without an id column, `ids` is None."""

    source: Source
    n_persons: int
    items: dict[str, RawItem]
    ids: PersonColumn | None
    columns: dict[str, PersonColumn]


@dataclass(frozen=True)
class Request:
    """What to read: these `items`, or all for None, if `selected`; and other columns.

    Those are named or matched by `columns`, which must be present, and `optional`.
    """

    items: Sequence[str] | None = None
    id: str | None = None
    columns: Sequence[str] = ()
    selected: Callable[[str], bool] = lambda name: True
    optional: Sequence[str] = ()
    # Drafting a codebook passes over columns that cannot be items, where a fit refuses them.
    lenient: bool = False
    # Without ids, a person is known by row number, so an empty row keeps its place if this is set.
    numbered: bool = True


def read_raw(file: InputFile, request: Request, notes: Notes) -> RawFile:
    expected = {*map(key, request.items or ()), *map(key, [*request.columns, *request.optional])}
    if request.id not in (None, NO_ID):
        expected.add(key(request.id))
    source = open_source(file, expected | {"id", "item", *RESPONSE_NAMES})
    item, response = _long_columns(source, request)
    id_column = _id_column(source, request)
    others = source.gather(request.columns, request.optional)
    if item is None or response is None:
        return _read_wide(source, request, id_column, others, notes)
    if id_column is None or not source.header[id_column]:
        raise InputError(f"{file.name} is in long form but has no id column. Name it with --id.")
    return _read_long(source, request, (id_column, item, response), others)


def _long_columns(source: Source, request: Request) -> tuple[int | None, int | None]:
    """The columns of items and of responses, if the data are long."""
    taken = set(map(key, [*(request.items or ()), *request.columns, *request.optional]))
    item = source.find(*(name for name in ITEM_NAMES if name not in taken))
    if item is None:
        return None, None
    found = [n for n in RESPONSE_NAMES if n not in taken and source.find(n) is not None]
    if len(found) > 1 and found[0] != "resp":
        raise InputError(
            f"{source.file.name} is in long form, and any of {listing(found)} could hold the "
            "responses. Rename the one to use to resp."
        )
    return item, source.find(*found)


def _id_column(source: Source, request: Request) -> int | None:
    if request.id == NO_ID and source.find(NO_ID) is None:
        return None
    if request.id is not None:
        return source.require(request.id, "Name the id column with --id.")
    items = set(map(key, request.items or ()))
    named = source.find(*(name for name in ID_NAMES if name not in items))
    return 0 if named is None and key(source.header[0]) in ("", "unnamed: 0") else named


def _too_varied(source: Source, columns: dict[str, CodedColumn]) -> None:
    refuse(
        f"{source.file.name}: a column is past the limit of {limits.CODES_PER_ITEM} codes per item "
        f"or {limits.CELL_LENGTH:,} characters per cell",
        [
            f"{name} holds {listing(repr(text[:20]) for text in list(column.levels)[:4])}, ..."
            for name, column in columns.items()
            if column.overflow
        ],
        "If it is not an item, name the items in a codebook (--items), or pass --id or --exclude.",
    )


def _item_columns(source: Source, request: Request, taken: set[int | None]) -> dict[int, str]:
    names = request.items
    if names is None:
        free = (name for k, name in enumerate(source.header) if k not in taken)
        ids = {key(source.header[k]) for k in [source.find(*ID_NAMES)] if k is not None}
        names = [n for n in first_spellings(free) if key(n) not in {"", "unnamed: 0", *ids}]
        if not request.lenient:
            check_size(source.file.name, sum(map(request.selected, names)))
    names = [name for name in dict.fromkeys(names) if request.selected(name)]
    refuse(
        f"{source.file.name}: two columns have an item's name",
        source.repeated(names),
        "Rename or delete one of each.",
    )
    return {column: name for name in names if (column := source.find(name)) is not None}


def _read_wide(
    source: Source, request: Request, id_column: int | None, others: dict[str, int], notes: Notes
) -> RawFile:
    names = _item_columns(source, request, {id_column, *others.values()})
    if not names:
        wanted = f" ({listing(request.items, 10)})" if request.items else ""
        raise InputError(
            f"{source.file.name} has none of the items{wanted}; its columns are "
            f"{listing((name[:40] for name in source.header), 20)}."
        )
    if request.items is None and "" in source.header[1:]:
        notes.warn(f"{source.file.name}: columns without a name are not read")
    plain = [*others.values(), *([] if id_column is None else [id_column])]
    while True:
        coded = {column: CodedColumn() for column in names}
        read = read_columns(source, coded, plain)
        varied = [names[column] for column, collector in coded.items() if collector.overflow]
        if not varied:
            break
        if not request.lenient or len(varied) == len(names):
            _too_varied(source, {names[column]: coded[column] for column in coded})
        notes.say(f"not items, as they hold too many different values: {listing(varied)}")
        names = {column: name for column, name in names.items() if not coded[column].overflow}
    items = [RawItem(names[k], list(coded[k].levels), coded[k].finish()) for k in names]
    count = len(items[0].which)
    unnamed = [] if request.numbered else list(read.values())
    marks = unnamed if id_column is None else [read[id_column]]
    if marks and (empty := np.logical_and.reduce([mark.empty() for mark in marks])).any():
        # A row with no answer and no id, or else no weight or the like, is spacing, not a person.
        for item in items:
            empty &= np.array([not text for text in item.levels])[item.which]
        rows = np.flatnonzero(~empty)
        if not len(rows):
            raise InputError(f"{source.file.name} has a header but no rows.")
        count, read = len(rows), {k: column.take(rows) for k, column in read.items()}
        items = [RawItem(item.name, item.levels, item.which[rows], None, rows) for item in items]
    ids = None if id_column is None else read[id_column]
    by_key = {key(item.name): item for item in items}
    return RawFile(source, count, by_key, ids, {name: read[k] for name, k in others.items()})


def _read_long(
    source: Source, request: Request, layout: tuple[int, int, int], others: dict[str, int]
) -> RawFile:
    id_column, item_column, response_column = layout
    labels, answers = CodedColumn(limits.COLUMNS), CodedColumn(60_000)
    coded = {item_column: labels, response_column: answers}
    read = read_columns(source, coded, [id_column, *others.values()])
    if labels.overflow:
        raise InputError(f"{source.file.name} is past the limit of {limits.ITEMS:,} items.")
    _too_varied(source, {source.header[response_column]: answers})
    spelt = first_spellings(labels.levels)
    names = {name: k for k, name in enumerate(dict.fromkeys(spelt))}
    item_of = np.array([names[name] for name in spelt], np.int16)[labels.finish()]
    levels, which = list(answers.levels), answers.finish()

    ids = read.pop(id_column) if id_column not in others.values() else read[id_column]
    blank = np.array([is_blank(text) for text in levels])[which]
    no_id = ids.empty()
    unplaced = no_id | (item_of == names.get("", -1))
    ids.refuse(unplaced & ~blank, "a response has no id or no item", "Fill it in on every row.")
    label_of = ids.distinct()[1]
    # Labels are numbered as they first appear, so a row is a first if it raises the maximum.
    first = np.flatnonzero(np.diff(np.maximum.accumulate(label_of), prepend=-1))
    real = ~no_id[first]
    person_of = (np.cumsum(real, dtype=np.int32) - 1)[label_of]
    for column in others.values():
        value = read[column].distinct()[1]
        read[column].refuse(
            (value != value[first][label_of]) & ~no_id,
            "a person's rows disagree",
            "In long data, repeat the same value on each of a person's rows.",
        )

    wanted = None if request.items is None else set(map(key, request.items))
    item_of[unplaced] = -1
    order = np.argsort(item_of, kind="stable").astype(np.int32)
    bounds = np.searchsorted(item_of[order], np.arange(len(names) + 1))
    items = {}
    for name, k in names.items():
        if name and request.selected(name) and (wanted is None or key(name) in wanted):
            rows = order[bounds[k] : bounds[k + 1]]
            used, own = np.unique(which[rows], return_inverse=True)
            texts = [levels[level] for level in used]
            own = own.astype(np.min_scalar_type(len(used)))
            items[key(name)] = RawItem(name, texts, own, person_of[rows], rows)
    check_size(source.file.name, len(items))
    _refuse_repeated_pairs(source, list(items.values()), ids)
    persons = first[real]
    columns = {name: read[column].take(persons) for name, column in others.items()}
    return RawFile(source, len(persons), items, ids.take(persons), columns)


def _refuse_repeated_pairs(source: Source, items: list[RawItem], ids: PersonColumn) -> None:
    found: list[tuple[int, str]] = []
    for item in items:
        assert item.persons is not None and item.rows is not None
        if (np.diff(item.persons) <= 0).any():
            order = np.argsort(item.persons, kind="stable")
            again = item.rows[order[1:][np.diff(item.persons[order]) == 0]]
            found += [(row, item.name) for row in again[:20].tolist()]
    found = sorted(found)[:20]
    places = source.places([row for row, _ in found]) if found else []
    refuse(
        f"{source.file.name}: a person answers an item twice",
        [
            f"{at}, id {ids.text[row].as_py()}, item {name}"
            for at, (row, name) in zip(places, found)
        ],
        "Keep one row for each id and item; waves belong in files of their own.",
    )


def repeated_ids(ids: PersonColumn) -> Bools:
    """The persons whose id has been used before."""
    if arrow.is_number(ids.array.type) and (np.diff(arrow.floats(ids.array)) > 0).all():
        return np.zeros(len(ids.array), bool)
    # Sorted hashes clear most files in a tenth of the memory that a dictionary of ids takes.
    if np.diff(np.sort(arrow.text_hashes(ids.text))).all():
        return np.zeros(len(ids.array), bool)
    label_of = ids.distinct()[1]
    return (np.diff(np.maximum.accumulate(label_of), prepend=-1) == 0) & ~ids.empty()
