"""A table that a Python caller holds, as an Arrow table."""

import json
import sys
from typing import Any

import pyarrow as pa

from rasch_cli.formats.io.cells import text_of


def _frame_as_arrow(frame: Any) -> Any:
    """An index that is more than row numbers comes first, as it does in pandas' own CSV files."""
    index, names = frame.index, []
    if index.names != [None] or not index.equals(type(frame)(index=range(len(index))).index):
        names = [name or "" for name in index.names]
        own = [name for name in names if name in frame.columns]
        frame = frame.reset_index(drop=bool(own), allow_duplicates=True)
        frame = frame if own else frame.set_axis([*names, *frame.columns[len(names) :]], axis=1)
    arrays = [
        pa.array(cells.map(text_of, na_action="ignore") if cells.dtype == object else cells)
        for _, cells in frame.items()
    ]
    note = {"pandas": json.dumps({"index_columns": [str(name) for name in names]})}
    return pa.Table.from_arrays(arrays, [str(name) for name in frame.columns], metadata=note)


def as_arrow(table: Any) -> Any:
    """A pandas DataFrame, or anything that exports an Arrow stream."""
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(table, pandas.DataFrame):
        return _frame_as_arrow(table)
    return pa.RecordBatchReader.from_stream(table).read_all()
