"""Refuse a wave whose codes mean something else than they did: reversed, or on a shorter range.

Either would pass for growth or decline. The tests need only each category's count, so they serve
stored tables and fresh responses alike.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rasch_cli.core.diagnostics.keying import opposed_items
from rasch_cli.core.thresholds import thurstone
from rasch_cli.errors import listing, refuse
from rasch_cli.model.arrays import Bools, Floats
from rasch_cli.model.calibration import Calibration
from rasch_cli.model.instrument import Instrument, Item, key
from rasch_cli.model.responses import Responses

# A wave is reversed if its mirror image leaves under this share of the misfit, and removes this
# many variances of it.
MIRROR_SHARE, MIRROR_CHISQ = 1 / 3, 30.0
# Between waves an item moves by about this many logits, which alone can reverse the order of a few.
WOBBLE, FEW_ITEMS = 0.1, 4
# An unused end category is no accident if at least this many answers were expected in it.
LEAST_EXPECTED = 15.0
# Standard errors by which an item must oppose its dimension to count as reversed.
OPPOSED_ERRORS = 4.5


@dataclass(frozen=True)
class Profile:
    """What a wave shows of its coding. NaN stands for what is not known.

    `thresholds` need only rise with difficulty in some unit, while `steps` are in logits. `counts`
    are per category, and `opposed` marks the items that run against their dimension.
    """

    instrument: Instrument
    thresholds: Floats
    steps: Floats
    counts: Floats
    opposed: Bools

    @staticmethod
    def of_table(calibration: Calibration) -> "Profile":
        layout, xi = calibration.instrument.layout, calibration.logits
        at_or_above = np.ones(layout.n_categories)
        at_or_above[layout.score > 0] = calibration.p
        above = np.where(
            layout.score < layout.m[layout.item_of_category], np.roll(at_or_above, -1), 0
        )
        counts = (at_or_above - above) * calibration.n[layout.item_of_category]
        if np.isfinite(calibration.n_at_step).all():
            counts[layout.score > 0], counts[layout.score == 0] = calibration.n_at_step, 0
            counts[layout.score == 0] = calibration.n - layout.item_sums(counts)
        opposed = np.array(["negative" in calibration.status[k] for k in layout.step_start[:-1]])
        return Profile(calibration.instrument, thurstone(layout, xi), xi, counts, opposed)

    @staticmethod
    def of_responses(responses: Responses) -> "Profile":
        layout, counts = responses.instrument.layout, responses.counts
        above, answers = layout.at_or_above(counts), layout.item_sums(counts)[layout.item_of_step]
        thresholds = np.log((answers - above + 0.5) / (above + 0.5))
        if responses.delivery.selective:  # Shares then say more about the persons than the items.
            thresholds[:] = np.nan
        upper = np.flatnonzero(layout.score > 0)
        # Ratios of counts understate how far apart steps are, so a logit is added between each.
        steps = np.log((counts[upper - 1] + 0.5) / (counts[upper] + 0.5)) + layout.step_number
        unseen = (counts[upper - 1] == 0) | (counts[upper] == 0)
        thresholds[answers == 0], steps[unseen] = np.nan, np.nan
        return Profile(responses.instrument, thresholds, steps, counts, opposed(responses))


def opposed(responses: Responses) -> Bools:
    """The items that clearly run against the rest of their dimension. Routing hides that."""
    marks, routed = np.zeros(responses.scores.n_items, bool), dict(responses.delivery.routed)
    for part in responses.instrument.parts:
        if part.name not in routed and part.layout.n_items > 1:
            marks[part.items] = opposed_items(responses.scores.items(part.items), OPPOSED_ERRORS)
    return marks


def _common(now: Profile, then: Profile) -> Iterator[tuple[int, int]]:
    for i, item in enumerate(now.instrument.items):
        j = then.instrument.index.get(key(item.name))
        if j is not None and key(then.instrument.items[j].dimension) == key(item.dimension):
            yield i, j


def _misfit(values: Floats, predictor: Floats, weights: Floats) -> float:
    """The weighted squares that a line of positive slope leaves."""
    x, y = (v - np.average(v, weights=weights) for v in (predictor, values))
    slope = np.clip((weights * x) @ y / ((weights * x) @ x + 1e-12), 0.25, 4)
    return float(weights @ (y - slope * x) ** 2)


def _mirrored(now: Profile, then: Profile, pairs: list[tuple[int, int]]) -> bool:
    new, old = now.instrument.layout, then.instrument.layout
    rows = []
    for i, j in pairs:
        if new.m[i] == old.m[j]:
            counts, before = now.counts[new.categories(i)], then.thresholds[old.steps(j)]
            below = np.cumsum(counts)[:-1]
            precision = below * (counts.sum() - below) / max(counts.sum(), 1) / np.sqrt(new.m[i])
            precision /= 1 + precision * new.m[i] * WOBBLE**2 * (len(pairs) <= FEW_ITEMS)
            rows.append([now.thresholds[new.steps(i)], before, -before[::-1], precision])
    if len(rows) < 3:
        return False
    table = np.hstack(rows)
    values, direct, mirror, precision = table[:, np.isfinite(table).all(axis=0)]
    if not precision.sum():
        return False
    as_coded, turned = _misfit(values, direct, precision), _misfit(values, mirror, precision)
    return turned < MIRROR_SHARE * as_coded and as_coded - turned > MIRROR_CHISQ


def _expected_at_ends(item: Item, counts: Floats, other: Item, steps: Floats) -> float:
    """At least how many answers the other's `steps` expect in end categories that nobody used.

    Whatever the persons, n₂/n₁ ≥ (n₁/n₀) exp(ξ₁ − ξ₂) for any three categories in a row.
    """
    place = {key(code): k for k, group in enumerate(other.observed_codes) for code in group}
    found = np.zeros(len(other.codes))
    for group, count in zip(item.observed_codes, counts):
        places = {place.get(key(code)) for code in group}
        if count > 0 and (len(places) != 1 or None in places):
            return 0.0
        found[[k for k in places if k is not None]] += np.nan_to_num(count)
    used, expected = np.flatnonzero(found > 0), 0.0
    for own, gaps in ((found, np.diff(steps)), (found[::-1], np.diff(steps)[::-1])):
        last = np.flatnonzero(own > 0).max(initial=0)
        if len(used) > 1 and 0 < last < len(own) - 1:
            near, far = (
                max(own[last] - 2 * own[last] ** 0.5, 0),
                own[last - 1] + 2 * own[last - 1] ** 0.5,
            )
            expected += np.nan_to_num(near**2 / (far + 1) * np.exp(-gaps[last - 1]))
    return expected


def _shortened(now: Profile, then: Profile, pairs: list[tuple[int, int]]) -> list[str]:
    expected = {
        item.name: _expected_at_ends(
            item,
            now.counts[now.instrument.layout.categories(i)],
            then.instrument.items[j],
            then.steps[then.instrument.layout.steps(j)],
        )
        for i, j in pairs
        for item in [now.instrument.items[i]]
    }
    # A whole dimension can show what each of its items is too small to.
    together = sum(expected.values()) > 2 * LEAST_EXPECTED and all(expected.values())
    return [name for name, count in expected.items() if count > LEAST_EXPECTED or together]


def refuse_recoded(now: Profile, then: Profile, names: tuple[str, str], both_ways: bool) -> None:
    """`names` are what messages call the two.

    With `both_ways`, an item that has stopped running against its dimension counts as well.
    """
    reversed_, turned, short = [], [], []
    common = list(_common(now, then))
    for d, dimension in enumerate(now.instrument.dimensions):
        pairs = [(i, j) for i, j in common if now.instrument.dimension_of_item[i] == d]
        differing = (i for i, j in pairs if now.opposed[i] != then.opposed[j])
        turned += [now.instrument.names[i] for i in differing if both_ways or now.opposed[i]]
        reversed_ += [dimension] * _mirrored(now, then, pairs)
        for name, items in (
            (names[0], _shortened(now, then, pairs)),
            (names[1], _shortened(then, now, [(j, i) for i, j in pairs])),
        ):
            short += [f"{name} in {listing(items, 12)}"] * bool(items)
    remedy = "Recode the wave, or give it a codebook of its own, so that the codes mean the same."
    refuse(
        f"{names[0]} looks reversed against {names[1]}, with its easy items hard", reversed_, remedy
    )
    refuse(
        f"items look reversed between {names[0]} and {names[1]}, as they run against their "
        "dimension in only one",
        [listing(turned, 20)] * bool(turned),
        remedy,
    )
    refuse(
        "a wave looks stored on a shorter range of codes, as nobody used an end category that the "
        "other's steps expect of many",
        short,
        "If categories were joined or dropped, join them in every wave's codebook, as in 1|2|3+4.",
    )
