"""Statistics of plausible values, by `describe` and by Rubin's rules applied to the table."""

import numpy as np
import pandas as pd
from scipy.stats import norm

import rasch_cli
from tests.support import frame_of, instrument_of, simulated, true_table
from tests.surveys import shaped
from tests.validation.harness import claim, covered, print_table, replicate, spaced_steps

SCALES = {"5 binary": [1] * 5, "12 binary": [1] * 12, "8 four-category": [3] * 8}
PERSONS, SCHOOLS, DRAWS, RUNS = 2000, 80, 10, 400
SD, MEANS, SCHOOL_VARIANCE, CORRELATION = np.array([0.8, 1.6]), np.array([0.0, 0.3]), 0.25, 0.7
PERCENTILES, LEVEL = (10, 50, 90), 0.5
KINDS = ("mean", "gap", "sd", "percentile", "level")


def _rubin(estimates, variances):
    """The estimate, its error and degrees of freedom; `variances` are over clusters."""
    within, between = np.mean(variances), (1 + 1 / DRAWS) * np.var(estimates, ddof=1)
    df = (within + between) ** 2 / (within**2 / (SCHOOLS - 1) + between**2 / (DRAWS - 1))
    return np.mean(estimates), np.sqrt(within + between), df


def _jackknifed(statistic, school, *columns):
    """Rubin's rules for a smooth function of the means of some columns, each [draws, persons]."""
    totals = np.array([[np.bincount(school, row) for row in column] for column in columns])
    whole = statistic(*totals.sum(axis=2))
    without = statistic(*(totals.sum(axis=2, keepdims=True) - totals))
    return _rubin(whole, (SCHOOLS - 1) * without.var(axis=1))


def _by_hand(table, school, group):
    """Coverage of intervals made without this project: of KINDS, then the correlation.

    Rubin's rules assume a normal estimate, so that is pooled as Fisher's z, and then also as it is.
    """
    x, y = (table.filter(like=f"{name}_pv").to_numpy().T for name in "ab")
    hits = {kind: [] for kind in (*KINDS, "correlation", "untransformed")}
    for g in (0, 1):
        n = np.broadcast_to(group == g, x.shape) * 1.0

        def hit(kind, truth, statistic, *columns):
            estimate, se, df = _jackknifed(statistic, school, *columns)
            hits[kind].append(covered(estimate, se, truth, df))

        def correlation(n, x, y, xx, yy, xy):
            return (n * xy - x * y) / np.sqrt((n * xx - x * x) * (n * yy - y * y))

        hit("mean", MEANS[g], lambda n, x: x / n, n, n * x)
        hit("sd", SD[g], lambda n, x, xx: np.sqrt(xx / n - (x / n) ** 2), n, n * x, n * x * x)
        hit("level", norm.sf(LEVEL, MEANS[g], SD[g]), lambda n, x: x / n, n, n * (x >= LEVEL))
        for p in PERCENTILES:  # An interval for a percentile covers if that for its share does.
            hit(
                "percentile",
                p / 100,
                lambda n, x: x / n,
                n,
                n * (x <= norm.ppf(p / 100, MEANS[g], SD[g])),
            )
        sums = n, n * x, n * y, n * x * x, n * y * y, n * x * y
        hit("correlation", np.arctanh(CORRELATION), lambda *s: np.arctanh(correlation(*s)), *sums)
        hit("untransformed", CORRELATION, correlation, *sums)
    hit("gap", MEANS[1] - MEANS[0], lambda n, x, m, z: x / n - z / m, n, n * x, 1 - n, (1 - n) * x)
    return [np.mean(own) for own in hits.values()]


def _normal_once(rng, scale):
    instrument = instrument_of(SCALES[scale], SCALES[scale])
    school, group = np.arange(PERSONS) * SCHOOLS // PERSONS, rng.integers(2, size=PERSONS)
    root = np.linalg.cholesky([[1, CORRELATION], [CORRELATION, 1]])
    theta = rng.normal(size=(PERSONS, 2)) @ root.T * np.sqrt(SD**2 - SCHOOL_VARIANCE)[group, None]
    theta += (rng.normal(size=(SCHOOLS, 2)) @ root.T * SCHOOL_VARIANCE**0.5)[school]
    xi = spaced_steps(instrument, 1.5)
    responses = simulated(instrument, xi, theta + MEANS[group, None], rng)
    frame = frame_of(responses, school=school, group=group)
    params = true_table(instrument, xi)
    scores = rasch_cli.score(
        frame, params=params, plausible=DRAWS, regress="group", cluster="school"
    )
    rows = rasch_cli.describe(
        scores, by="group", versus=0, percentiles=PERCENTILES, levels=LEVEL
    ).table
    rows = rows[(rows.dimension == "a") & (rows.group != "")]
    truths = [
        [m, s, *norm.ppf(np.array(PERCENTILES) / 100, m, s), norm.sf(LEVEL, m, s)]
        for m, s in zip(MEANS, SD)
    ]
    truth = np.concatenate([*truths, np.subtract(truths[1], truths[0])])
    hits = covered(rows.estimate, rows.se, truth, rows.df).to_numpy().reshape(3, 6)
    described = (
        hits[:2, 0].mean(),
        hits[2, 0],
        hits[:2, 1].mean(),
        hits[:2, 2:5].mean(),
        hits[:2, 5].mean(),
    )
    x = scores.table.filter(like="a_pv").to_numpy().T
    x = (x - MEANS[group]).reshape(DRAWS, SCHOOLS, -1)
    between = x.mean(axis=2).var(axis=1, ddof=1) - x.var(axis=2, ddof=1).mean(axis=1) / x.shape[2]
    return *described, *_by_hand(scores.table, school, group), between.mean()


