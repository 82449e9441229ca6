"""Draft a codebook from responses, so that whatever is only suspected stops a fit until settled."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from rasch_cli.core.diagnostics.keying import opposed_items
from rasch_cli.core.estimation.fits import SPARSE_COUNT
from rasch_cli.errors import InputError, Notes, listing
from rasch_cli.formats import limits
from rasch_cli.formats.codebook.codes import format_codes, format_missing
from rasch_cli.formats.codebook.entries import SUGGESTED, Entry
from rasch_cli.formats.codebook.item_names import FAMILY, guess_dimensions
from rasch_cli.formats.io.cells import number
from rasch_cli.formats.io.writers import Table, whole
from rasch_cli.formats.responses.observed import Observed
from rasch_cli.formats.responses.raw import RawFile
from rasch_cli.formats.responses.suspects import RARE_SHARE, cut_off, rare_lowest
from rasch_cli.model.instrument import DEFAULT_DIMENSION, code_range
from rasch_cli.model.scores import from_columns

# A column with more labels, or more values off its scale, holds something other than responses.
MOST_LABELS = 12
MOST_SUSPECTS = 6
USUAL_MISSING = {7, 8, 9}


@dataclass(eq=False)
class _Row:
    """One column. Its scale is `codes`, or `labels` of unknown order; the rest is suspect."""

    cells: Observed
    codes: list[int] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    dimension: str = ""
    low: float = np.nan
    high: float = np.nan
    opposed: bool = False
    remarks: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.cells.entry.name

    @property
    def scale(self) -> frozenset[str]:
        codes = range(self.codes[0], self.codes[-1] + 1) if self.codes else ()
        return frozenset([*map(str, codes), *self.labels])

    @property
    def suspects(self) -> list[str]:
        scale = self.scale
        return [value for value in _in_order(self.cells) if value not in scale]

    @property
    def plausible(self) -> bool:
        if self.codes and self.codes[-1] - self.codes[0] >= limits.CODES_PER_ITEM:
            return False
        return len(self.labels) <= MOST_LABELS and len(self.suspects) <= MOST_SUSPECTS


def _in_order(cells: Observed) -> list[str]:
    return sorted(cells.seen, key=lambda value: (number(value) is None, number(value) or 0, value))


def _without_usual_missing(counts: dict[int, int]) -> list[int]:
    """The codes, less a well used 8 or 9 beyond a gap, which a longer scale nearby would hide."""
    codes = list(counts)
    gaps = [k for k in range(2, len(codes)) if codes[k] - codes[k - 1] > 1]
    beyond = codes[gaps[-1] :] if gaps else []
    usual = set(beyond) <= USUAL_MISSING and sum(counts[code] for code in beyond) >= SPARSE_COUNT
    return codes[: gaps[-1]] if usual else codes


def _rows(columns: Sequence[Observed]) -> list[_Row]:
    """Find each column's scale, judging its values by those of the others."""
    rows = []
    for cells, apart in zip(columns, cut_off(columns)):
        labels = [value for value in _in_order(cells) if number(value) is None]
        counts = {code: n for code, n in cells.whole_numbers().items() if code not in apart}
        codes = _without_usual_missing(counts)
        worded = len(labels) > len(codes)
        rows.append(_Row(cells, labels=labels) if worded else _Row(cells, codes))
    return rows


def _usual(rows: Sequence[_Row]) -> list[_Row]:
    """The rows that have the commonest scale."""
    scales = Counter(row.scale for row in rows if len(row.scale) > 1)
    return [row for row in rows if row.scale == scales.most_common(1)[0][0]] if scales else []


def _families(columns: Sequence[Observed]) -> list[_Row]:
    """The columns whose names make a dimension and whose values could be responses."""
    dimensions = guess_dimensions([cells.entry.name for cells in columns])
    found = []
    for dimension in dict.fromkeys(dimensions.values()):
        members = [cells for cells in columns if dimensions.get(cells.entry.name) == dimension]
        rows = _rows(members)
        # An age among Q1 to Q30 would otherwise fill the gap between the codes and a 9.
        if usual := _usual(rows):
            longest = 2 * len(usual[0].scale) + MOST_SUSPECTS
            rows = _rows([row.cells for row in rows if len(row.cells.seen) <= longest])
        rows = [row for row in rows if row.plausible]
        if sum(len(row.scale) > 1 for row in rows) > 1:
            for row in rows:
                row.dimension = dimension
            found += rows
    return found


def _strays(columns: Sequence[Observed], items: Sequence[_Row]) -> list[_Row]:
    """Of the columns that no name places, those that look like items all the same."""
    rows = [row for cells in columns for row in _rows([cells])]
    rows = [row for row in rows if row.plausible and len(row.scale) > 1]
    if items:
        sizes = Counter(row.scale for row in rows)
        known = {row.scale for row in items}
        rows = [row for row in rows if row.scale in known or sizes[row.scale] >= FAMILY]
    elif len(usual := _usual(rows)) > 1:
        for row in usual:
            row.dimension = DEFAULT_DIMENSION
        rows = [row for row in rows if len(row.scale) <= MOST_LABELS or row.dimension]
    else:
        return []
    for row in rows:
        if not row.dimension:
            row.remarks.append("may not be an item: give it a dimension, or delete this row")
    return rows


