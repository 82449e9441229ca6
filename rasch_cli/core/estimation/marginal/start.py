"""Find a point close enough to the maximum for Newton's method."""

from dataclasses import replace

import numpy as np

from rasch_cli.core.estimation.constraints import Constraints
from rasch_cli.core.estimation.marginal.likelihood import MarginalLikelihood, Parameters
from rasch_cli.core.estimation.marginal.search import climb
from rasch_cli.core.numerics.patterns import even_draws
from rasch_cli.model.arrays import Floats
from rasch_cli.model.design import SamplingDesign
from rasch_cli.model.responses import Responses

PILOT_PERSONS = 4000
# The pilot keeps about this many persons for each category and each regression term.
PILOT_EACH = 80
ROUGH_TOL, ROUGH_ITERATIONS = 0.05, 25
# The joint search starts this far inside the boundary, where Newton's method is at ease.
LEAST_SD, LEAST_EIGENVALUE = 0.2, 0.05


def pilot(responses: Responses, terms: Floats) -> tuple[Responses, Floats] | None:
    """A weighted subsample that stands for the whole, rare categories and groups included."""
    scores, layout = responses.scores, responses.instrument.layout
    count = scores.n_persons
    weights = np.ones(count) if responses.weights is None else responses.weights
    chance = PILOT_PERSONS / count * (weights + 0.2)
    if terms.shape[1] > 1:
        chance = np.maximum(chance, PILOT_EACH / count * (terms**2).max(axis=1))
    wanted = PILOT_EACH / np.maximum(responses.counts, 1)
    rare = np.flatnonzero(layout.item_sums(wanted > PILOT_PERSONS / count))
    for item, (persons, answers) in zip(rare.tolist(), scores.items(rare).columns()):
        chance[persons] = np.maximum(chance[persons], wanted[layout.categories(item)][answers])
    rows = np.flatnonzero(even_draws(count) < chance)
    if 3 * len(rows) > count:
        return None
    design = SamplingDesign(weights[rows] / np.minimum(chance[rows], 1))
    sample = replace(responses.persons(rows), design=design)
    return sample, terms[rows]


def joint_start(
    likelihood: MarginalLikelihood, by_dimension: list[Constraints], guess: Parameters
) -> Floats:
    """Fit each dimension alone, then take one scoring step for the correlations."""
    responses, posterior = likelihood.responses, likelihood.posterior
    if len(by_dimension) == 1:
        return likelihood.pack(guess)
    xi, coefficients, sd = guess.xi.copy(), guess.coefficients.copy(), np.ones(len(by_dimension))
    terms = likelihood.terms[likelihood.kind]
    for d, (part, constraints) in enumerate(zip(posterior.parts, by_dimension)):
        own = responses.items(np.arange(part.items.start, part.items.stop))
        alone = MarginalLikelihood(own, terms, constraints, likelihood.free[d : d + 1])
        x = alone.pack(Parameters(xi[part.steps], coefficients[d : d + 1], np.eye(1)))
        summit = climb(alone, x, None, ROUGH_ITERATIONS, 2 * ROUGH_TOL)
        if summit.converged:  # If not, the other dimensions may still steady this one.
            found = alone.unpack(summit.x)
            xi[part.steps], coefficients[d] = found.xi, found.coefficients[0]
            sd[d] = max(abs(found.root[0, 0]), LEAST_SD)
    posterior.update(xi, coefficients @ likelihood.terms.T, np.diag(sd**2), sweeps=1)
    pull, curvature = posterior.pull(), posterior.tau / (1 + posterior.tau * sd[:, None] ** 2)
    covariance = (
        (pull * posterior.weights) @ pull.T / ((curvature * posterior.weights) @ curvature.T)
    )
    correlation = covariance / np.outer(sd, sd)
    np.fill_diagonal(correlation, 1)
    values, vectors = np.linalg.eigh(correlation)
    root = np.linalg.cholesky((vectors * np.maximum(values, LEAST_EIGENVALUE)) @ vectors.T)
    root *= (sd / np.linalg.norm(root, axis=1))[:, None]
    return likelihood.pack(Parameters(xi, coefficients, root))
