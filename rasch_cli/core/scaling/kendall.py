"""The paper's criterion, Kendall's tau-b of shares against thresholds, and its direct maximum."""

import numpy as np

from rasch_cli.model.arrays import Floats, Ints

# Stretches to try for one dimension, as logs, nearest first so that ties keep the smaller change.
_SCAN = np.array(sorted(np.arange(-15, 16) / 15, key=abs))
_SPANS = (0.45, 0.06)
_CHUNK_CELLS = 2_000_000
# Past this many pairs, a dimension moves in steps so short that only near pairs can change order.
_MOST_PAIRS = 40_000
_MOST_ROUNDS = 10


def _ranks(values: Floats) -> Floats:
    """Ranks in which values that differ only by rounding noise are tied."""
    order = np.argsort(values)
    gaps = np.diff(values[order]) > 1e-10 * max(np.ptp(values), 1.0)
    ranks = np.empty(len(values), np.int16)
    ranks[order] = np.concatenate([[0], np.cumsum(gaps)])
    return ranks


def kendall(p: Floats, thresholds: Floats) -> float:
    """The absolute tau-b; NaN where either side is constant."""
    x, y = _ranks(p), _ranks(thresholds)
    rows = max(1, _CHUNK_CELLS // len(x))
    agreement = sum(
        int((np.sign(x[k : k + rows, None] - x) * np.sign(y[k : k + rows, None] - y)).sum())
        for k in range(0, len(x), rows)
    )
    untied = [len(x) ** 2 - int((np.bincount(ranks) ** 2).sum()) for ranks in (x, y)]
    return abs(agreement) / float(untied[0] * untied[1]) ** 0.5 if all(untied) else float("nan")


def _best_shifts(points: Floats, gains: Floats, limit: float) -> tuple[Floats, Floats]:
    """For each row of breakpoints, the best net gain from passing them, and the shift for it."""
    # The sign rides in the last bit, so that a plain sort, far quicker than argsort, carries it.
    bits = points.view(np.int64)
    bits &= ~1
    bits |= gains > 0
    points.sort(axis=1)
    running = np.cumsum((bits[:, :-1] & 1).astype(np.int8) * 2 - 1, axis=1, dtype=np.int32)
    middles = (points[:, 1:] + points[:, :-1]) / 2
    running[(np.diff(points, axis=1) <= 1e-8) | (np.abs(middles) > limit)] = np.iinfo(np.int32).min
    best = running.max(axis=1)
    nearest = np.where(running == best[:, None], np.abs(middles), np.inf).argmin(axis=1)
    return best, middles[np.arange(len(points)), nearest]


def _near_pairs(own: Floats, rest: Floats) -> tuple[Ints, Ints, float]:
    """The pairs that lie within some distance of each other, and that distance."""
    share = _MOST_PAIRS / (len(own) * len(rest))
    reach = np.inf if share >= 1 else 1.8 * share * rest.std()
    order = np.argsort(rest)
    first, last = np.searchsorted(rest[order], [own - reach, own + reach])
    i = np.repeat(np.arange(len(own)), last - first)
    return i, order[np.arange(len(i)) + (last - np.cumsum(last - first))[i]], reach


def _improve(
    own: Floats, own_ranks: Floats, rest: Floats, rest_ranks: Floats, span: float
) -> tuple[float, float] | None:
    """A stretch and shift of one dimension that orders it better against the rest, if any."""
    i, j, reach = _near_pairs(own, rest)
    untied = own_ranks[i] != rest_ranks[j]
    i, j = i[untied], j[untied]
    if len(i) < 2:
        return None
    # Raising a threshold past another gains a pair if fewer persons reached it, and loses if more.
    gains = np.where(own_ranks[i] < rest_ranks[j], 1, -1)
    centre = own.mean()
    spread, target = own[i] - centre, rest[j] - centre
    stretches = np.exp(min(span, np.log1p(reach / (2 * np.abs(spread).max() + 1e-12))) * _SCAN)
    best, shifts = _best_shifts(target - stretches[:, None] * spread, gains, reach / 2)
    k = int(best.argmax())
    if best[k] <= gains[spread > target].sum():
        return None
    return stretches[k], shifts[k] + centre * (1 - stretches[k])


def maximise(p: Floats, thresholds: Floats, parts: list[slice]) -> tuple[Floats, Floats]:
    """Stretch and shift each dimension in turn until none gains. Returns both per dimension."""
    ranks, moved = _ranks(p), thresholds.copy()
    r, s = np.ones(len(parts)), np.zeros(len(parts))
    for span in _SPANS:
        settled = 0
        for d in list(range(len(parts))) * _MOST_ROUNDS:
            own = parts[d]
            rest = np.delete(moved, own), np.delete(ranks, own)
            change = _improve(moved[own], ranks[own], *rest, span)
            settled = 1 if change else settled + 1
            if change:
                moved[own] = change[0] * moved[own] + change[1]
                r[d], s[d] = change[0] * r[d], change[0] * s[d] + change[1]
            if settled == len(parts):
                break
    return r, s
