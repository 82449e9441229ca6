"""Files of other software, which their libraries read whole: Excel, SPSS and Stata."""

import fnmatch
import re
import tempfile
import zipfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from rasch_cli.errors import InputError, listing
from rasch_cli.formats import limits
from rasch_cli.formats.io.arrow import text_array
from rasch_cli.formats.io.cells import clean, text_of
from rasch_cli.formats.io.sources.base import ArrowArray, InputFile, Source
from rasch_cli.formats.io.sources.header import ROWS_EXAMINED, find_header, label_rows, matches

_DECLARED_CORNER = re.compile(rb'<dimension ref="(?:\w+:)?([A-Z]{1,3})(\d{1,9})"')
_FILLED_CELL = re.compile(rb'<c r="([A-Z]{1,3})(\d{1,9})"[^>/]*><[fvi]')


class _Loaded(Source):
    """Columns in memory; `first` is the number of the first row as its program shows it."""

    def __init__(
        self, file: InputFile, header: Sequence[str], columns: Sequence[Any], first: int = 1
    ) -> None:
        self.file, self.header = file, [clean(name) for name in header]
        self._columns, self._first = columns, first

    def _texts(self, column: int) -> list[str]:
        return [text_of(value) for value in self._columns[column]]

    def rows(self) -> Iterator[list[str]]:
        return map(list, zip(*map(self._texts, range(len(self._columns)))))

    def batches(self, columns: Sequence[int], coded: Collection[int]) -> Iterator[list[ArrowArray]]:
        if self._columns and len(self._columns[0]):
            yield [self._array(column) for column in columns]

    def _array(self, column: int) -> ArrowArray:
        values = self._columns[column]
        if getattr(values, "dtype", None) is not None and values.dtype.kind in "iuf":
            import pyarrow as pa

            return pa.array(values)
        return text_array(self._texts(column))

    def places(self, rows: Sequence[int]) -> list[str]:
        return [f"row {row + self._first}" for row in rows]


def _head(sheet: Any) -> list[list[str]]:
    rows = sheet.to_python(skip_empty_area=False, nrows=ROWS_EXAMINED)
    return [[text_of(value) for value in row] for row in rows]


def _choose_sheet(file: InputFile, workbook: Any, expected: Collection[str]) -> Any:
    """The sheet asked for, the only one with cells, or the only one with the expected columns."""
    names = workbook.sheet_names
    if file.sheet is not None:
        if file.sheet not in names:
            raise InputError(f"{file.name} has no sheet {file.sheet}; it has {listing(names)}.")
        return workbook.get_sheet_by_name(file.sheet)
    sheets = [sheet for sheet in map(workbook.get_sheet_by_name, names) if sheet.height]
    suited = [s for s in sheets if any(matches(row, expected) > 1 for row in _head(s))] or sheets
    if len(suited) > 1:
        raise InputError(
            f"{file.name} has the sheets {listing(sheet.name for sheet in suited)}. Choose one, "
            f"as in --sheet '{file.path}={suited[0].name}'."
        )
    if not suited:
        raise InputError(f"{file.name} is empty.")
    return suited[0]


def _check_extent(file: InputFile) -> None:
    """One stray value in a far corner would make the reader allocate every cell up to it."""

    def cells(references: Iterable[tuple[bytes, bytes]]) -> int:
        width = height = 0
        for letters, row in references:
            column = sum((letter - 64) * 26**k for k, letter in enumerate(letters[::-1]))
            width, height = max(width, column), max(height, int(row))
        return width * height

    with file.open() as stream, zipfile.ZipFile(stream) as archive:
        for name in fnmatch.filter(archive.namelist(), "xl/worksheets/*.xml"):
            with archive.open(name) as sheet:
                text = sheet.read(1 << 20)
                if 0 < cells(_DECLARED_CORNER.findall(text)) <= limits.SHEET_CELLS:
                    continue
                # The declared extent also counts cells that have only a format.
                corner: list[tuple[bytes, bytes]] = []
                while text:
                    found = corner + _FILLED_CELL.findall(text)
                    if cells(found) > limits.SHEET_CELLS:
                        raise InputError(
                            f"{file.name} has a sheet past the limit of {limits.SHEET_CELLS:,} "
                            "cells. Delete any stray value far from the table, or save it as CSV."
                        )
                    corner = [max(found, key=lambda cell: (len(cell[0]), cell[0]))] if found else []
                    text = (more := sheet.read(1 << 20)) and text[-200:] + more


def read_workbook(file: InputFile, expected: Collection[str]) -> Source:
    from python_calamine import CalamineWorkbook

    with file.decoding("an Excel workbook"), file.open() as stream:
        if file.signature.startswith(b"PK"):
            _check_extent(file)
        sheet = _choose_sheet(file, CalamineWorkbook.from_filelike(stream), expected)
        head = _head(sheet)
        at = find_header(head, expected)
        start = at + 1 + label_rows(head[at + 1 :])
        left = sheet.start[1]
        rows = sheet.to_python(skip_empty_area=False)[start:]
        return _Loaded(file, head[at][left:], list(zip(*rows))[left:], start + 1)


def _of_frame(file: InputFile, frame: Any) -> Source:
    columns = [
        series if series.dtype.kind in "iuf" else series.astype(object).where(series.notna(), None)
        for _, series in frame.items()
    ]
    return _Loaded(file, [str(name) for name in frame.columns], columns)


def read_spss(file: InputFile) -> Source:
    """Values rather than their labels; user-missing values become blanks."""
    try:
        import pyreadstat
    except ImportError:
        raise InputError(
            f"{file.name} is an SPSS file, which needs pyreadstat: install rasch-cli with its "
            "spss extra, or run: pip install pyreadstat"
        ) from None
    with file.decoding("an SPSS file"), tempfile.NamedTemporaryFile() as copy:
        copy.write(file.content or b"")
        copy.flush()
        path = file.path if file.content is None else copy.name
        return _of_frame(file, pyreadstat.read_sav(path, user_missing=False)[0])


def read_stata(file: InputFile) -> Source:
    """Values rather than their labels; `.` and `.a` to `.z` become blanks."""
    import pandas as pd

    with file.decoding("a Stata file"), file.open() as stream:
        return _of_frame(file, pd.read_stata(stream, convert_categoricals=False))
