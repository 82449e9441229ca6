"""Tables as a reader sees them: chosen columns, plain headings and rounded numbers."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from rasch_cli.formats.tables.results import KINDS
from rasch_cli.formats.tables.schema import COUNT

MOST_ROWS = 1000
_HEADINGS = {
    **{name: name for name in ("n", "r", "s")},
    "kendall": "Kendall’s τ",
    "kendall_before": "τ before",
    "item_rest": "Item–rest",
    "p_holm": "p (Holm)",
    "shape_p": "Shape p",
    "dif": "DIF",
    "sd": "SD",
    "loglik": "Log-likelihood",
    "reliability_no_extremes": "Without extremes",
    "chosen": "Kept",
    "source": "Wave",
    "raw": "Raw score",
    "theta": "Measure θ",
    **{"df": "df", "df_conditional": "df", "p": "p", "nonuniform_p_holm": "p (Holm)"},
    **{"chisq": "Classical χ²", "chisq_conditional": "Conditional χ²"},
    **{"item_fit_mean": "Items’ mean", "person_fit_mean": "Persons’ mean"},
    **dict.fromkeys(["item_fit_sd", "person_fit_sd", "person_sd"], "SD"),
    **{"item_mean": "Items’ mean", "person_mean": "Persons’ mean"},
    **{"reliability_model": "Model reliability", "separation": "Separation index", "alpha": "α"},
    **{"eigenvalue_expected": "By chance", "t_test_n": "t-tests", "t_test_share": "Significant"},
    **{"t_test_lower": "95% from", "t_test_upper": "to"},
    **dict.fromkeys(["uniform", "nonuniform"], "Size"),
}
_SHARES = {"share", "floor", "ceiling", "t_test_share", "t_test_lower", "t_test_upper"}
_COUNTS = {name for kind in KINDS.values() for name in kind.named(COUNT)} - {"step"}


def number(value: float, digits: int = 2, signed: bool = False) -> str:
    if math.isnan(value):
        return ""
    rounded = round(value, digits) + 0.0
    return f"{rounded:{'+' if signed and rounded else ''},.{digits}f}".replace("-", "−")


def p_value(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {number(p, 3)}"


def _is_error(column: str) -> bool:
    return column.rpartition("_")[2] == "se"


def _cell(column: str, value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else ""
    if isinstance(value, str):
        return value.replace("|", ", ").replace("_", " ") if column in ("flag", "order") else value
    if column in _SHARES:
        return "" if math.isnan(value) else f"{value:.1%}"
    if column in ("p", "p_holm", "shape_p", "nonuniform_p_holm"):
        return "<0.001" if value < 0.001 else number(value, 3)
    if column.startswith("kendall"):
        return number(value, 4)
    if column in ("r", "s") or _is_error(column):
        return number(value, 3)
    return number(
        value, 0 if column in _COUNTS else 2, signed=column in ("change", "dif", "points", "effect")
    )


@dataclass(frozen=True)
class Grid:
    """`rows` are (cells, whether the row stands out)."""

    caption: str
    note: str
    headings: list[str]
    numeric: list[bool]
    rows: list[tuple[list[str], bool]]


def grid(
    caption: str,
    note: str,
    rows: Sequence[dict[str, Any]],
    columns: Sequence[str],
    marked: Callable[[dict[str, Any]], object] = lambda row: False,
    headings: dict[str, str] | None = None,
) -> Grid:
    """Columns that are blank throughout are left out, and so is a mark that every row has."""
    if len(rows) > MOST_ROWS:
        note += f" The first {MOST_ROWS:,} of {len(rows):,} rows are shown."
        rows = rows[:MOST_ROWS]
    cells = {column: [_cell(column, row[column]) for row in rows] for column in columns}
    cells = {column: texts for column, texts in cells.items() if any(texts)}
    marks = [bool(marked(row)) for row in rows]
    marks = [False] * len(rows) if all(marks) else marks
    named = _HEADINGS | dict.fromkeys(filter(_is_error, cells), "SE") | (headings or {})
    return Grid(
        caption,
        note.strip(),
        [named.get(column, column.replace("_", " ").capitalize()) for column in cells],
        [not isinstance(rows[0][column], str | bool) for column in cells],
        list(zip(map(list, zip(*cells.values())), marks)),
    )
