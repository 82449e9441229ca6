"""Simulated essays, each scored on several criteria by some raters of a panel."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from rasch_cli.core.simulation import draw_item


@dataclass
class Essays:
    """`frame` has a row for each rating. `theta` is by id, and `severity` by rater."""

    frame: pd.DataFrame
    theta: pd.Series
    severity: pd.Series
    xi: np.ndarray


def panel(rng, raters, sd=0.5):
    severity = rng.normal(0, sd, raters)
    return pd.Series(severity - severity.mean(), [f"r{k + 1:02}" for k in range(raters)])


def essays(rng, persons=600, severity=8, each=2, criteria=5, mean=0.0, streamed=0.0, halo=0.0):
    """`severity` is a panel, or its size.

    Under `streamed`, each rater's essays come from a class with that sd of means. `halo` is the sd
    of a rater's impression of one essay, which moves all of its criteria.
    """
    severity = panel(rng, severity) if np.isscalar(severity) else severity
    raters = len(severity)
    rater = np.argsort(rng.random((persons, raters)), axis=1)[:, :each]
    theta = rng.normal(mean, 1.2, persons) + rng.normal(0, streamed, raters)[rater[:, 0]]
    person, rater = np.repeat(np.arange(persons), each), rater.ravel()
    place = theta[person] - severity.to_numpy()[rater] + rng.normal(0, halo, len(rater))
    xi = np.add.outer(np.linspace(-0.6, 0.6, criteria) * (criteria > 1), [-1.3, 0, 1.3])
    ids = np.array([f"p{k}" for k in range(persons)])
    scores = {f"c{k + 1}": draw_item(own, place, rng) for k, own in enumerate(xi)}
    frame = pd.DataFrame({"id": ids[person], "rater": severity.index[rater]} | scores)
    return Essays(frame, pd.Series(theta, ids), severity, xi.ravel())
