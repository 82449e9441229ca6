"""The pieces of which a report is made, and what its topics share."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from matplotlib.figure import Figure

from rasch_cli.formats.tables.results import Result
from rasch_cli.reporting.names import short_names
from rasch_cli.reporting.tables import Grid, number

# With more items than this, a table of checks lists only the items that need attention.
LONG = 60


@dataclass(frozen=True)
class Finding:
    topic: str
    text: str
    details: Sequence[str] = ()


@dataclass(frozen=True)
class Drawing:
    caption: str
    note: str
    figure: Figure


# Text is a remark on what could not be shown.
Block: TypeAlias = Drawing | Grid | str


def topic(topic: str, label: str) -> str:
    return f"{topic} ({label})" if label else topic


def captioned(caption: str, label: str) -> str:
    return f"{caption}: {label}" if label else caption


def with_waves(table: Result) -> list[dict[str, Any]]:
    sources = table.levels("source")
    waves = dict(zip(sources, short_names(sources)))
    return [row | {"source": waves[row["source"]]} for row in table.rows]


def value_range(
    values: Sequence[tuple[float, str]], written: Callable[[float], str] = number
) -> str:
    (low, lowest), (high, highest) = min(values), max(values)
    if len(values) == 1:
        return f"is {written(low)}"
    return f"runs from {written(low)} ({lowest}) to {written(high)} ({highest})"


def known(rows: Iterable[dict[str, Any]], column: str) -> list[dict[str, Any]]:
    return [row for row in rows if not math.isnan(row[column])]


def largest_first(rows: Iterable[dict[str, Any]], column: str) -> list[dict[str, Any]]:
    return sorted(rows, key=lambda row: -abs(np.nan_to_num(row[column])))


def by_dimension(table: Result, column: str, written: Callable[[float], str] = number) -> str:
    """A column's `value_range` over the dimensions, or nothing if it is blank."""
    values = [(row[column], row["dimension"]) for row in known(table.rows, column)]
    return value_range(values, written) if values else ""


def attention(rows: list[dict[str, Any]], wanted: Callable[..., object]) -> tuple[list, str]:
    """The rows to list, and a sentence if some items are left out."""
    items = {row["item"] for row in rows}
    if len(items) <= LONG:
        return rows, ""
    kept = list(filter(wanted, rows))
    others = len(items - {row["item"] for row in kept})
    return kept, f" The other {others:,} items need no attention." * bool(others)
