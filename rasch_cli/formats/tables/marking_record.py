"""The columns in which a parameter table records how a test's raw answers are marked."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rasch_cli.formats.codebook.codes import format_missing, format_values, not_blank, parse_values
from rasch_cli.formats.codebook.entries import read_markings
from rasch_cli.formats.io.small_table import SmallTable
from rasch_cli.formats.io.writers import Table
from rasch_cli.formats.tables.schema import COUNT, TEXT, WORD
from rasch_cli.model.instrument import Marking, key

MARKING = {
    **dict.fromkeys(["key", "options", "omitted"], TEXT),
    "position": COUNT,
    **dict.fromkeys(["fit_omitted", "fit_not_reached"], WORD),
}


def marking_columns(markings: Sequence[Marking]) -> Table:
    """One marking for each row. Only the columns that have something to say."""
    columns: Table = {}
    if any(marking.key for marking in markings):
        columns["key"] = [format_values(marking.key) for marking in markings]
        columns["options"] = [format_values(marking.options) for marking in markings]
    if any(marking.omitted for marking in markings):
        columns["omitted"] = [not_blank(format_missing(marking.omitted)) for marking in markings]
        columns["position"] = [marking.position for marking in markings]
        columns["fit_omitted"] = [marking.omitted_as for marking in markings]
        columns["fit_not_reached"] = [marking.not_reached_as for marking in markings]
    return columns


def has_markings(table: SmallTable) -> bool:
    return table.has("key") or table.has("omitted")


def _rule(table: SmallTable, column: str, default: str) -> str:
    words = [key(text) for text in table.texts(column)]
    rule = next(filter(None, words), default)
    wrong = np.array([word not in ("", rule) or rule not in ("wrong", "skip") for word in words])
    table.refuse_rows(wrong, column, f"{column} must be wrong, or else skip, in all rows")
    return rule


def read_marking_record(table: SmallTable) -> list[Marking]:
    """Each row's. Without positions, as in a typed table, the rows are in the test's order."""
    if not has_markings(table):
        return [Marking()] * len(table)
    position = table.numbers("position")
    if np.isnan(position).all():
        position = np.arange(len(table)) + 1.0
    usable = (position >= 0) & (position < 1e9) & (position % 1 == 0)
    table.refuse_rows(~usable, "position", "position is blank, or not a whole number")
    omitted_as = _rule(table, "fit_omitted", Marking.omitted_as)
    not_reached_as = _rule(table, "fit_not_reached", Marking.not_reached_as)
    return [
        replace(
            marking,
            options=parse_values(options),
            position=int(place),
            omitted_as=omitted_as,
            not_reached_as=not_reached_as,
        )
        for marking, options, place in zip(read_markings(table), table.texts("options"), position)
    ]
