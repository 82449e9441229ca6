"""Text with commas, semicolons or tabs, plain or gzipped."""

import csv
import gzip
import io
import zlib
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from typing import IO, Any

import numpy as np

from rasch_cli.errors import InputError
from rasch_cli.formats import limits
from rasch_cli.formats.io.cells import clean
from rasch_cli.formats.io.sources.base import ArrowArray, InputFile, Source
from rasch_cli.formats.io.sources.header import ROWS_EXAMINED, find_header, label_rows, matches

DELIMITERS = ",;\t"
BLOCK_BYTES = 1 << 21


class DelimitedSource(Source):
    """Arrow parses the bulk. The csv module reads the header and small tables, and finds lines."""

    def __init__(self, file: InputFile, expected: Collection[str]) -> None:
        self.file = file
        self._gzipped = file.signature.startswith(b"\x1f\x8b")
        csv.field_size_limit(limits.CELL_LENGTH)
        readings, failure = [], None
        for delimiter in DELIMITERS:
            try:
                readings.append(self._reading(delimiter, expected))
            except InputError as error:  # A wrong delimiter can make a whole line one long cell.
                failure = failure or error
        if failure and not any(len(reading[2]) > 1 for reading in readings):
            raise failure
        _, self._delimiter, self.header, self._skipped = max(readings, key=lambda r: r[0])
        if not any(self.header):
            raise InputError(f"{file.name} has no header row.")

    def _reading(
        self, delimiter: str, expected: Collection[str]
    ) -> tuple[tuple[int, ...], str, list[str], int]:
        """How well a delimiter suits the first rows, with its header and the lines to skip."""
        records = list(islice(self._records(delimiter), ROWS_EXAMINED)) or [(0, 0, [])]
        rows = [cells for _, _, cells in records]
        at = find_header(rows, expected)
        width = len(rows[at])
        regular = width > 1 and 2 * sum(len(row) == width for row in rows[at:]) > len(rows) - at
        merit = (matches(rows[at], expected), regular, -at, width)
        last = at + label_rows(rows[at + 1 :])
        return merit, delimiter, [clean(cell) for cell in rows[at]], records[last][1]

    def _bytes(self) -> IO[bytes]:
        stream: Any = self.file.open()
        return gzip.open(stream) if self._gzipped else stream  # type: ignore[return-value]

    def _lines(self) -> Iterator[str]:
        name = self.file.name
        try:
            with io.TextIOWrapper(self._bytes(), self.file.encoding, newline="") as text:
                while line := text.readline(limits.LINE_LENGTH + 1):
                    if len(line) > limits.LINE_LENGTH:
                        raise InputError(
                            f"{name} has a line past the limit of "
                            f"{limits.LINE_LENGTH:,} characters."
                        )
                    if "\0" in line:
                        raise UnicodeError
                    yield line.removeprefix("\ufeff")
        except UnicodeError:
            raise InputError(
                f"{name} is not {self.file.encoding} text. Save it as UTF-8, or name its encoding, "
                f"as in --encoding {self.file.path}=cp1252 (Excel on Windows) or utf-16."
            ) from None
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"{name} is damaged or cut short ({error}).") from None

    def _records(
        self, delimiter: str, strict: bool = False
    ) -> Iterator[tuple[int, int, list[str]]]:
        """Each row's first line, last line and cells. Empty lines are not rows."""
        reader = csv.reader(self._lines(), delimiter=delimiter, strict=strict)
        last = 0
        while True:
            try:
                for cells in reader:
                    first, last = last + 1, reader.line_num
                    if cells:
                        yield first, last, cells
                return
            except csv.Error as error:
                # Text after a closing quote, as in "No" idea, loses nothing within one line.
                if reader.line_num > last + 1 or "expected after" not in str(error):
                    raise InputError(
                        f"{self.file.name}, line {last + 1}: a quote is left open, or a cell is "
                        f"past the limit of {limits.CELL_LENGTH:,} characters ({error})."
                    ) from None
                last = reader.line_num

    def _is_padding(self, text: str) -> bool:
        return not text.replace(self._delimiter, "").replace('"', "").strip()

    def _numbered(self, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
        width = len(self.header)
        for line, _, cells in self._records(self._delimiter, strict):
            if line <= self._skipped:
                continue
            if len(cells) == width:
                yield line, cells
            elif not self._is_padding("".join(cells)):
                cause = (
                    "The file may be cut short; a blank cell still needs its separator."
                    if len(cells) < width
                    else "Name every column, and quote cells that hold the separator."
                )
                raise InputError(
                    f"{self.file.name}, line {line}: {len(cells)} cells, but the header has "
                    f"{width}. {cause}"
                )

    def _check_rows(self, strict: bool) -> None:
        for _ in self._numbered(strict):
            pass

    def _check_quotes(self) -> None:
        """An open quote in the last column would swallow the rows below it without a sign."""
        quotes, stray = 0, False
        enders = np.zeros(256, bool)
        enders[list(f'"\r\n{self._delimiter}'.encode())] = True
        with self.file.decoding("text"), self._bytes() as stream:
            while chunk := stream.read(BLOCK_BYTES):
                if b'"' in chunk:
                    data = np.frombuffer(chunk + (stream.read(1) or b"\n"), np.uint8)
                    at = np.flatnonzero(data == ord('"'))
                    closing = at[1 - quotes % 2 :: 2]
                    stray |= not enders[data.take(closing + 1, mode="clip")].all()
                    quotes += len(at)
        if stray or quotes % 2:
            self._check_rows(strict=True)

    def rows(self) -> Iterator[list[str]]:
        yield from (cells for _, cells in self._numbered())
        self._check_quotes()

    def places(self, rows: Sequence[int]) -> list[str]:
        wanted = set(rows)
        numbered = enumerate(islice(self._numbered(), max(wanted, default=-1) + 1))
        lines = {row: line for row, (line, _) in numbered if row in wanted}
        return [f"line {lines[row]}" if row in lines else f"row {row + 1}" for row in rows]

    def batches(self, columns: Sequence[int], coded: Collection[int]) -> Iterator[list[ArrowArray]]:
        import pyarrow as pa
        from pyarrow import csv as arrow

        if next(self._numbered(), None) is None:
            return
        text, levels = pa.string(), pa.dictionary(pa.int32(), pa.string())
        reading = arrow.ReadOptions(
            use_threads=False,
            block_size=max(BLOCK_BYTES, 8192 * len(self.header)),
            skip_rows=self._skipped,
            column_names=[str(column) for column in range(len(self.header))],
            encoding=self.file.encoding,
        )
        parsing = arrow.ParseOptions(
            delimiter=self._delimiter,
            newlines_in_values=True,
            invalid_row_handler=lambda row: "skip" if self._is_padding(row.text) else "error",
        )
        converting = arrow.ConvertOptions(
            include_columns=[str(column) for column in columns],
            column_types={str(column): levels if column in coded else text for column in columns},
        )
        with self.file.decoding("CSV"):
            try:
                stream = pa.input_stream(self.file.for_arrow(), "gzip" if self._gzipped else None)
                for batch in arrow.open_csv(stream, reading, parsing, converting):
                    yield batch.columns
            except (pa.ArrowInvalid, UnicodeError):
                self._check_rows(strict=False)  # Raises, with the line and the cause.
                raise
        self._check_quotes()
