"""Tell a 0 that means no answer, beside a scale from 1, from a lowest score that few earned.

Counts alone cannot. But those who earn a 0 answer the other items like those who give a 1, or
more so, while those who skip an item answer the others like anybody else.
"""

from collections.abc import Mapping

import numpy as np

from rasch_cli.core.numerics.patterns import even_draws
from rasch_cli.formats.responses.observed import Observed
from rasch_cli.model.arrays import Floats, Ints

# Under the first share of the answers, a 0 is suspect unless it clearly acts as the lowest score.
# Under the second, it is suspect if it clearly does not.
RARE, UNCOMMON = 0.05, 0.15
# Standard errors that make each clear. A few 0s in a small sample can show no more than the first.
LIKELY, CLEAR = 1.5, 2.5
MOST_ITEMS, MOST_PERSONS = 100, 1000


def _sample(tops: Mapping[Observed, int], zeros: int) -> Floats:
    """[persons, items] of codes, with NaN for blanks: evenly spaced persons, and more with a 0."""
    raws = [item.raw for item in tops]
    size = max(len(r.which) if r.persons is None else int(r.persons.max()) + 1 for r in raws)
    codes = [
        np.array([int(v) if v and v.isdecimal() and int(v) <= top else np.nan for v in item.keys])
        for item, top in tops.items()
    ]
    stride = -(-size // MOST_PERSONS)
    chosen = even_draws(size) * stride < 1
    for raw, own in zip(raws, codes) if zeros < stride * MOST_PERSONS else ():
        for level in np.flatnonzero(own == 0).tolist():
            cells: Ints = np.flatnonzero(raw.which == level)
            chosen[raw.persons_of(cells[:: 1 + len(cells) * len(raws) // MOST_PERSONS])] = True
    persons = np.flatnonzero(chosen)
    sample = np.full((len(persons), len(raws)), np.nan, np.float32)
    for column, raw, own in zip(sample.T, raws, codes):
        cells = persons if raw.persons is None else np.flatnonzero(chosen[raw.persons])
        column[np.searchsorted(persons, raw.persons_of(cells))] = own[raw.which[cells]]
    return sample


def _standing(codes: Floats) -> tuple[float, float, float] | None:
    """How those with a 0, and with a 1, stand on the other items; and the first figure's error.

    A person's standing for an item is their mean standard score on the others, leaving out 0s,
    weighted by how each goes with that item. Reversed items then count the right way round.
    """
    given = codes > 0

    def mean(values: Floats, where: np.ndarray) -> Floats:
        return np.where(where, values, 0).sum(axis=0) / np.maximum(where.sum(axis=0), 1)

    def standard(values: Floats, where: np.ndarray) -> Floats:
        centred = values - mean(values, where)
        return centred / np.maximum(np.sqrt(mean(centred**2, where)), 1e-6)

    scores = np.where(given, standard(codes, given), 0).astype(np.float32)
    products = scores.T @ scores
    np.fill_diagonal(products, 0)
    weight = given.astype(np.float32) @ abs(products)
    known = weight > 0
    standing = standard(scores @ products / np.where(known, weight, 1), given & known)
    zeros = (codes == 0) & known
    if not zeros.any():
        return None
    ones = np.average(mean(standing, (codes == 1) & known), weights=zeros.sum(axis=0))
    # A person's 0s are far from independent, so the error counts persons.
    each = zeros.sum(axis=1)
    error = np.sqrt((each**2).sum()) / each.sum()
    return float(standing[zeros].mean()), float(ones), float(error)


def zero_is_no_answer(counts: Mapping[Observed, Mapping[int, int]]) -> bool:
    """`counts` are those of the codes on each item's scale, within one dimension."""
    varied = [own for own in counts.values() if len(own) > 1]
    scales = {item: max(own) for item, own in counts.items() if sum(c > 0 for c in own) > 1}
    zeros, ones = (sum(own.get(code, 0) for own in varied) for code in (0, 1))
    share = zeros / max(sum(sum(own.values()) for own in varied), 1)
    # Beside right-or-wrong items, or negative codes, a 0 is a score.
    if len(scales) < max(2, 0.75 * len(varied)) or any(min(own) < 0 for own in varied):
        return False
    if not ones or not 0 < share < UNCOMMON:
        return False
    rare = share < RARE and 3 * zeros < ones
    fullest = sorted(scales, key=lambda item: -item.seen.total())[:MOST_ITEMS]
    found = _standing(_sample({item: scales[item] for item in fullest}, zeros))
    if found is None:
        return rare
    zero, one, error = found
    if rare:
        return zero > min(one / 2, -LIKELY * error)
    return one < -CLEAR * error and zero > one / 2 + CLEAR * error
