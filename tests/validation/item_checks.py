"""What `check` says of items that fit, and of items that do not, at 1,500 persons in 50 schools."""

import numpy as np

from rasch_cli.core.diagnostics.dif import differential_functioning
from rasch_cli.core.diagnostics.item_fit import item_fit
from rasch_cli.core.simulation import draw_item
from rasch_cli.errors import Notes
from tests.support import draw_theta, instrument_of, simulated, under
from tests.validation.harness import calibrate, claim, replicate, spaced_steps

SCALES = [(3, 1), (6, 1), (20, 1), (3, 3), (5, 3), (10, 2), (10, 4), (30, 3)]


def _once(rng, items, steps, fault):
    """The first item answers at half the slope, or is 0.6 harder in the abler of two groups."""
    instrument = instrument_of([steps] * items)
    theta, school = draw_theta(rng, 1500, [1.4], schools=50)
    group = rng.integers(2, size=1500)
    theta += (group - 0.5)[:, None]
    xi = spaced_steps(instrument)
    responses = simulated(instrument, xi, theta, rng, 0.05)
    own = {"slope": theta[:, 0] / 2, "dif": theta[:, 0] - 0.6 * group}.get(fault, theta[:, 0])
    responses.scores.by_item[0] = draw_item(xi[:steps], own, rng)
    estimates = calibrate(responses, errors=False).xi
    fit = item_fit(responses, estimates, 0)
    clustered = under(responses, clusters=school)
    dif = differential_functioning(clustered, estimates, ["a", "b"], group, Notes())
    return (
        fit.statistics["infit"],
        fit.flags["underfit"] | fit.flags["overfit"],
        fit.dependence.flagged.any(axis=0),
        np.bincount(dif.item, dif.flagged, items) > 0,
    )


def study():
    for items, steps in SCALES:
        infit, *flags = np.array(replicate(_once, 100, items, steps, "")).transpose(1, 0, 2)
        label = f"{items} fitting items of {steps + 1} categories"
        if items >= 10 and steps > 1:
            claim(f"{label}, mean infit", infit.mean(), 0.95, 1.05)
        else:
            print(f"     {label}, mean infit: {infit.mean():.4f}")
        claim(f"{label}, share flagged for anything", np.any(flags, axis=0).mean(), high=0.01)
    for fault, k in (("slope", 1), ("dif", 3)):
        flagged = np.array(replicate(_once, 100, 10, 3, fault))[:, k]
        claim(f"fault '{fault}' among 10 items is found", flagged[:, 0].mean(), low=0.9)
        claim(f"fault '{fault}', the other items are flagged", flagged[:, 1:].mean(), high=0.02)
