"""Change between waves as survey teams design them: panels, chains, and items that move."""

from itertools import product

import numpy as np

import rasch_cli
from rasch_cli.errors import NotEstimable
from rasch_cli.model.instrument import Instrument
from tests import rotation
from tests.support import frame_of, instrument_of, simulated
from tests.validation.harness import claim, covered, print_table, replicate, spaced_steps

PERSONS, SCHOOLS, GROWTH, RUNS = 1500, 50, 0.3, 400
# Items replaced, whether the link is to all before, and runs. Twelve coverages are claimed, so each
# needs a small Monte Carlo error, and links through only six items have heavy tails.
CHAINS = ((6, False, 2000), (3, False, 1000), (3, True, 1000))
EIGHT = instrument_of([3] * 8)


def _persons(rng, same=None, kept=()):
    """Parts of ability by school and by person, of which those `kept` mostly last from `same`."""
    parts = {"school": rng.normal(0, 0.5, SCHOOLS), "person": rng.normal(0, 1, PERSONS)}
    return parts | {name: 0.9 * same[name] + 0.19**0.5 * parts[name] for name in kept}


def _wave(rng, instrument, xi, parts, growth, label, clustered=True):
    school = np.arange(PERSONS) % SCHOOLS
    theta = growth + parts["person"] + clustered * parts["school"][school]
    frame = frame_of(simulated(instrument, xi, theta[:, None], rng))
    if clustered:
        frame["school"] = [f"{label[0]}{k}" for k in school]
    return frame.assign(id=label[1] + frame.id)


def _change(rows, truth):
    row = rows.iloc[-1]
    return row.change - truth, row.change_se, covered(row.change, row.change_se, truth, row.df)


def _sample_once(rng, kept, labels, together, clustered):
    xi, first = spaced_steps(EIGHT), _persons(rng)
    waves = [
        _wave(rng, EIGHT, xi, first, 0, "aa", clustered),
        _wave(rng, EIGHT, xi, _persons(rng, first, kept), GROWTH, labels, clustered),
    ]
    design = {"cluster": "school"} if clustered else {}
    tables = [rasch_cli.fit_pairwise(wave, **design) for wave in waves]
    tables[1] = rasch_cli.link(tables[1], to=tables[0])
    if together:
        scores = [rasch_cli.score(waves, params=tables, plausible=10)]
    else:
        scores = [rasch_cli.score(w, params=t, plausible=10) for w, t in zip(waves, tables)]
    return _change(rasch_cli.trend(*scores).table, GROWTH)


def _report(label, runs, rows, low=0.92, high=0.98, ratio=True):
    error, se, hit = np.transpose(runs)
    relative = np.sqrt(np.mean(se**2) / np.mean(error**2))
    claim(f"{label}, coverage of change", hit.mean(), low, high)
    if ratio:
        claim(f"{label}, error over the true sd", relative, 0.85, 1.15)
    rows.append(
        [
            label,
            f"{error.mean():+.3f}",
            f"{np.sqrt(np.mean(se**2)):.3f}",
            f"{relative:.2f}",
            f"{hit.mean():.1%}",
        ]
    )


HEADER = ["design", "bias", "change_se", "over the true error", "coverage"]
SAMPLES = {
    "independent waves": ((), "bb", False, True),
    "independent waves whose labels match by chance": ((), "aa", True, True),
    "the same schools": (("school",), "ab", False, True),
    "the same persons, scored apart": (("person",), "aa", False, False),
    "the same persons, scored together": (("person",), "aa", True, False),
    "the same persons in their schools": (("school", "person"), "aa", True, True),
}


def samples():
    rows = []
    for label, design in SAMPLES.items():
        _report(label, replicate(_sample_once, RUNS, *design), rows)
    print_table(HEADER, rows)


def _chain_once(rng, replaced, bank):
    """Six waves of twelve items, of which some are `replaced` each time. Items wobble by sd 0.1."""
    pool = instrument_of([2] * (12 + 5 * replaced))
    locations, tables, scores = rng.uniform(-1, 1, len(pool.items)), [], {}
    pairs = ((0, 1), (4, 5), (1, 4), (0, 5))
    for w in range(6):
        own = slice(w * replaced, w * replaced + 12)
        instrument = Instrument(pool.items[own])
        xi = np.add.outer(locations[own] + rng.normal(0, 0.1, 12), [-0.5, 0.5]).ravel()
        frame = _wave(rng, instrument, xi, _persons(rng), 0.1 * w, f"{w}{w}", False)
        fit = rasch_cli.fit_pairwise(frame)
        try:
            tables.append(rasch_cli.link(fit, to=tables if bank else tables[-1]) if w else fit)
        except NotEstimable:  # Too many of the few common items drifted.
            return None
        if any(w in pair for pair in pairs):
            scores[w] = rasch_cli.score(frame, params=tables[-1], plausible=5)
    return [_change(rasch_cli.trend(scores[a], scores[b]).table, 0.1 * (b - a)) for a, b in pairs]


