"""The marginal likelihood as a function of one vector of free parameters."""

from dataclasses import dataclass

import numpy as np

from rasch_cli.core.estimation.constraints import Constraints
from rasch_cli.core.estimation.marginal import information as derivatives
from rasch_cli.core.estimation.marginal.posterior import shared_posterior
from rasch_cli.core.numerics.matrices import error_precision, side_by_side
from rasch_cli.core.survey.variance import covariance
from rasch_cli.model.arrays import Bools, Floats, Matrix, Rows
from rasch_cli.model.responses import Responses

# The covariance is L Lᵀ plus this on its diagonal. A boundary is then an ordinary point, L_dd = 0,
# at which the grid still has a spacing.
LEAST_VARIANCE = 1e-4
SWEEPS = 2


@dataclass(frozen=True)
class Parameters:
    """`coefficients` is [dimensions, terms], the intercept first; `root` is L."""

    xi: Floats
    coefficients: Floats
    root: Floats

    @property
    def covariance(self) -> Floats:
        return self.root @ self.root.T + LEAST_VARIANCE * np.eye(len(self.root))

    def flat(self) -> Floats:
        """In the order of the information matrix."""
        triangle = self.covariance[np.tril_indices(len(self.root))]
        return np.concatenate([self.xi, self.coefficients.ravel(), triangle])


class MarginalLikelihood:
    """The vector holds the constraints' β, the `free` coefficients, and L's lower triangle.

    `terms` is [persons, terms]. Persons with the same answered items, raw scores and terms share
    one posterior; `kind` gives each person's.
    """

    def __init__(
        self, responses: Responses, terms: Floats, constraints: Constraints, free: Bools
    ) -> None:
        self.responses, self.constraints, self.free = responses, constraints, free
        self.posterior, examples, self.kind = shared_posterior(responses, list(terms.T[1:]))
        self.terms = terms[examples]
        self._counts = responses.weighted_counts if constraints.size else None
        self._triangle = derivatives.triangle(len(free))

    def pack(self, parameters: Parameters) -> Floats:
        beta, root = self.constraints.nearest(parameters.xi), parameters.root[self._triangle[:2]]
        return np.concatenate([beta, parameters.coefficients[self.free], root])

    def unpack(self, x: Floats) -> Parameters:
        beta, given, triangle = np.split(x, np.cumsum([self.constraints.size, self.free.sum()]))
        coefficients, root = np.zeros(self.free.shape), np.zeros((len(self.free),) * 2)
        coefficients[self.free], root[self._triangle[:2]] = given, triangle
        return Parameters(self.constraints.steps(beta), coefficients, root)

    def prior_jacobian(self, root: Floats) -> Floats:
        """[coefficients and covariances, their free parameters]."""
        k, m, _ = self._triangle
        of_root = (k[:, None] == k) * root[m[:, None], m] + (m[:, None] == k) * root[k[:, None], m]
        chosen = np.eye(self.free.size)[:, self.free.ravel()]
        jacobian = np.zeros((len(chosen) + len(k), chosen.shape[1] + len(k)))
        jacobian[: len(chosen), : chosen.shape[1]] = chosen
        jacobian[len(chosen) :, chosen.shape[1] :] = of_root
        return jacobian

    def _reduce(self, matrix: Floats) -> Floats:
        """From the information's order to the vector's, along the first axis."""
        jacobian = self.prior_jacobian(self.at.root)
        of_prior = jacobian.T @ matrix[-len(jacobian) :]
        if not self.constraints.size:
            return of_prior
        return np.concatenate([self.constraints.reduce(matrix[: -len(jacobian)]), of_prior])

    def expand(self, matrix: Floats) -> Floats:
        """From the vector's order to the information's, along the first axis."""
        of_prior = self.prior_jacobian(self.at.root) @ matrix[self.constraints.size :]
        return np.concatenate([self.constraints.expand(matrix[: self.constraints.size]), of_prior])

    def evaluate(self, x: Floats, sweeps: int = SWEEPS) -> tuple[float, Floats]:
        """The log-likelihood and its gradient. The other methods then refer to this point."""
        at = self.at = self.unpack(x)
        posterior, layout = self.posterior, self.responses.instrument.layout
        loglik = posterior.update(at.xi, at.coefficients @ self.terms.T, at.covariance, sweeps)
        pull = posterior.pull()
        weighted = pull * posterior.weights
        # Twice the gradient in the covariance.
        self._surplus = weighted @ pull.T - posterior.total_curvature()
        k, m, half = self._triangle
        gradient = [(weighted @ self.terms).ravel(), self._surplus[k, m] * half]
        if self._counts is not None:
            expected = np.concatenate([factor.expected_reach() for factor in posterior.factors])
            gradient.insert(0, expected - layout.at_or_above(self._counts))
            loglik -= float(self._counts @ layout.cumulative(at.xi))
        return loglik, self._reduce(np.concatenate(gradient))

    def information(self, rough: bool = False) -> Floats:
        """Minus the Hessian; a `rough` one is good enough to steer by."""
        dtype = np.float32 if rough else error_precision(len(self.terms))
        matrix = derivatives.information(
            self.posterior,
            self.terms,
            self.at.covariance,
            bool(self.constraints.size),
            rough,
            dtype,
        )
        matrix = self._reduce(self._reduce(matrix).T)
        k, m, _ = self._triangle
        # The covariance is quadratic in L. The last term steadies the rotations of L that change
        # nothing when the covariance is singular.
        bend = self._surplus[k[:, None], k] * (m[:, None] == m)
        matrix[-len(k) :, -len(k) :] += 1e-7 * self.posterior.weights.sum() * np.eye(len(k)) - bend
        return matrix

    def score_covariance(self) -> Floats:
        """The middle of the sandwich."""
        responses, posterior = self.responses, self.posterior
        dtype = error_precision(responses.scores.n_persons)

        def person_scores(rows: Rows) -> Matrix:
            block, kinds, columns = responses.scores.persons(rows), self.kind[rows], []
            for d, part in enumerate(posterior.parts if self.constraints.size else []):
                own, layout = block.items(part.items), part.layout
                pieces = (
                    (persons, layout.step_start[i], answers[:, None] > np.arange(layout.m[i]))
                    for i, (persons, answers) in enumerate(own.columns())
                )
                reached = own.assemble(pieces, layout.n_steps, dtype)
                columns.append(derivatives.expected_reach(posterior, d, kinds, dtype) - reached)
            prior = derivatives.prior_scores(posterior, self.terms, kinds)
            return side_by_side([*columns, prior.astype(dtype)])

        size = responses.scores.block_size(4 * responses.instrument.layout.n_categories)
        middle = covariance(responses.design, person_scores, responses.scores.n_persons, size)
        return self._reduce(self._reduce(middle).T)
