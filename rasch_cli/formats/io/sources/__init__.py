"""Open a table in any supported file format."""

from collections.abc import Collection

from rasch_cli.errors import InputError
from rasch_cli.formats import limits
from rasch_cli.formats.io.sources.base import InputFile, Source
from rasch_cli.formats.io.sources.delimited import DelimitedSource

__all__ = ["InputFile", "Source", "open_source"]


def open_source(file: InputFile, expected: Collection[str] = ()) -> Source:
    """`expected` are column names, by `key`, that tell the header from title rows above it."""
    source = _open(file, expected)
    if len(source.header) > limits.COLUMNS:
        raise InputError(
            f"{file.name} has {len(source.header):,} columns, past the limit of {limits.COLUMNS:,}."
        )
    return source


def _open(file: InputFile, expected: Collection[str]) -> Source:
    if file.table is not None:
        from rasch_cli.formats.io.sources.memory import MemorySource

        return MemorySource(file)
    if file.is_folder or file.signature.startswith(b"PAR1"):
        from rasch_cli.formats.io.sources.parquet import ParquetSource

        return ParquetSource(file)
    if not file.signature:
        hint = " If a command feeds this one, see its error." if file.path == "-" else ""
        raise InputError(f"{file.name} is empty.{hint}")
    workbook = file.signature.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))
    spss = file.signature.startswith((b"$FL2", b"$FL3"))
    stata = file.signature.startswith(b"<stata_dta>") or file.path.lower().endswith(".dta")
    if not (workbook or spss or stata):
        return DelimitedSource(file, expected)
    from rasch_cli.formats.io.sources import packages

    if workbook:
        return packages.read_workbook(file, expected)
    return packages.read_spss(file) if spss else packages.read_stata(file)
