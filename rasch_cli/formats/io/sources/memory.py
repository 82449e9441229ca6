"""A table that a Python caller holds: a DataFrame or an Arrow table."""

import sys
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import pyarrow as pa

from rasch_cli.errors import InputError, listing
from rasch_cli.formats.io.cells import clean, text_of
from rasch_cli.formats.io.sources.base import ArrowArray, InputFile, Source

BATCH_ROWS = 262_144


def _frame_as_arrow(frame: Any) -> Any:
    """An index that is more than row numbers comes first, as it does in pandas' own CSV files."""
    index = frame.index
    if index.names != [None] or not index.equals(type(frame)(index=range(len(index))).index):
        names = [name or "" for name in index.names]
        own = [name for name in names if name in frame.columns]
        frame = frame.reset_index(drop=bool(own), allow_duplicates=True)
        frame = frame if own else frame.set_axis([*names, *frame.columns[len(names) :]], axis=1)
    arrays = [
        pa.array(cells.map(text_of, na_action="ignore") if cells.dtype == object else cells)
        for _, cells in frame.items()
    ]
    return pa.Table.from_arrays(arrays, [str(name) for name in frame.columns])


class MemorySource(Source):
    def __init__(self, file: InputFile) -> None:
        self.file, self.header = file, [clean(name) for name in file.table.column_names]
        if not self.header:
            raise InputError(f"{file.name} is empty.")

    def rows(self) -> Iterator[list[str]]:
        for arrays in self.batches(range(len(self.header)), ()):
            columns = [array.to_pylist() for array in arrays]
            yield from ([text_of(value) for value in row] for row in zip(*columns))

    def batches(self, columns: Sequence[int], coded: Collection[int]) -> Iterator[list[ArrowArray]]:
        chosen = self.file.table.select(list(columns))
        if nested := [field.name for field in chosen.schema if pa.types.is_nested(field.type)]:
            raise InputError(f"{self.file.name}: {listing(nested)} must hold plain values.")
        yield from (batch.columns for batch in chosen.to_batches(BATCH_ROWS) if len(batch))


def as_arrow(table: Any) -> Any:
    """A pandas DataFrame, or anything that exports an Arrow stream."""
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(table, pandas.DataFrame):
        return _frame_as_arrow(table)
    return pa.RecordBatchReader.from_stream(table).read_all()
