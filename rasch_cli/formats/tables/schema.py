"""How a stored table declares its columns, once, for writing, reading and the report."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, is_dataclass
from enum import Enum, auto
from typing import Any

import numpy as np

from rasch_cli.formats.io.writers import Table, whole


class Holds(Enum):
    """A word is one of the program's own, and is read whatever its case."""

    TEXT = auto()
    WORD = auto()
    NUMBER = auto()
    COUNT = auto()
    FLAG = auto()


TEXT, WORD, NUMBER, COUNT, FLAG = Holds


@dataclass(frozen=True)
class Schema:
    """`marks` are the columns, between spaces, by which a table is known to be of this kind.

    `own_after` names the column that columns named after the user's data follow. A table with a
    row for each pair may have millions, so only its flagged rows are read back.
    """

    name: str
    marks: str
    columns: Mapping[str, Holds]
    own_after: str = ""
    flagged_only: bool = False

    def named(self, *kinds: Holds) -> list[str]:
        return [name for name, holds in self.columns.items() if holds in kinds]

    def table(self, columns: Mapping[str, Any], own: Table | None = None) -> Table:
        """The given columns in their declared order and type. Those not given are left out."""
        assert columns.keys() <= self.columns.keys(), columns.keys() - self.columns.keys()
        table: Table = {}
        for name, holds in self.columns.items():
            if name in columns:
                table[name] = _typed(columns[name], holds)
            if name == self.own_after:
                table |= own or {}
        return table

    def of_rows(self, rows: Iterable[Any], own: Table | None = None) -> Table:
        """From dataclasses or dicts, one for each row."""
        cells = [asdict(row) if is_dataclass(row) else row for row in rows]  # type: ignore[arg-type]
        names = cells[0] if cells else self.columns
        return self.table({name: [row[name] for row in cells] for name in names}, own)


def _typed(values: Any, holds: Holds) -> Any:
    if holds in (TEXT, WORD):
        return values.tolist() if isinstance(values, np.ndarray) else values
    array = np.asarray(values, bool if holds is FLAG else float)
    return whole(array) if holds is COUNT else array


def with_errors(*names: str) -> dict[str, Holds]:
    """Each of these numbers, followed by its `_se`."""
    return {column: NUMBER for name in names for column in (name, f"{name}_se")}
