"""Posterior means and plausible values, with the items held fixed."""

from functools import cached_property

import numpy as np

from rasch_cli.core.estimation.constraints import Constraints
from rasch_cli.core.estimation.marginal.estimation import DEFAULTS, first_guess, maximise
from rasch_cli.core.estimation.marginal.posterior import Posterior, shared_posterior
from rasch_cli.core.estimation.marginal.regression import regression_terms
from rasch_cli.core.numerics.parallel import ordered_map
from rasch_cli.errors import Cause, Notes, NotEstimable, listing
from rasch_cli.model.arrays import Floats, Ints, spans
from rasch_cli.model.population import Population
from rasch_cli.model.responses import Responses

FEWEST_PERSONS = 30
BLOCK_KINDS = 4096


class PersonPosteriors:
    """Each person's posterior in logits. Methods take a slice of persons and give [D, persons]."""

    def __init__(
        self, posterior: Posterior, kind: Ints, xi: Floats, prior_mean: Floats, covariance: Floats
    ) -> None:
        for _ in range(100):
            posterior.update(xi, prior_mean, covariance, sweeps=1)
            if posterior.change < 1e-7:
                break
        self._posterior, self._kind, self._covariance = posterior, kind, covariance

    def mean(self, rows: slice) -> Floats:
        return self._posterior.mean[:, self._kind[rows]]

    def sd(self, rows: slice) -> Floats:
        d = np.arange(len(self._covariance))[:, None]
        return np.sqrt(self._posterior.covariance[d, d, self._kind[rows]])

    def adjustment(self, rows: slice) -> Floats:
        """What to add to a posterior mean to undo its shrinkage toward the prior mean.

        The sums are the persons' influence on the estimated latent mean: they average to it, and
        their sampling variance under any design is its variance. Plausible values alone hide
        part of the differences between schools, and so understate the error.
        """
        return self._unshrinking @ self._posterior.pull(self._kind[rows])

    @cached_property
    def _unshrinking(self) -> Floats:
        average = self._posterior.total_curvature() / self._posterior.weights.sum()
        return np.linalg.pinv(average) - self._covariance

    @cached_property
    def _skew(self) -> Floats:
        posterior = self._posterior
        skew = np.zeros(posterior.mean.shape)
        for d, factor in enumerate(posterior.factors):

            def third_moment(kinds: Ints, d: int = d) -> Floats:
                window, density, _ = posterior.marginal(d, kinds)
                gap = posterior.factors[d].grid.nodes[window, None] - posterior.mean[d, kinds]
                return np.einsum("qn,qn,qn->n", density * gap, gap, gap)

            order = np.argsort(factor.mean)
            order = order[factor.answering[order]]
            blocks = [order[rows] for rows in spans(len(order), BLOCK_KINDS)]
            for kinds, moment in zip(blocks, ordered_map(third_moment, blocks)):
                skew[d, kinds] = moment / factor.variance[kinds] ** 1.5
        return skew

    def draw(self, rows: slice, count: int, rng: np.random.Generator) -> Floats:
        """[D, count, persons]: correlated normal draws, bent to each dimension's skewness."""
        kinds, sd = self._kind[rows], self.sd(rows).T[..., None]
        root = np.linalg.cholesky(self._posterior.covariance[:, :, kinds].transpose(2, 0, 1))
        z = root / sd @ rng.standard_normal((len(kinds), len(self._covariance), count))
        bend = np.clip(self._skew[:, kinds].T[..., None] / 6, -0.3, 0.3)
        spread = sd * (np.sqrt(1 - 2 * bend**2) * z + bend * (z * z - 1))
        return self.mean(rows)[:, None] + spread.transpose(1, 2, 0)


def given_population(responses: Responses, xi: Floats, population: Population) -> PersonPosteriors:
    posterior, _, kind = shared_posterior(responses, [])
    covariance = population.covariance + 1e-8 * np.eye(len(population.mean))
    return PersonPosteriors(posterior, kind, xi, population.mean[:, None], covariance)


def own_population(responses: Responses, xi: Floats, notes: Notes) -> PersonPosteriors:
    """Estimate the population of these persons, conditioned on their covariates."""
    instrument = responses.instrument
    most = [responses.counts[part.categories].sum() for part in instrument.parts]
    if responses.scores.n_persons < FEWEST_PERSONS or min(most) < FEWEST_PERSONS:
        few = [name for name, count in zip(instrument.dimensions, most) if count < FEWEST_PERSONS]
        raise NotEstimable(
            f"the population of {listing(few or instrument.dimensions)} cannot be estimated from "
            f"under {FEWEST_PERSONS} persons.",
            Cause.NO_POPULATION,
        )
    terms = regression_terms(responses)
    steps = [xi[part.steps] for part in instrument.parts]
    guess = first_guess(xi, np.array([own.mean() for own in steps]), terms)
    fixed = [Constraints(own, np.zeros((len(own), 0))) for own in steps]
    maximum = maximise(responses, terms, fixed, np.ones(len(steps), bool), guess, DEFAULTS, notes)
    if not maximum.summit.converged:
        raise NotEstimable("the population of these persons did not converge.", Cause.NO_POPULATION)
    likelihood, at = maximum.likelihood, maximum.parameters
    prior_mean = at.coefficients @ likelihood.terms.T
    return PersonPosteriors(likelihood.posterior, likelihood.kind, xi, prior_mean, at.covariance)
