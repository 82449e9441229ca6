"""Read a codebook: which columns are items, and what their values mean."""

import re
from dataclasses import dataclass

import numpy as np

from rasch_cli.errors import InputError
from rasch_cli.formats import limits
from rasch_cli.formats.codebook.codes import parse_codes, parse_missing
from rasch_cli.formats.io.cells import code_key
from rasch_cli.formats.io.small_table import SmallTable, first_spellings, repeats
from rasch_cli.formats.io.sources import InputFile
from rasch_cli.model.instrument import DEFAULT_DIMENSION, Codes, code_range, key

COLUMNS = ("item", "dimension", "min", "max", "reverse", "missing", "codes")
# How a draft marks an item that seems reversed.
SUGGESTED = "yes?"
# Names that people give these columns, which would otherwise be ignored without a word.
_NEAR_MISSES = {
    "dimension": ("dimensions", "dim", "domain", "scale", "subscale", "factor", "trait"),
    "reverse": ("reversed", "rev", "reverse_coded", "reverse_scored", "reverse_keyed", "keying"),
    "codes": ("code",),
    "missing": ("missings", "missing_codes", "missing_code", "missing_values", "missing_value"),
    "min": ("minimum",),
    "max": ("maximum",),
}


@dataclass(frozen=True)
class Entry:
    """One item as declared. `codes` run upward before `reverse`; None leaves them to the data."""

    name: str
    dimension: str = DEFAULT_DIMENSION
    codes: Codes | None = None
    reverse: bool = False
    missing: tuple[str, ...] = ()
    low: int | None = None
    high: int | None = None


def check_size(name: str, items: int, dimensions: int = 1, steps: int = 0) -> None:
    sizes = {"items": (items, limits.ITEMS), "steps": (steps, limits.STEPS)}
    for what, (count, limit) in (sizes | {"dimensions": (dimensions, limits.DIMENSIONS)}).items():
        if count > limit:
            raise InputError(f"{name} has {count:,} {what}, past the limit of {limit:,}.")


def read_codes(table: SmallTable) -> list[Codes | None]:
    texts = table.texts("codes")
    parsed: dict[str, Codes | None] = {"": None}
    reasons: dict[str, str] = {}
    for text in set(texts) - {""}:
        try:
            parsed[text] = parse_codes(text)
        except InputError as error:
            reasons[text] = str(error)
    rows = enumerate(zip(table.names("item"), texts))
    problems = ((k, f"item {name}, {reasons[text]}") for k, (name, text) in rows if text in reasons)
    table.refuse("codes cannot be read", problems, r"Write them as in 1|2|3, 1+2|3 or Few|5\+.")
    return [parsed[text] for text in texts]


def read_missing(table: SmallTable) -> list[tuple[str, ...]]:
    texts = table.texts("missing")
    table.refuse_rows(
        np.array([re.fullmatch(r"-?\d+,0+", text) is not None for text in texts]),
        "missing",
        "missing may be one number with a decimal comma, or two",
        "Write 9 for one, or 9|0 for two.",
    )
    parsed = {text: parse_missing(text) for text in set(texts)}
    return [parsed[text] for text in texts]


def read_dimensions(table: SmallTable) -> list[str]:
    if not any(table.names("dimension")):
        return [DEFAULT_DIMENSION] * len(table)
    return first_spellings(table.require_filled("dimension"))


def read_codebook(file: InputFile) -> list[Entry]:
    table = SmallTable(file, ["item"], "a codebook", COLUMNS)
    table.refuse_near_misses(_NEAR_MISSES)
    names, dimensions = table.require_filled("item"), read_dimensions(table)
    check_size(file.name, len(names), len(set(dimensions)))
    table.refuse_rows(repeats(map(key, names)), "dimension", "an item is listed twice")
    low, high = table.numbers("min"), table.numbers("max")
    for column, ends in (("min", low), ("max", high)):
        table.refuse_rows((ends % 1 > 0) | (abs(ends) > 1e9), column, f"{column} is not a code")
    table.refuse_rows(high <= low, "max", "max is not above min")
    heading = f"min to max is past the limit of {limits.CODES_PER_ITEM} codes"
    table.refuse_rows(high - low >= limits.CODES_PER_ITEM, "max", heading)
    table.refuse_rows(
        np.array([key(text) == SUGGESTED for text in table.names("reverse")]),
        "reverse",
        "a suspected reversal is not settled",
        f"Read the item's wording, and change {SUGGESTED} to yes or no.",
    )
    codes, reverse = read_codes(table), table.flags("reverse").tolist()
    missing = read_missing(table)
    entries = []
    for k, name in enumerate(names):
        bottom, top = (None if np.isnan(ends[k]) else int(ends[k]) for ends in (low, high))
        declared = codes[k] or (None if bottom is None or top is None else code_range(bottom, top))
        entries.append(Entry(name, dimensions[k], declared, reverse[k], missing[k], bottom, top))
    _check_codes(table, entries)
    return entries


def _check_codes(table: SmallTable, entries: list[Entry]) -> None:
    keys = [[code_key(code) for group in e.codes or () for code in group] for e in entries]
    table.refuse_rows(
        np.array([bool({*own} & {*map(code_key, e.missing)}) for own, e in zip(keys, entries)]),
        "missing",
        "a value is both a code and missing",
        "Take it out of missing, or out of the item's codes or its range from min to max.",
    )

    def falls(own: list[str]) -> bool:
        return (
            bool(own) and all(k.lstrip("-").isdecimal() for k in own) and int(own[0]) > int(own[-1])
        )

    table.refuse_rows(
        np.array([entry.reverse and falls(own) for entry, own in zip(entries, keys)]),
        "codes",
        "an item is reversed twice, by falling codes and by reverse",
        "Keep one of the two.",
    )
