"""A Parquet file, or a folder of them with `name=value` subfolders as further columns."""

from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

import numpy as np
from pyarrow import parquet

from rasch_cli.errors import InputError, listing
from rasch_cli.formats.io.arrow import repeated_text
from rasch_cli.formats.io.sources.base import ArrowArray, InputFile
from rasch_cli.formats.io.sources.typed import TypedSource, batch_rows


def _labels(path: Path, root: str) -> dict[str, str]:
    """pyarrow.dataset reads these too, but it imports pandas, and turns school=007 into 7."""
    pairs = (folder.partition("=") for folder in path.relative_to(root).parts[:-1])
    return {
        unquote(name): unquote(value).replace("__HIVE_DEFAULT_PARTITION__", "")
        for name, equals, value in pairs
        if equals
    }


class ParquetSource(TypedSource):
    def __init__(self, file: InputFile) -> None:
        if file.is_folder and not file.members:
            raise InputError(f"the folder {file.name} holds no Parquet files.")
        members = file.members if file.is_folder else []
        self._parts = [(InputFile(str(p)), _labels(p, file.path)) for p in members] or [(file, {})]
        for number, (part, labels) in enumerate(self._parts):
            with part.decoding("Parquet"):
                schema = parquet.ParquetFile(part.for_arrow()).schema_arrow
            if not number:
                super().__init__(file, schema, [n for n in labels if n not in schema.names])
            elif differing := {*schema.names, *labels} ^ set(self._names):
                raise InputError(
                    f"{part.name} and {self._parts[0][0].name} differ in the columns "
                    f"{listing(sorted(differing), 20)}. A folder must hold one table."
                )

    def _stored(self, columns: list[int]) -> Iterator[list[ArrowArray]]:
        names = [self._names[column] for column in columns]
        for part, labels in self._parts:
            with part.decoding("Parquet"):
                # Buffering ahead would hold a whole row group, which may be the whole file.
                reader = parquet.ParquetFile(
                    part.for_arrow(), buffer_size=1 << 16, pre_buffer=False
                )
                present = set(reader.schema_arrow.names)
                stored = [name for name in names if name in present]
                size = batch_rows(len(names))
                for batch in reader.iter_batches(size, columns=stored, use_threads=False):
                    arrays = dict(zip(batch.schema.names, batch.columns))
                    first = np.zeros(len(batch), np.int8)
                    yield [
                        arrays[name] if name in arrays else repeated_text([labels[name]], first)
                        for name in names
                    ]
