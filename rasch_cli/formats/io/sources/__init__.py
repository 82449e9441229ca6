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
    if file.format == "text":
        if not file.signature:
            hint = " If a command feeds this one, see its error." if file.path == "-" else ""
            raise InputError(f"{file.name} is empty.{hint}")
        return DelimitedSource(file, expected)
    if file.format == "Excel":
        from rasch_cli.formats.io.sources.workbook import WorkbookSource

        return WorkbookSource(file, expected)
    if file.format == "Parquet":
        from rasch_cli.formats.io.sources.parquet import ParquetSource

        return ParquetSource(file)
    if file.format in ("Arrow", "Feather"):
        from rasch_cli.formats.io.sources.typed import FeatherSource, MemorySource

        return MemorySource(file) if file.format == "Arrow" else FeatherSource(file)
    from rasch_cli.formats.io.sources.packages import PackageSource

    return PackageSource(file)
