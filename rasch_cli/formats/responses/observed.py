"""The values seen in each item's column, and errors that quote them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from rasch_cli.errors import listing, refuse
from rasch_cli.formats.codebook.codes import format_codes
from rasch_cli.formats.codebook.entries import Entry
from rasch_cli.formats.io.cells import code_key, is_blank, number
from rasch_cli.formats.io.sources import Source
from rasch_cli.formats.responses.raw import RawItem
from rasch_cli.model.arrays import Ints
from rasch_cli.model.instrument import Codes
from rasch_cli.model.scores import MISSING


class Observed:
    """One item's entry and cells. `seen` counts its non-missing values by `code_key`."""

    def __init__(self, entry: Entry, raw: RawItem, times: Ints | None = None) -> None:
        self.entry, self.raw = entry, raw
        declared = {code_key(code) for group in entry.codes or () for code in group}
        missing = set(map(code_key, entry.missing))
        self.keys: list[str | None] = [
            None if value in missing or (is_blank(text) and value not in declared) else value
            for text, value in zip(raw.levels, map(code_key, raw.levels))
        ]
        self.seen: Counter[str] = Counter()
        for value, count in zip(self.keys, raw.counts(times).tolist()):
            if value is not None and count:
                self.seen[value] += count

    def spelling(self, value: str) -> str:
        """One of `seen` as the file first writes it."""
        return self.raw.levels[self.keys.index(value)]

    def whole_numbers(self) -> dict[int, int]:
        """The counts of the values that are whole numbers, in rising order."""
        parsed = ((number(value), count) for value, count in self.seen.items())
        return dict(sorted((int(v), count) for v, count in parsed if v is not None and v % 1 == 0))

    def counts(self, codes: Codes) -> list[int]:
        return [sum(self.seen[code_key(code)] for code in group) for group in codes]

    def outside(self, codes: Codes) -> list[str]:
        known = {code_key(code) for group in codes for code in group}
        return [value for value in self.seen if value not in known]

    def scores(self, codes: Codes) -> Ints:
        score = {code_key(code): k for k, group in enumerate(codes) for code in group}
        lookup = [MISSING if value is None else score.get(value, MISSING) for value in self.keys]
        return np.array(lookup, np.int8).take(self.raw.which)


def refuse_values(
    source: Source, heading: str, suspects: Iterable[tuple[Observed, Sequence[str]]], remedy: str
) -> None:
    """One error naming each item's offending values, their counts and the first one's line."""
    found = [(item, values) for item, values in suspects if values]
    if not found:
        return
    rows = [item.raw.first_row(item.keys.index(values[0])) for item, values in found]
    problems = []
    for (item, values), place in zip(found, source.places(rows)):
        shown = (f"{item.spelling(v)[:40]} (×{item.seen[v]})" for v in values)
        declared = f", codes {format_codes(item.entry.codes)}" if item.entry.codes else ""
        problems.append(f"{place}, item {item.entry.name}{declared}, has {listing(shown, 6)}")
    refuse(f"{source.file.name}: {heading}", problems, remedy)


def refuse_missing_scores(
    source: Source, observed: Sequence[Observed], missing: Sequence[str]
) -> None:
    """Refuse a value that is missing by the option and a score by the codebook."""
    keys = list(dict.fromkeys(map(code_key, missing)))
    refuse_values(
        source,
        "a value given to --missing is declared as a score",
        ((item, [value for value in keys if value in item.seen]) for item in observed),
        "If it means no answer here, take it out of the item's codes or range. If it does so only "
        "in other items, put it in their missing column in place of --missing.",
    )


def with_missing(entry: Entry, missing: Sequence[str]) -> Entry:
    """Add the file's missing codes, except those that the item declares as scores."""
    declared = {code_key(code) for group in entry.codes or () for code in group}
    added = (value for value in missing if code_key(value) not in declared)
    return replace(entry, missing=tuple(dict.fromkeys([*entry.missing, *added])))
