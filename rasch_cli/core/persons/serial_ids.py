"""Tell ids that name the same persons in two waves from ids that only number the rows.

Files that were sorted by score or school, and then numbered, pair like with like although nobody
returns. Such an id's later measure is as close to the earlier measure of the next id as to its own.
A person who does return also differs from the next id in the same direction in both waves.
"""

from collections.abc import Sequence

import numpy as np

from rasch_cli.model.arrays import Floats, Ints

# The order may explain the likeness of matched ids if their neighbours have this share of it.
NEIGHBOURS_SHARE = 0.5
# The steps from one id to the next must then correlate this much, and by so many standard errors.
LEAST_AGREEMENT, ERRORS = 0.1, 2.5
# The steps overlap, which widens the error of their correlation by this factor.
OVERLAP = 1.1
FEWEST_MATCHES = 10


def _correlation(a: Floats, b: Floats) -> float:
    a, b = a - a.mean(), b - b.mean()
    return float(a @ b / (np.sqrt((a @ a) * (b @ b)) or 1))


def _places(ids: Ints) -> Ints:
    """Ids that start again in each school are set in turn: all first uses, then all second ones."""
    order = np.argsort(ids, kind="stable")
    uses = np.empty(len(ids), np.int64)
    uses[order] = np.arange(len(ids)) - np.searchsorted(ids[order], ids[order])
    return (uses << 32) + ids


def _alike_by_order(a: Floats, b: Floats) -> bool:
    """`a` and `b` are the two measures of the matched ids, in the order of the ids."""
    known = np.isfinite(a + b)
    a, b = a[known], b[known]
    if len(a) < FEWEST_MATCHES:
        return False
    neighbours = (_correlation(a[1:], b[:-1]) + _correlation(a[:-1], b[1:])) / 2
    own, error = _correlation(a, b), 1 / np.sqrt(len(a))
    # Files that are sorted in opposite directions are unlike by their order.
    if neighbours * np.sign(own) < max(NEIGHBOURS_SHARE * abs(own), ERRORS * error):
        return False
    steps = np.diff(a), np.diff(b)
    # Rises and falls count apart, since two sorted files may well rise in the same places.
    agreement = min(_correlation(*(1.0 * (way * step > 0) for step in steps)) for way in (1, -1))
    return bool(agreement < max(LEAST_AGREEMENT, ERRORS * OVERLAP * error))


def series_of(ids: Sequence[Ints], measures: Sequence[Floats]) -> list[int]:
    """Number the waves so that ids are to be matched only between waves of one number.

    `ids` are numbered alike in all waves and in rising order, with −1 for none.
    """
    places = [_places(own[own >= 0]) for own in ids]
    measures = [values[own >= 0] for own, values in zip(ids, measures)]

    def clash(now: int, then: int) -> bool:
        _, a, b = np.intersect1d(places[now], places[then], True, return_indices=True)
        return _alike_by_order(measures[now][a], measures[then][b])

    series: list[int] = []
    for wave in range(len(ids)):
        closed = {series[earlier] for earlier in range(wave) if clash(wave, earlier)}
        series.append(next((k for k in reversed(series) if k not in closed), len(set(series))))
    return series


def kept_apart(ids: Sequence[Ints], series: Sequence[int]) -> list[Ints]:
    """The ids, with numbers of their own for each series of waves."""
    width = max(own.max() for own in ids) + 1
    return [np.where(own < 0, -1, own + k * width) for own, k in zip(ids, series)]