def chains():
    rows = []
    for replaced, bank, count in CHAINS:
        runs = np.array([run for run in replicate(_chain_once, count, replaced, bank) if run])
        claim(f"{replaced} of 12 items replaced, chains refused", 1 - len(runs) / count, high=0.02)
        for k, pair in enumerate(("2 less 1", "6 less 5", "5 less 2", "6 less 1")):
            how = "to all before" if bank else "to the last"
            _report(f"{replaced} of 12 items replaced, linked {how}, wave {pair}", runs[:, k], rows)
    print_table(HEADER, rows)


def _moved_once(rng, movement):
    xi, moves = spaced_steps(EIGHT), np.zeros(8)
    if movement == "wobble of sd 0.1":
        moves = rng.normal(0, 0.1, 8)
    else:
        count, size = (1, 1.0) if movement.startswith("one") else (3, 0.25)
        moves[rng.choice(8, count, replace=False)] = size * rng.choice([-1, 1])
    waves = [
        _wave(rng, EIGHT, own, _persons(rng), growth, label)
        for own, growth, label in ((xi, 0, "aa"), (xi + np.repeat(moves, 3), GROWTH, "bb"))
    ]
    first, second = (rasch_cli.fit_pairwise(wave, cluster="school") for wave in waves)
    anchored = rasch_cli.fit_pairwise(waves[1], cluster="school", anchors=first.table[:15])
    joint = rasch_cli.fit_pairwise(waves, cluster="school")
    base = rasch_cli.score(waves[0], params=first, plausible=5)
    later = [
        rasch_cli.score(waves[1], params=t, plausible=5)
        for t in (rasch_cli.link(second, to=first), anchored, first)
    ]
    tables = [rasch_cli.trend(base, own).table for own in later]
    tables.append(rasch_cli.trend(rasch_cli.score(waves, params=joint, plausible=5)).table)
    return [_change(table, GROWTH) for table in tables]


def moving_items():
    rows = []
    for movement, low in (
        ("wobble of sd 0.1", 0.91),
        ("one of eight a logit off", 0.85),
        ("three of eight 0.25 off one way", 0.85),
    ):
        runs = np.array(replicate(_moved_once, RUNS, movement))
        for k, how in enumerate(("linked", "anchored", "not refitted", "concurrent")):
            _report(f"{movement}, {how}", runs[:, k], rows, low, 1, ratio=False)
    print_table(HEADER, rows)


ROTATIONS = {
    "5 of 12 chained blocks kept": (12, 5, 5, 3000, True),
    "6 of 18 items kept, wobbling by sd 0.1": (3, 1, 6, 1500, False, 0.1),
}


def _rotated_once(rng, design, estimator):
    rows = rotation.changes(
        rotation.two_waves(rng, *design), getattr(rasch_cli, f"fit_{estimator}")
    )
    return [_change(row.to_frame().T, rotation.GROWTH) for row in rows]


def _gap_once(rng, estimator):
    row = rotation.grade_gap(rng, fit=getattr(rasch_cli, f"fit_{estimator}"))[2]
    return covered(row.estimate, row.se, 1, row.df)


def grade_gaps():
    for estimator in "pairwise", "marginal":
        hits = np.mean(replicate(_gap_once, RUNS, estimator))
        claim(f"a form for each grade, {estimator}, coverage of the gap", hits, 0.92, 0.98)


def rotating_blocks():
    rows = []
    for (label, design), estimator in product(ROTATIONS.items(), ("pairwise", "marginal")):
        runs = np.array(replicate(_rotated_once, RUNS, design, estimator), float)
        for k, route in enumerate(rotation.ROUTES):
            _report(f"{label}, {estimator}, {route}", runs[:, k], rows, 0.91, 1, ratio=False)
    print_table(HEADER, rows)
