"""Write tables as CSV or Parquet."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import IO, Any, TypeAlias

import numpy as np

from rasch_cli.core.numerics.parallel import ordered_map
from rasch_cli.errors import UsageError
from rasch_cli.formats.io.cells import guard, text_of
from rasch_cli.model.arrays import Bools, Floats, Ints

# Columns by name: NumPy arrays (NaN for blank), lists of text, `Nullable` or Arrow arrays.
Table: TypeAlias = dict[str, Any]
# From this many cells, Arrow's formatting repays importing it.
ARROW_FROM_CELLS = 30_000
ROWS_PER_JOB = 16_384
_OTHER_FORMATS = (".xlsx", ".xls", ".ods", ".sav", ".dta", ".tsv", ".json", ".feather", ".zip")
_NEEDS_QUOTES = re.compile(r'[,"\r\n]')


@dataclass(frozen=True)
class Nullable:
    """Whole numbers or truth values, blank where not `valid`."""

    values: Ints
    valid: Bools

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice) -> "Nullable":
        return Nullable(self.values[rows], self.valid[rows])


def whole(values: Floats) -> Nullable:
    return Nullable(np.nan_to_num(values, posinf=0).round().astype(np.int64), np.isfinite(values))


def length(table: Table) -> int:
    return len(next(iter(table.values())))


def python_values(column: Any) -> list[Any]:
    if isinstance(column, Nullable):
        return [v if ok else None for v, ok in zip(column.values.tolist(), column.valid.tolist())]
    if isinstance(column, np.ndarray):
        return column.tolist()
    return column if isinstance(column, list) else column.to_pylist()


def arrow_table(table: Table) -> Any:
    import pyarrow as pa

    from rasch_cli.formats.io import arrow

    def convert(column: Any) -> Any:
        if isinstance(column, Nullable):
            return arrow.from_numpy(column.values, column.valid)
        if isinstance(column, np.ndarray):
            return arrow.from_numpy(column)
        return arrow.text_array(column) if isinstance(column, list) else column

    return pa.Table.from_arrays([convert(column) for column in table.values()], list(table))


def _is_plain(array: Any) -> bool:
    """Whether Arrow may write a column as it is, with no quotes and no formula guard."""
    import pyarrow as pa

    from rasch_cli.formats.io import arrow

    if pa.types.is_dictionary(array.type):
        array = array.dictionary
    if not pa.types.is_string(array.type):
        return arrow.is_number(array.type) or pa.types.is_boolean(array.type)
    data, starts = arrow.text_bytes(array)
    firsts = data[starts[:-1][np.diff(starts) > 0]]
    cells, openings = data.tobytes(), firsts.tobytes()
    return not (any(b in cells for b in b',"\r\n') or any(b in openings for b in b"=+-@'\t"))


def _cell(value: Any) -> str:
    if not isinstance(value, str):
        return text_of(value)
    text = guard(value)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _python_csv(columns: Iterable[list[Any]]) -> bytes:
    # Most columns repeat a few values, and each is formatted once.
    texts = [map({v: _cell(v) for v in set(column)}.__getitem__, column) for column in columns]
    return "".join(",".join(row) + "\n" for row in zip(*texts)).encode(errors="replace")


def _csv_rows(table: Table) -> bytes:
    if length(table) * len(table) >= ARROW_FROM_CELLS:
        import pyarrow as pa
        from pyarrow import csv as arrow_csv

        converted = arrow_table(table)
        if all(_is_plain(column.chunk(0)) for column in converted.columns):
            sink = pa.BufferOutputStream()
            options = arrow_csv.WriteOptions(include_header=False, quoting_style="none")
            arrow_csv.write_csv(converted, sink, options)
            return sink.getvalue().to_pybytes()
    return _python_csv(map(python_values, table.values()))


def write_csv(blocks: Iterable[Table], stream: IO[bytes]) -> None:
    for number, table in enumerate(blocks):
        header = b"" if number else _python_csv([name] for name in table)
        starts = range(0, max(length(table), 1), ROWS_PER_JOB)
        jobs = [{name: c[k : k + ROWS_PER_JOB] for name, c in table.items()} for k in starts]
        for text in ordered_map(_csv_rows, jobs):
            stream.write(header + text)
            header = b""


def write_parquet(blocks: Iterable[Table], stream: IO[bytes]) -> None:
    import pyarrow as pa
    from pyarrow import parquet

    writer = None
    for table in map(arrow_table, blocks):
        if writer is None:
            repeating = [f.name for f in table.schema if not pa.types.is_floating(f.type)]
            writer = parquet.ParquetWriter(
                stream, table.schema, use_dictionary=repeating[1:], store_schema=False
            )
        writer.write_table(table)
    if writer is not None:
        writer.close()


def write_table(blocks: Iterable[Table], path: str, stream: IO[bytes]) -> None:
    """In the format that the ending of `path` names."""
    if path.lower().endswith((".parquet", ".pq")):
        write_parquet(blocks, stream)
    elif path.lower().endswith(".gz"):
        import gzip

        with gzip.GzipFile("", "wb", 1, stream, mtime=0) as packed:
            write_csv(blocks, packed)  # type: ignore[arg-type]
    else:
        write_csv(blocks, stream)


def check_ending(path: str) -> None:
    if path.lower().endswith(_OTHER_FORMATS):
        raise UsageError(f"{path}: tables are written as .csv, .csv.gz or .parquet.")