def normal_groups():
    rows = []
    for scale in SCALES:
        *coverage, between = np.mean(replicate(_normal_once, RUNS, scale), axis=0)
        labels = [
            *(f"describe, {k}" for k in KINDS),
            *(f"Rubin's rules, {k}" for k in (*KINDS, "correlation")),
        ]
        for label, share in zip(labels, coverage):
            claim(f"{scale}, {label}, coverage", share, 0.92, 0.98)
        claim(
            f"{scale}, variance between schools over its truth",
            between / SCHOOL_VARIANCE,
            0.85,
            1.15,
        )
        rows.append([scale, *(f"{share:.1%}" for share in coverage), f"{between:.3f}"])
    print_table(["items", *labels, "untransformed", "school variance"], rows)


def _shape_once(rng, scale, shape):
    """The first wave is normal. The second has the shape, and has grown by 0.3."""
    instrument, tables = instrument_of(SCALES[scale]), []
    xi = spaced_steps(instrument, 1.5)
    for theta in (1.3 * rng.normal(size=PERSONS), 0.3 + 1.3 * shaped(rng, shape, PERSONS)):
        frame = frame_of(simulated(instrument, xi, theta[:, None], rng))
        tables.append(rasch_cli.score(frame, params=true_table(instrument, xi), plausible=DRAWS))
    rows = rasch_cli.describe(*tables, percentiles=[10, 25, 50, 75, 90]).table[7:]
    mean = rows.iloc[0]
    return (
        mean.estimate - 0.3,
        mean.change - 0.3,
        covered(mean.estimate, mean.se, 0.3, mean.df),
        *rows.estimate[2:],
    )


def other_shapes():
    for shape in ("skewed", "skewed to the left", "two humps"):
        truth = 0.3 + 1.3 * np.quantile(
            shaped(np.random.default_rng(0), shape, 2_000_000), [0.1, 0.25, 0.5, 0.75, 0.9]
        )
        for scale in list(SCALES)[1:]:
            mean, growth, hit, *percentiles = np.mean(
                replicate(_shape_once, 150, scale, shape), axis=0
            )
            claim(f"{scale}, {shape}, bias of the mean", mean, -0.05, 0.05)
            claim(f"{scale}, {shape}, bias of growth", growth, -0.05, 0.05)
            claim(
                f"{scale}, {shape}, largest bias of a percentile",
                np.abs(percentiles - truth).max(),
                high=0.15,
            )
            claim(f"{scale}, {shape}, coverage of the mean", hit, low=0.88)


def _covariates_once(rng):
    """Sixteen region codes, and two hundred quantities of which one matters."""
    instrument, region = instrument_of(SCALES["12 binary"]), np.arange(3000) % 16
    noise, effects = rng.normal(size=(3000, 200)), np.cos(2.0 * np.arange(16)) / 2
    theta, xi = (
        effects[region] + 0.5 * noise[:, 0] + rng.normal(size=3000),
        spaced_steps(instrument, 1.5),
    )
    frame = frame_of(simulated(instrument, xi, theta[:, None], rng), region=region)
    frame = pd.concat([frame, pd.DataFrame(noise).add_prefix("x")], axis=1)
    scores = rasch_cli.score(
        frame, params=true_table(instrument, xi), plausible=DRAWS, regress="region,x*"
    )
    rows = rasch_cli.describe(scores, by="region").table
    means, slope = (
        rows[rows.statistic == "mean"][1:],
        np.polyfit(noise[:, 0], scores.table.a_pv1, 1)[0],
    )
    return (
        np.polyfit(effects, means.estimate, 1)[0],
        slope / 0.5,
        rows.estimate[1] / np.sqrt(1.25 + effects.var()),
    )


def many_covariates():
    for label, ratio in zip(
        ("gaps between regions", "slope", "sd"), np.mean(replicate(_covariates_once, 30), axis=0)
    ):
        claim(f"16 region codes and 200 quantities, {label} over the truth", ratio, 0.95, 1.05)
