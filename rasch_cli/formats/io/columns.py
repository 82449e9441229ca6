"""Collect a file's columns, block by block, in the least memory that each allows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from rasch_cli.errors import InputError
from rasch_cli.formats import limits
from rasch_cli.formats.io import arrow
from rasch_cli.formats.io.cells import is_blank, numbers
from rasch_cli.formats.io.sources import Source
from rasch_cli.model.arrays import Bools, Floats, Ints
from rasch_cli.model.instrument import key, matching


@dataclass
class CodedColumn:
    """A column of few distinct values: `levels`, and each row's place among them.

    Reading stops once there are more than `most` levels, and `overflow` is then true.
    """

    most: int = limits.SPELLINGS
    levels: dict[str, int] = field(default_factory=dict)
    overflow: bool = False
    _chunks: list[Ints] = field(default_factory=list)

    def add(self, array: Any) -> None:
        texts, which = arrow.factorise(array)
        which = which.astype(np.intp)
        used = np.flatnonzero(np.bincount(which)).tolist()
        lookup = np.zeros(len(texts), np.min_scalar_type(self.most))
        for k in used:
            if len(self.levels) > self.most or len(texts[k]) > limits.CELL_LENGTH:
                self.overflow = True
                return
            lookup[k] = self.levels.setdefault(texts[k], len(self.levels))
        self._chunks.append(lookup.take(which))

    def finish(self) -> Ints:
        chunks, self._chunks = self._chunks, []
        return np.concatenate(chunks)


def _spaced(text: str) -> str:
    return " ".join(text.split())


class PersonColumn:
    """A column that describes persons: an id, a weight, a school. `rows` are their file rows."""

    def __init__(self, source: Source, name: str, array: Any, rows: Ints | None = None) -> None:
        self.source, self.name, self.array, self._rows = source, name, array, rows

    @staticmethod
    def join(source: Source, column: int, chunks: Sequence[Any]) -> "PersonColumn":
        with source.file.decoding("a table"):
            if len({chunk.type for chunk in chunks}) > 1:
                chunks = [arrow.as_text(chunk) for chunk in chunks]
            return PersonColumn(source, source.header[column], pa.concat_arrays(chunks))

    def take(self, rows: Ints) -> "PersonColumn":
        return PersonColumn(self.source, self.name, self.array.take(arrow.from_numpy(rows)), rows)

    def places(self, persons: Sequence[int]) -> list[str]:
        rows = persons if self._rows is None else self._rows[list(persons)].tolist()
        return self.source.places(rows)

    @cached_property
    def text(self) -> Any:
        with self.source.file.decoding("a table"):
            return arrow.as_text(self.array)

    def empty(self) -> Bools:
        if pa.types.is_integer(self.array.type):
            return ~arrow.validity(self.array)
        if pa.types.is_floating(self.array.type):
            return np.isnan(arrow.floats(self.array))
        return np.diff(arrow.text_bytes(self.text)[1]) == 0

    def distinct(self) -> tuple[Any, Ints]:
        """The distinct texts in order of appearance, and each person's place among them."""
        coded = self.text.dictionary_encode()
        return coded.dictionary, arrow.values(coded.indices)

    def refuse(self, wrong: Bools, problem: str, remedy: str) -> None:
        if wrong.any():
            persons = np.flatnonzero(wrong)[:5].tolist()
            shown = [
                f"{place} has {self.text[person].as_py()[:40]!r}"
                for person, place in zip(persons, self.places(persons))
            ]
            raise InputError(
                f"{self.source.file.name}: {problem} in column {self.name}, in {wrong.sum():,} of "
                f"{len(wrong):,} rows: {'; '.join(shown)}. {remedy}"
            )

    def numbers(self) -> Floats:
        """NaN for blanks."""
        if arrow.is_number(self.array.type):
            return arrow.floats(self.array)
        try:
            return arrow.floats(self.text.cast(pa.float64()))
        except pa.ArrowInvalid:  # Blanks, decimal commas, or text to be named in the error.
            distinct, which = self.distinct()
            what = f"{self.source.file.name}: column {self.name}"

            def place(level: int) -> str:
                return self.places([int(np.argmax(which == level))])[0]

            return np.array(numbers(distinct.to_pylist(), what, place))[which]

    def groups(self) -> tuple[list[str], Ints]:
        """The labels in sorted order, ignoring case, and each person's; −1 for a blank."""
        distinct, which = self.distinct()
        texts = distinct.to_pylist()
        # NA is Namibia among country codes, but among numbers it is a blank.
        words = any(text.isalpha() and not is_blank(text) for text in texts)
        codes = words and all(len(text) == 2 or not text for text in texts)
        keys = [None if is_blank(t) and not (codes and t) else key(_spaced(t)) for t in texts]
        spelling = {name: text for name, text in zip(keys[::-1], texts[::-1]) if name is not None}
        order = sorted(spelling, key=lambda name: (len(name) if name.isdecimal() else 99, name))
        rank = {name: k for k, name in enumerate(order)}
        lookup = np.array([-1 if name is None else rank[name] for name in keys])
        return [spelling[name] for name in order], lookup[which]

    def weights(self) -> Floats:
        weights = self.numbers()
        remedy = "Give each person a weight of 0 or more; 0 leaves them out."
        self.refuse(np.isnan(weights), "weights are blank", remedy)
        self.refuse((weights < 0) | np.isinf(weights), "weights are negative or infinite", remedy)
        if not weights.any():
            raise InputError(f"{self.source.file.name}: every weight in {self.name} is 0.")
        return weights


def matching_columns(columns: Mapping[str, PersonColumn], pattern: str) -> list[PersonColumn]:
    """Of `columns`, by `key`, the one with this name or else those that match it as a pattern."""
    return [columns[name] for name in matching(pattern, columns)]


def read_columns(
    source: Source, coded: dict[int, CodedColumn], plain: Sequence[int]
) -> dict[int, PersonColumn]:
    """Fill the `coded` columns and return the `plain` ones. Nothing is returned on overflow."""
    columns = sorted({*coded, *plain})
    chunks: dict[int, list[Any]] = {column: [] for column in plain}
    rows = 0
    for arrays in source.batches(columns, coded.keys() - set(plain)):
        rows += len(arrays[0])
        with source.file.decoding("a table"):
            for column, array in zip(columns, arrays):
                if column in coded:
                    coded[column].add(array)
                if column in chunks:
                    chunks[column].append(array)
        if any(collector.overflow for collector in coded.values()):
            return {}
    if not rows:
        raise InputError(f"{source.file.name} has a header but no rows.")
    read = {column: PersonColumn.join(source, column, chunks.pop(column)) for column in set(plain)}
    pa.default_memory_pool().release_unused()
    return read
