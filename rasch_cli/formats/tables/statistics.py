"""The tables of population statistics."""

from rasch_cli.formats.tables.schema import COUNT, NUMBER, TEXT, Schema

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
