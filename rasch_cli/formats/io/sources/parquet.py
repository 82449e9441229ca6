"""A Parquet file, or a folder of them with `name=value` subfolders as further columns."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
from pyarrow import parquet

from rasch_cli.errors import InputError, listing
from rasch_cli.formats.io.arrow import text_array
from rasch_cli.formats.io.cells import text_of
from rasch_cli.formats.io.sources.base import ArrowArray, InputFile, Source

BATCH_CELLS = 8_000_000


class ParquetSource(Source):
    def __init__(self, file: InputFile) -> None:
        self.file = file
        if file.is_folder and not file.members:
            raise InputError(f"the folder {file.name} holds no Parquet files.")
        members = file.members if file.is_folder else []
        self._parts = [(InputFile(str(p)), self._labels(p)) for p in members] or [(file, {})]
        names = []
        for part, labels in self._parts:
            with part.decoding("Parquet"):
                stored = parquet.ParquetFile(part.for_arrow()).schema_arrow.names
            names.append(stored + [name for name in labels if name not in stored])
            if differing := set(names[-1]) ^ set(names[0]):
                raise InputError(
                    f"{part.name} and {self._parts[0][0].name} differ in the columns "
                    f"{listing(sorted(differing), 20)}. A folder must hold one table."
                )
        self._names = names[0]
        # pandas stores an unnamed index under this name, as a CSV does under none.
        self.header = [name.strip().replace("__index_level_0__", "") for name in self._names]

    def _labels(self, path: Path) -> dict[str, str]:
        pairs = (folder.partition("=") for folder in path.relative_to(self.file.path).parts[:-1])
        return {
            unquote(name): unquote(value).replace("__HIVE_DEFAULT_PARTITION__", "")
            for name, equals, value in pairs
            if equals
        }

    def rows(self) -> Iterator[list[str]]:
        for arrays in self.batches(range(len(self.header)), ()):
            with self.file.decoding("Parquet"):
                columns = [array.to_pylist() for array in arrays]
            yield from ([text_of(value) for value in row] for row in zip(*columns))

    def batches(self, columns: Sequence[int], coded: Collection[int]) -> Iterator[list[ArrowArray]]:
        names = [self._names[column] for column in columns]
        size = min(max(BATCH_CELLS // len(names), 4096), 262_144)
        for part, labels in self._parts:
            with part.decoding("Parquet"):
                reader = parquet.ParquetFile(part.for_arrow(), buffer_size=1 << 16)
                schema = reader.schema_arrow
                stored = [name for name in names if name in schema.names]
                nested = [name for name in stored if pa.types.is_nested(schema.field(name).type)]
                if nested:
                    raise InputError(f"{part.name}: {listing(nested)} must hold plain values.")
                for batch in reader.iter_batches(size, columns=stored, use_threads=False):
                    arrays = dict(zip(batch.schema.names, batch.columns))
                    yield [
                        arrays[name] if name in arrays else text_array([labels[name]] * len(batch))
                        for name in names
                    ]
