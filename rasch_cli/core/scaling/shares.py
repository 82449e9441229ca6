"""The share of persons at or above each step, which alignment compares across dimensions.

Those shares must describe one population. Observed shares do, as in the paper, unless some items
went to abler or weaker persons. Each answer that was not given is then replaced by its expectation
over the person's posterior, so that every share is of the whole sample.
"""

from dataclasses import replace

import numpy as np

from rasch_cli.core.diagnostics.delivery import implied_covariates
from rasch_cli.core.estimation.fits import item_counts
from rasch_cli.core.numerics.parallel import total
from rasch_cli.core.pcm import curves
from rasch_cli.errors import Notes, NotEstimable
from rasch_cli.model.arrays import Floats, spans
from rasch_cli.model.responses import Responses

NODES = 101


def _expected_elsewhere(responses: Responses, xi: Floats, notes: Notes) -> Floats:
    """For each step, the weight expected at or above it among those who did not answer its item."""
    from rasch_cli.core.persons.population import own_population

    conditioned = replace(responses, covariates=implied_covariates(responses))
    likelihood = own_population(conditioned, xi, "auto", Notes(), 1e-4).posteriors().likelihood
    posterior, expected = likelihood.posterior, []
    for d, (part, factor) in enumerate(zip(posterior.parts, posterior.factors)):
        mean, sd = posterior.mean[d], np.sqrt(posterior.covariance[d, d])
        nodes = np.linspace((mean - 5 * sd).min(), (mean + 5 * sd).max(), NODES)
        sd = np.maximum(sd, (nodes[1] - nodes[0]) / 2)

        def absent(rows: slice, given: tuple = (factor.scores, mean, sd, nodes)) -> Floats:
            """[items, nodes]: the weight of the persons who did not answer."""
            scores, mean, sd, nodes = given
            density = np.exp(-(((nodes - mean[rows, None]) / sd[rows, None]) ** 2) / 2)
            density *= (likelihood.weights[rows] / density.sum(axis=1))[:, None]
            return density.sum(axis=0) - scores.persons(rows).answered().T @ density

        notes.progress(f"finding the shares of {part.name}")
        survival = part.layout.at_or_above(curves(part.layout, xi[part.steps], nodes)[0])
        weights = total(absent, spans(len(mean), 8192))[part.layout.item_of_step]
        expected.append((survival * weights).sum(axis=1))
    return np.concatenate(expected)


def shares(responses: Responses, xi: Floats, notes: Notes) -> Floats:
    """`xi` is in logits. Shares are blank where the sample's population cannot be estimated."""
    observed = item_counts(responses)[1]
    if not responses.delivery.selective:
        return observed
    try:
        expected = _expected_elsewhere(responses, xi, notes)
    except NotEstimable as error:
        notes.warn(
            f"p is blank, as some items went to abler persons and {error.reason.rstrip('.')}"
        )
        return observed * np.nan
    notes.say(
        "some items went to abler persons than others, so p is estimated for the whole sample"
    )
    layout, weights = responses.instrument.layout, responses.weights
    everyone = responses.scores.n_persons if weights is None else weights.sum()
    return (layout.at_or_above(responses.weighted_counts) + expected) / everyone
