"""Two simulated waves that share some blocks of binary items, and four ways to their change."""

import numpy as np
import pandas as pd

import rasch_cli
from rasch_cli.core.simulation import draw_item

GROWTH = 0.3
ROUTES = ("linked", "anchored", "concurrent", "common items, not refitted")


def _wave(rng, locations, blocks, mean, persons, chained, wobble):
    theta, booklet = rng.normal(mean, 1.1, persons), np.arange(persons) % len(blocks)
    columns = {"id": [f"{mean}-{k}" for k in range(persons)]}
    for place, block in enumerate(blocks):
        given = ((place - booklet) % len(blocks) < 2) | (not chained)
        for k, location in enumerate(locations[block] + rng.normal(0, wobble, locations.shape[1])):
            answers = draw_item(np.array([location]), theta, rng)
            columns[f"b{block}i{k}"] = np.where(given, answers, np.nan)
    return pd.DataFrame(columns)


def two_waves(rng, blocks, common, items, persons, chained=False, wobble=0.0):
    """Each has `blocks` of `items`, of which the first are `common`.

    Where they are `chained`, a booklet holds two neighbours in a ring of the blocks.
    """
    locations = rng.uniform(-1.2, 1.2, (2 * blocks, items))
    later = [block + blocks * (block >= common) for block in range(blocks)]
    return [
        _wave(rng, locations, own, mean, persons, chained, wobble)
        for own, mean in ((range(blocks), 0), (later, GROWTH))
    ]


def changes(waves, fit=rasch_cli.fit_pairwise):
    """The later wave's row of `trend`, by each of `ROUTES`."""

    def score(responses, table):
        return rasch_cli.score(responses, params=table, plausible=5)

    (earlier, later), first = waves, fit(waves[0])
    common = later[later.columns.intersection(earlier.columns)].dropna(thresh=2)
    base = score(earlier, first)
    scores = [
        (base, score(later, rasch_cli.link(fit(later), to=first))),
        (base, score(later, fit(later, anchors=first))),
        (score(waves, fit(waves)),),
        (base, score(common, first)),
    ]
    return [rasch_cli.trend(*own).table.iloc[-1] for own in scores]


def grade_gap(rng, persons=2000, fit=rasch_cli.fit_pairwise):
    """Two grades a logit apart take forms of 20 items, 6 of them common.

    Returns the fit, the score table, and the row of `describe` that has the gap in means.
    """
    upper = np.arange(persons) % 2
    theta, columns = rng.normal(upper, 1), {"id": np.arange(persons), "grade": 4 + upper}
    for k, location in enumerate(np.linspace(-1.5, 2.5, 34)):
        answers = draw_item(np.array([location]), theta, rng)
        columns[f"q{k}"] = np.where(np.where(upper, k >= 14, k < 20), answers, np.nan)
    table = fit(frame := pd.DataFrame(columns), select="q*")
    scores = rasch_cli.score(frame, params=table, plausible=5, regress="grade:cat")
    rows = rasch_cli.describe(scores, by="grade", versus="4").table
    return table, scores, rows.query("versus == '4' and statistic == 'mean'").iloc[0]
