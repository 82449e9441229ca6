"""Each person's posterior by expectation propagation (Minka, 2001).

The posterior is a Gaussian prior times one factor per dimension. Each factor is stood in for by
a Gaussian site exp(ν θ − τ θ²/2), chosen so that the approximation has the right mean and
variance on that dimension. The prior's covariance is never inverted, so it may be near singular.
"""

from collections.abc import Sequence

import numpy as np

from rasch_cli.core.estimation.marginal.factor import Factor
from rasch_cli.core.numerics.patterns import distinct_persons
from rasch_cli.model.arrays import Floats, Ints, Matrix, Rows
from rasch_cli.model.instrument import Instrument
from rasch_cli.model.responses import Responses
from rasch_cli.model.scores import Scores

TAIL_IN_SD = 7.0


def _log_site_mass(mean: Floats, variance: Floats, tau: Floats, nu: Floats) -> Floats:
    """The log of a site's integral against a normal density."""
    growth = 1 + tau * variance
    return ((nu * (nu * variance + 2 * mean) - tau * mean * mean) / growth - np.log(growth)) / 2


class Posterior:
    """Arrays are [dimensions, persons]. Sites stay warm from one set of parameters to the next."""

    def __init__(self, instrument: Instrument, scores: Scores, weights: Floats) -> None:
        self.parts, self.weights = instrument.parts, weights
        self.factors = [Factor(p.layout, scores.items(p.items), weights) for p in self.parts]
        size = len(self.parts)
        self.tau, self.nu, self.mean = np.zeros((3, size, scores.n_persons))
        self._cavity = np.zeros((2, size, scores.n_persons))
        # Only the upper triangle is kept up to date during a sweep.
        self.covariance = np.zeros((size, size, scores.n_persons))

    def update(self, xi: Floats, mean: Floats, covariance: Floats, sweeps: int) -> float:
        """Refine the sites for these steps and this prior; return Σ weight × log ∫ factors."""
        size = len(self.parts)
        self.mean[:], self.covariance[:] = mean, covariance[..., None]
        for part, factor in zip(self.parts, self.factors):
            factor.set_steps(xi[part.steps])
        if size == 1:  # The cavity is the prior, so one step is exact.
            self.tau[:], self.nu[:], sweeps = 0, 0, 1
        loglik = sum(self._multiply(d, self.tau[d], self.nu[d]) for d in range(size) if size > 1)
        self.change = 0.0
        for sweep in range(sweeps):
            before = self.mean.copy()
            loglik += sum(self._match(d, sweep == sweeps - 1) for d in range(size))
            self.change = float(np.abs(self.mean - before).max()) if size > 1 else 0.0
        for d in range(1, size):
            self.covariance[d, :d] = self.covariance[:d, d]
        return loglik

    def _multiply(self, d: int, tau: Floats, nu: Floats) -> float:
        """Multiply the Gaussian by a site on dimension d; return the weighted log of its mass."""
        column = np.concatenate([self.covariance[:d, d], self.covariance[d, d:]])
        log_mass = self.weights @ _log_site_mass(self.mean[d], column[d], tau, nu)
        shrink = 1 / (1 + tau * column[d])
        self.mean += column * ((nu - tau * self.mean[d]) * shrink)
        shrink *= tau
        for row in range(len(column)):
            self.covariance[row, row:] -= column[row:] * (column[row] * shrink)
        return float(log_mass)

    def _match(self, d: int, last: bool) -> float:
        factor, (precision, linear) = self.factors[d], self._cavity[:, d]
        np.subtract(1 / self.covariance[d, d], self.tau[d], out=precision)
        np.subtract(self.mean[d] / self.covariance[d, d], self.nu[d], out=linear)
        factor.integrate(precision, linear, count=last)
        tau = (1 / factor.variance - precision) * factor.answering
        nu = (factor.mean / factor.variance - linear) * factor.answering
        loglik = self._multiply(d, tau - self.tau[d], nu - self.nu[d])
        self.tau[d], self.nu[d] = tau, nu
        if last:  # Scale each site to the mass of the factor that it stands for.
            gaussian = (factor.mean**2 / factor.variance + np.log(2 * np.pi * factor.variance)) / 2
            loglik += float(self.weights @ ((factor.log_mass - gaussian) * factor.answering))
        return loglik

    def pull(self, rows: Rows = slice(None)) -> Floats:
        """The gradient of each person's log-likelihood in the prior mean: Σ⁻¹(mean − μ)."""
        return self.nu[:, rows] - self.tau[:, rows] * self.mean[:, rows]

    def curvature(self, rows: Rows = slice(None)) -> Floats:
        """Minus its second derivative with the sites fixed, [dimensions, dimensions, persons]."""
        tau = self.tau[:, rows]
        matrix = self.covariance[:, :, rows] * tau * -tau[:, None]
        matrix[np.diag_indices(len(tau))] += tau
        return matrix

    def total_curvature(self) -> Floats:
        """The weighted sum of `curvature` over persons."""
        weighted = self.tau * self.weights
        coupling = np.einsum("dn,den,en->de", weighted, self.covariance, self.tau)
        return np.diag(weighted.sum(axis=1)) - coupling

    def marginal(self, d: int, rows: Ints) -> tuple[slice, Floats, Matrix]:
        """A window of dimension d's grid, some persons' probabilities on it, and their items."""
        factor = self.factors[d]
        # Persons without answers add nothing here, and may lie off the grid.
        placed = rows[factor.answering[rows]]
        mean, reach = factor.mean[placed], TAIL_IN_SD * np.sqrt(factor.variance[placed])
        window = slice(0, 4)
        if len(placed):
            window = factor.grid.window((mean - reach).min(), (mean + reach).max())
        answered = factor.scores.persons(rows).answered()
        precision, linear = self._cavity[:, d, rows]
        density, _ = factor.grid.tilted(window, answered, linear + factor.raw[rows], precision)
        density += 1e-80  # Keeps the products that follow clear of slow, subnormal numbers.
        density /= density.sum(axis=0)
        return window, density, answered


def shared_posterior(
    responses: Responses, features: Sequence[Floats]
) -> tuple[Posterior, Ints, Ints]:
    """One posterior for all persons with the same answered items, raw scores and `features`.

    Also returns one person of each kind, and each person's kind.
    """
    instrument, scores = responses.instrument, responses.scores
    raw = [scores.items(part.items).raw() for part in instrument.parts]
    examples, kind = distinct_persons(scores, [*raw, *features])
    weights = np.bincount(kind, responses.weights).astype(float)
    return Posterior(instrument, scores.persons(examples), weights), examples, kind