def _settle_ranges(rows: Sequence[_Row]) -> None:
    """Fill in min and max within one dimension, except where the data leave them in doubt."""
    rare = {cells: int(values[0]) for cells, values in rare_lowest([row.cells for row in rows])}
    for row in rows:
        row.codes = [code for code in row.codes if code != rare.get(row.cells)]
    rows = [row for row in rows if len(row.codes) > 1]
    usual = _usual(rows)
    if not usual:
        return
    low, high = usual[0].codes[0], usual[0].codes[-1]
    # Tests mix right-or-wrong items with longer ones; questionnaires keep to one scale.
    one_scale = 2 * len(usual) > len(rows) and high - low > 1
    for row in rows:
        counts = row.cells.whole_numbers()
        inside = [code for code in row.codes if low <= code <= high]
        beyond = sum(counts[code] for code in row.codes if code not in inside)
        if one_scale and len(inside) > 1 and beyond < RARE_SHARE * sum(counts.values()):
            row.codes = inside
        first, last = row.codes[0], row.codes[-1]
        row.low = first if first <= low else np.nan
        row.high = last if last >= high or not one_scale else np.nan
        if first != low or (one_scale and last != high):
            row.remarks.append(f"most items here run from {low} to {high}: check min and max")
        if first < 0:
            row.remarks.append("negative codes are taken as scores: check min")
        if unused := [code for code in range(first, last) if code not in row.codes]:
            row.remarks.append(f"nobody chose {listing(unused, 6)}: merge under codes, as in 1+2|3")


def _find_reversed(rows: Sequence[_Row], n_persons: int) -> None:
    rows = [row for row in rows if len(row.codes) > 1]
    if len(rows) < 2:
        return
    columns = (
        (row.cells.raw.persons, row.cells.scores(code_range(row.codes[0], row.codes[-1])))
        for row in rows
    )
    answered = sum(row.cells.seen.total() for row in rows)
    opposed = opposed_items(from_columns(columns, n_persons, len(rows), answered))
    for row, flag in zip(rows, opposed.tolist()):
        row.opposed = flag


def _note(row: _Row, accept: bool) -> str:
    spelt, remarks = row.cells.spelling, []
    if row.opposed:
        action = "" if accept else f": change {SUGGESTED} to yes or no"
        remarks.append(f"seems reversed{action}")
    if row.suspects:
        action = "" if accept else ": put it under missing, or widen the range"
        remarks.append(f"code {listing(map(spelt, row.suspects))} may mean no answer{action}")
    if row.labels:
        labels = format_codes(tuple((spelt(label),) for label in row.labels))
        remarks.append(f"put these in order under codes, or under missing: {labels}")
    if len(row.scale) < 2:
        remarks.append("does not vary, so a fit leaves it out")
    return "; ".join([*remarks, *row.remarks])


def _table(rows: Sequence[_Row], accept: bool) -> Table:
    def missing(row: _Row) -> str:
        suspects = map(row.cells.spelling, row.suspects if accept else ())
        return format_missing((*row.cells.entry.missing, *suspects))

    def counts(cells: Observed) -> str:
        return ", ".join(f"{cells.spelling(v)} ({cells.seen[v]})" for v in _in_order(cells))

    return {
        "item": [row.name for row in rows],
        "dimension": [row.dimension for row in rows],
        "min": whole(np.array([row.low for row in rows], float)),
        "max": whole(np.array([row.high for row in rows], float)),
        "reverse": [("yes" if accept else SUGGESTED) if row.opposed else "no" for row in rows],
        "missing": [missing(row) for row in rows],
        "codes": [""] * len(rows),
        "note": [_note(row, accept) for row in rows],
        "n": np.array([row.cells.seen.total() for row in rows]),
        "counts": [counts(row.cells) for row in rows],
    }


def _report(rows: Sequence[_Row], others: Sequence[str], accept: bool, notes: Notes) -> None:
    sizes = Counter(row.dimension for row in rows if row.dimension)
    dimensions = listing(f"{name} ({size} items)" for name, size in sizes.items())
    notes.say(f"dimensions, guessed from the names: {dimensions}")
    suspects = {v: row.cells.spelling(v) for row in rows for v in row.suspects}
    findings = {
        "these columns do not look like items, and are left out; add a row for any that is": others,
        "these columns may not be items; give each a dimension, or delete its row": [
            row.name for row in rows if not row.dimension
        ],
        "these items seem reversed against the majority of their dimension"
        + (", and are marked so" if accept else f"; change each {SUGGESTED} to yes or no"): [
            row.name for row in rows if row.opposed
        ],
        "these values may mean no answer"
        + (", and are marked so" if accept else "; if they do, run again with --missing"): list(
            suspects.values()
        ),
        "these items hold labels; put them in order under codes": [
            row.name for row in rows if row.labels
        ],
        "these items have a note on their range": [
            row.name for row in rows if row.remarks and row.dimension
        ],
    }
    for finding, names in findings.items():
        if names:
            notes.warn(f"{finding}: {listing(names)}")


def draft_codebook(raw: RawFile, missing: Sequence[str], accept: bool, notes: Notes) -> Table:
    """`accept` writes suspected missing codes and reversals as settled."""
    columns = [Observed(Entry(i.name, missing=tuple(missing)), i) for i in raw.items.values()]
    items = _families(columns)
    placed = {row.cells for row in items}
    items += _strays([cells for cells in columns if cells not in placed], items)
    if not items:
        raise InputError(
            f"{raw.source.file.name}: no columns share a name's stem or a scale, so none look like "
            f"items: {listing((cells.entry.name for cells in columns), 20)}. Type a codebook with "
            "the columns item and dimension."
        )
    for dimension in dict.fromkeys(row.dimension for row in items):
        own = [row for row in items if row.dimension == dimension]
        if dimension:
            _settle_ranges(own)
            _find_reversed(own, raw.n_persons)
        else:
            for row in own:
                _settle_ranges([row])
    row_of = {row.cells: row for row in items}
    rows = [row_of[cells] for cells in columns if cells in row_of]
    _report(rows, [cells.entry.name for cells in columns if cells not in row_of], accept, notes)
    return _table(rows, accept)
