"""Tell the program's own tables apart by their columns, and read the small ones back."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rasch_cli.errors import InputError, listing
from rasch_cli.formats.io.small_table import SmallTable, first_spellings, repeats
from rasch_cli.formats.io.sources import InputFile, Source, open_source
from rasch_cli.formats.tables.parameters import LARGEST
from rasch_cli.model.arrays import Floats
from rasch_cli.model.instrument import key


@dataclass(frozen=True)
class Kind:
    """Columns, between spaces: those that mark a table as this kind, and those that are read."""

    marks: str
    texts: str = ""
    numbers: str = ""
    flags: str = ""
    # These tables have a row for each pair, which may be none or millions.
    flagged_only: bool = False


KINDS = {
    "parameters": Kind("item step xi"),
    "scores": Kind("id dimension theta"),
    "constants": Kind(
        "method dimension r s", "method dimension", "r r_se s s_se kendall wins", "chosen"
    ),
    "evaluation": Kind(
        "scope kendall_before kendall",
        "source scope dimension",
        "thresholds kendall_before kendall",
    ),
    "check": Kind(
        "dimension item infit outfit flag",
        "dimension item flag",
        "n infit outfit fit_residual item_rest",
        "disordered",
    ),
    "reliability": Kind(
        "dimension reliability", "dimension", "persons extreme reliability reliability_no_extremes"
    ),
    "dependence": Kind(
        "item other_item correlation flag",
        "item other_item flag",
        "n correlation expected",
        flagged_only=True,
    ),
    "dif": Kind(
        "item group dif flag", "dimension item group flag", "n dif se p_holm", flagged_only=True
    ),
    "drift": Kind(
        "dimension item change se status",
        "dimension item status",
        "change se p_holm shape_change shape_p",
    ),
    "trend": Kind(
        "source dimension mean se", "source dimension scale", "n mean se change change_se"
    ),
    "latent": Kind("dimension mean variance", "dimension", "mean mean_se variance variance_se"),
    "coefficients": Kind("dimension term estimate", "dimension term", "estimate se"),
    "components": Kind(
        "item location spread",
        "dimension item",
        "location location_se spread spread_se skewness skewness_se kurtosis kurtosis_se",
    ),
    "conversion": Kind("dimension raw theta", "dimension", "raw theta se"),
    "summary": Kind(
        "dimension loglik iterations converged",
        "dimension",
        "persons items parameters loglik iterations",
        "converged",
    ),
}
_MARKS = {column for kind in KINDS.values() for column in kind.marks.split()}


@dataclass(frozen=True)
class Result:
    """A small table. Each row has all of its kind's columns, with NaN or "" for blanks.

    A trend's rows also have a `group`, from the column named `by`.
    """

    name: str
    rows: list[dict[str, Any]]
    by: str = ""

    def numbers(self, column: str) -> Floats:
        return np.array([row[column] for row in self.rows], float)

    def levels(self, column: str) -> list[str]:
        return list(dict.fromkeys(row[column] for row in self.rows))

    def where(self, column: str, value: object) -> list[dict[str, Any]]:
        return [row for row in self.rows if row[column] == value]

    def group_label(self, group: str) -> str:
        """A bare code says little, so it goes with its column's name."""
        if self.by and not any(character.isalpha() for character in group):
            return f"{self.by} {group or '(blank)'}"
        return group


def changed_in_shape(row: dict[str, Any]) -> bool:
    """Whether a drift row's steps moved against each other by more than the item moved."""
    return bool(abs(row["shape_change"]) > abs(row["change"]))


def scored_dimensions(source: Source) -> list[str]:
    """The dimensions of a wide score table."""
    stems = (name[: -len("_theta")] for name in source.header if key(name).endswith("_theta"))
    return [stem for stem in stems if source.find(f"{stem}_se") is not None]


def kind_of(file: InputFile) -> str:
    source = open_source(file, _MARKS)
    present = set(map(key, source.header))
    if scored_dimensions(source):
        return "scores"
    for name, kind in KINDS.items():
        if present.issuperset(kind.marks.split()):
            return name
    columns = listing((name[:40] for name in source.header), 12)
    raise InputError(
        f"{file.name} is not a table that can be shown: its columns are {columns}. The kinds are "
        f"{listing(KINDS)}, as rasch writes them."
    )


def _rows(columns: dict[str, list[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(columns, row)) for row in zip(*columns.values())]


def _flagged_rows(source: Source, kind: Kind) -> list[dict[str, Any]]:
    from rasch_cli.formats.io.columns import read_columns

    if not any(len(array) for (array,) in source.batches([source.require("flag")], ())):
        return []
    texts, numbers = kind.texts.split(), kind.numbers.split()
    places = {name: k for name in (*texts, *numbers) if (k := source.find(name)) is not None}
    read = read_columns(source, {}, list(places.values()))
    flagged = np.flatnonzero(read[places["flag"]].groups()[1] >= 0)
    columns: dict[str, list[Any]] = {
        name: ["" if name in texts else np.nan] * len(flagged) for name in (*texts, *numbers)
    }
    for name, place in places.items():
        column = read[place].take(flagged)
        columns[name] = column.text.to_pylist() if name in texts else column.numbers().tolist()
    return _rows(columns)


def read_result(file: InputFile, name: str) -> Result:
    kind, marks = KINDS[name], KINDS[name].marks.split()
    if kind.flagged_only:
        return Result(file.name, _flagged_rows(open_source(file, marks), kind))
    table = SmallTable(file, marks, f"a {name} table")
    columns: dict[str, list[Any]] = {c: first_spellings(table.names(c)) for c in kind.texts.split()}
    for column in {"flag", "status", "method"} & columns.keys():
        columns[column] = [key(word) for word in table.texts(column)]
    numeric = kind.numbers.split()
    if name == "latent":
        numeric += [f"cor_{dimension}" for dimension in columns["dimension"]]
    for column in numeric:
        values = table.numbers(column)
        table.refuse_rows(abs(values) > LARGEST**2, column, f"{column} is out of range")
        columns[column] = values.tolist()
    columns |= {column: table.flags(column).tolist() for column in kind.flags.split()}
    by = ""
    if name == "trend":
        before = table.source.header[: table.source.require("mean")]
        by = next((column for column in before if column and key(column) not in columns), "")
        columns["group"] = first_spellings(table.names(by)) if by else [""] * len(table)
        _check_trend(table, columns)
    return Result(file.name, _rows(columns), by)


def _check_trend(table: SmallTable, columns: dict[str, list[Any]]) -> None:
    again = repeats(zip(columns["source"], columns["dimension"], columns["group"]))
    table.refuse_rows(again, "source", "a mean is given twice", "Keep one row for each.")
    first: dict[str, str] = {}
    pairs = zip(columns["dimension"], columns["scale"])
    mixed = np.array([first.setdefault(name, scale) != scale for name, scale in pairs])
    table.refuse_rows(mixed, "scale", "means are on different scales", "Link the waves first.")
