"""What an .xlsx sheet's own XML shows and its reader does not: its extent, and its formulas."""

import fnmatch
import posixpath
import re
from collections.abc import Iterable
from xml.etree import ElementTree
from zipfile import ZipFile

from rasch_cli.formats import limits

_DECLARED_CORNER = re.compile(rb'<dimension ref="(?:\w+:)?([A-Z]{1,3})(\d{1,9})"')
_FILLED_CELL = re.compile(rb'<c r="([A-Z]{1,3})(\d{1,9})"[^>/]*><[fvi]')
_FORMULA = re.compile(rb"[<:]f[ >]")
_BLOCK = 1 << 20


def column_number(letters: bytes) -> int:
    """From 1, for A."""
    return sum((letter - 64) * 26**k for k, letter in enumerate(letters[::-1]))


def cell_name(row: int, column: int) -> str:
    """Both count from 1."""
    letters = ""
    while column:
        column, letter = divmod(column - 1, 26)
        letters = chr(65 + letter) + letters
    return f"{letters}{row}"


def _cells(references: Iterable[tuple[bytes, bytes]]) -> int:
    width = height = 0
    for letters, row in references:
        width, height = max(width, column_number(letters)), max(height, int(row))
    return width * height


def too_large(archive: ZipFile) -> bool:
    """One stray value in a far corner would make the reader allocate every cell up to it."""
    for name in fnmatch.filter(archive.namelist(), "xl/worksheets/*.xml"):
        with archive.open(name) as sheet:
            text = sheet.read(_BLOCK)
            if 0 < _cells(_DECLARED_CORNER.findall(text)) <= limits.SHEET_CELLS:
                continue
            # The declared extent also counts cells that have only a format.
            corner: list[tuple[bytes, bytes]] = []
            while text:
                found = corner + _FILLED_CELL.findall(text)
                if _cells(found) > limits.SHEET_CELLS:
                    return True
                corner = [max(found, key=lambda cell: (len(cell[0]), cell[0]))] if found else []
                text = (more := sheet.read(_BLOCK)) and text[-200:] + more
    return False


def _path(archive: ZipFile, book: ElementTree.Element, sheet: str) -> str:
    entry = next(e for e in book.iterfind(".//{*}sheet") if e.get("name") == sheet)
    link = next(value for name, value in entry.items() if name.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(e.attrib["Target"] for e in links if e.get("Id") == link)
    return posixpath.join("/xl", target).lstrip("/")


def _has_formulas(archive: ZipFile, path: str) -> bool:
    with archive.open(path) as stream:
        text = b""
        while not _FORMULA.search(text) and (more := stream.read(_BLOCK)):
            text = text[-2:] + more
    return bool(_FORMULA.search(text))


def uncalculated(archive: ZipFile, sheet: str) -> list[tuple[int, int]]:
    """The row and column, from 1, of each formula that no spreadsheet has worked out.

    Libraries that write formulas store no value for them, or else 0 for all, and ask the
    spreadsheet to calculate on opening.
    """
    if "xl/workbook.xml" not in archive.namelist():
        return []
    book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    path = _path(archive, book, sheet)
    if not _has_formulas(archive, path):
        return []
    empty, zero, others, row = [], [], False, 0
    with archive.open(path) as stream:
        for _, element in ElementTree.iterparse(stream):
            if element.tag.rpartition("}")[2] != "row":
                continue
            row, column = int(element.get("r", row + 1)), 0
            for cell in element:
                column = (
                    column_number(cell.get("r", "").rstrip("0123456789").encode()) or column + 1
                )
                if cell.find("{*}f") is None:
                    continue
                value = cell.findtext("{*}v")
                if value in ("0", "0.0"):
                    zero.append((row, column))
                elif value or (value == "" and cell.get("t") == "str"):
                    others = True
                else:
                    empty.append((row, column))
            element.clear()
    asked = any(e.get("fullCalcOnLoad") in ("1", "true") for e in book.iterfind("{*}calcPr"))
    return empty + (zero if asked and not others else [])
