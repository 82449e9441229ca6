"""The tables of population statistics: `describe`, and its view `trend`."""

from collections.abc import Sequence
from typing import Any

from rasch_cli.formats.io.writers import Table
from rasch_cli.formats.tables.schema import COUNT, NUMBER, TEXT, Schema
from rasch_cli.model.instrument import key

DESCRIBE = Schema(
    "describe",
    "source dimension statistic estimate se",
    {
        **dict.fromkeys(["source", "dimension", "versus", "statistic"], TEXT),
        "n": COUNT,
        **dict.fromkeys(
            ["estimate", "se", "se_sampling", "se_imputation", "se_link", "df"], NUMBER
        ),
        "change": NUMBER,
        "change_se": NUMBER,
        "scale": TEXT,
    },
    own_after="dimension",
)
TREND = Schema(
    "trend",
    "source dimension mean se",
    {
        "source": TEXT,
        "dimension": TEXT,
        "n": COUNT,
        **dict.fromkeys(["mean", "se", "change", "change_se"], NUMBER),
        "scale": TEXT,
        "df": NUMBER,
    },
    own_after="dimension",
)


def statistics_table(schema: Schema, rows: Sequence[dict[str, Any]], by: Sequence[str]) -> Table:
    """Each row's `group` has a label for each column of `by`."""
    renamed = ["group"] if len(by) == 1 else [f"by_{name}" for name in by]
    names = [other if key(name) in schema.columns else name for name, other in zip(by, renamed)]
    groups = {name: [row["group"][k] for row in rows] for k, name in enumerate(names)}
    return schema.table({name: [row[name] for row in rows] for name in schema.columns}, groups)
