"""Which estimator recovers the steps best, under which conditions."""

import numpy as np

from rasch_cli.errors import NotEstimable
from tests.support import draw_theta, instrument_of, simulated
from tests.validation.harness import calibrate, print_table, replicate, spaced_steps

ESTIMATORS = [("pairwise", "pcm"), ("components", "pc2"), ("marginal", "pcm")]
CASES = {
    "2,000 normal persons, 2 × 6 items, 4 categories": "normal",
    "the same with 20,000 skewed persons": "skewed",
    "2,000 persons in two groups 1.5 sd apart, with overlapping booklets": "groups",
    "2,000 persons, each given a quarter of 2 × 12 items at random": "thin",
    "200 persons, 2 × 6 items, 7 categories": "small",
}


def _once(rng, case):
    items, steps = 12 if case == "thin" else 6, 6 if case == "small" else 3
    instrument = instrument_of([steps] * items, [steps] * items)
    persons = {"skewed": 20_000, "small": 200}.get(case, 2000)
    theta, _ = draw_theta(rng, persons, [1.3, 1.3], 0.7)
    if case == "skewed":
        theta = 2 * np.exp(theta / 2.2) - 2.4
    if case == "groups":
        theta += np.where(np.arange(persons) % 2, 1.0, -1.0)[:, None]
    xi = spaced_steps(instrument, width=2.2 if case == "small" else 1.0)
    responses = simulated(instrument, xi, theta, rng, 0.75 if case == "thin" else 0)
    if case == "groups":
        responses.scores.by_item[np.ix_([0, 1, 6, 7], np.arange(1, persons, 2))] = -1
        responses.scores.by_item[np.ix_([4, 5, 10, 11], np.arange(0, persons, 2))] = -1
    errors = []
    for estimator, model in ESTIMATORS:
        try:
            gap = calibrate(responses, estimator, model, errors=estimator == "marginal").xi - xi
            errors.append(np.mean([np.var(gap[part.steps]) for part in instrument.parts]))
        except NotEstimable:
            errors.append(np.nan)
    return errors


def study():
    rows = []
    for label, case in CASES.items():
        errors = np.array(replicate(_once, 100, case))
        refused = np.isnan(errors).mean(axis=0)
        cells = [
            f"{rmse:.3f}" + f" ({share:.0%} refused)" * bool(share)
            for rmse, share in zip(np.sqrt(np.nanmean(errors, axis=0)), refused)
        ]
        rows.append([label, *cells])
    print_table(["RMSE of centred steps", "pairwise", "2 components", "marginal"], rows)
