"""The table of items' changes between two calibrations."""

from typing import Any

from rasch_cli.formats.tables.schema import COUNT, NUMBER, TEXT, WORD, Schema

DRIFT = Schema(
    "drift",
    "dimension item change se status",
    {
        "dimension": TEXT,
        "item": TEXT,
        **dict.fromkeys(["change", "se", "p_holm", "shape_p"], NUMBER),
        "status": WORD,
        "shape_change": NUMBER,
        "df": COUNT,
    },
)


def changed_in_shape(row: dict[str, Any]) -> bool:
    """Whether a row's steps moved against each other by more than the item moved."""
    return bool(abs(row["shape_change"]) > abs(row["change"]))
