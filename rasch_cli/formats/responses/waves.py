"""Stack the cells of several response files, each a wave, as if they were one file."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from rasch_cli.errors import refuse
from rasch_cli.formats.io import arrow
from rasch_cli.formats.io.columns import PersonColumn
from rasch_cli.formats.io.sources import InputFile, Source, open_source
from rasch_cli.formats.responses.covariates import column_name
from rasch_cli.formats.responses.raw_file import RawFile, RawItem
from rasch_cli.model.arrays import Ints
from rasch_cli.model.instrument import key, matching

WAVE = "wave"
# A stacked row is its file's number times this, plus its row there.
_FILE = 1 << 40


class _Stacked(Source):
    """Only tells where a row came from: the files have been read."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self._sources = sources
        self.file = InputFile.in_memory(" + ".join(source.file.name for source in sources), None)
        self.header = list(dict.fromkeys(name for source in sources for name in source.header))

    def rows(self) -> Iterator[list[str]]:
        return iter(())

    def batches(self, columns: Sequence[int], coded: Collection[int]) -> Iterator[list]:
        return iter(())

    def places(self, rows: Sequence[int]) -> list[str]:
        found = ((self._sources[row // _FILE], row % _FILE) for row in rows)
        return [f"{source.file.name} {source.place(row)}" for source, row in found]


def without_implied_wave(names: Sequence[str], files: Sequence[InputFile]) -> tuple[str, ...]:
    """Several files are told apart unasked, so `wave` needs no column where none of them has it."""
    others = tuple(name for name in names if key(column_name(name)) != WAVE)
    if len(others) == len(names) or len(files) < 2:
        return tuple(names)
    return others if all(open_source(file).find(WAVE) is None for file in files) else tuple(names)


def require_same_replicates(files: Sequence[InputFile], pattern: str) -> None:
    """One fit has one set of replicates, and part of a wave's set would not give its variance."""
    if pattern and len(files) > 1:
        sets = [set(matching(pattern, set(map(key, open_source(f).header)))) for f in files]
        refuse(
            f"--replicates {pattern} matches columns that only some of the files have",
            sorted(set.union(*sets) - set.intersection(*sets)) if all(sets) else [],
            "Give --cluster and --strata instead, or fit the waves apart and link them.",
        )


def _item(parts: list[tuple[int, int, RawItem]]) -> RawItem:
    """Each part is a file's number, its first person, and the item there."""
    levels = {text: 0 for _, _, item in parts for text in item.levels}
    place = {text: k for k, text in enumerate(levels)}
    which, persons, rows = [], [], []
    for number, first, item in parts:
        lookup = np.array([place[text] for text in item.levels], np.min_scalar_type(len(place)))
        cells = np.arange(len(item.which), dtype=np.int32)
        which.append(lookup[item.which])
        persons.append(item.persons_of(cells) + first)
        rows.append((cells if item.rows is None else item.rows).astype(np.int64) + number * _FILE)
    missing = frozenset().union(*(item.user_missing for _, _, item in parts))
    joined = [np.concatenate(own) for own in (which, persons, rows)]
    return RawItem(parts[0][2].name, list(levels), joined[0], joined[1], joined[2], missing)


def stacked(raws: Sequence[RawFile]) -> tuple[RawFile, Ints]:
    """Also each person's wave, from 0. Columns that some file lacks are dropped."""
    source = _Stacked([raw.source for raw in raws])
    sizes = [raw.n_persons for raw in raws]
    firsts, wave = np.cumsum([0, *sizes]).tolist(), np.repeat(np.arange(len(raws)), sizes)
    items = {
        name: _item(
            [(k, firsts[k], raw.items[name]) for k, raw in enumerate(raws) if name in raw.items]
        )
        for name in dict.fromkeys(name for raw in raws for name in raw.items)
    }

    def joined(columns: list[PersonColumn | None]) -> PersonColumn | None:
        present = [column for column in columns if column is not None]
        return PersonColumn.stack(source, present, _FILE) if len(present) == len(raws) else None

    found = {name: joined([raw.columns.get(name) for raw in raws]) for name in raws[0].columns}
    columns = {name: column for name, column in found.items() if column is not None}
    labels = arrow.text_array([raw.source.file.path for raw in raws]).take(arrow.from_numpy(wave))
    columns.setdefault(WAVE, PersonColumn(source, WAVE, labels))
    names = list(dict.fromkeys(name for raw in raws for name in raw.names))
    ids = joined([raw.ids for raw in raws])
    return RawFile(source, len(wave), items, ids, columns, names, raws[0].answers), wave
