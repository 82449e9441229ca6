"""Maximise the marginal likelihood, and refuse a maximum that is not finite."""

from dataclasses import dataclass

import numpy as np

from rasch_cli.core.estimation.constraints import Constraints, joined
from rasch_cli.core.estimation.estimability import undetermined
from rasch_cli.core.estimation.fits import Settings
from rasch_cli.core.estimation.marginal import start
from rasch_cli.core.estimation.marginal.likelihood import MarginalLikelihood, Parameters
from rasch_cli.core.estimation.marginal.regression import Terms, determined_terms
from rasch_cli.core.estimation.marginal.search import WIDEST_SD, Summit, climb
from rasch_cli.errors import Cause, Notes, NotEstimable, listing, refuse
from rasch_cli.model.arrays import Bools, Floats
from rasch_cli.model.responses import Responses

DEFAULTS = Settings(max_iter=200, tol=1e-5)
# With weights that average 1, a variance this large means that there is no information.
FLAT_VARIANCE = 1e4


@dataclass(frozen=True)
class Maximum:
    likelihood: MarginalLikelihood
    summit: Summit
    terms: Terms

    @property
    def parameters(self) -> Parameters:
        return self.likelihood.unpack(self.summit.x)


def _check_dimensions_meet(likelihood: MarginalLikelihood) -> None:
    posterior = likelihood.posterior
    answering = np.array(
        [factor.answering & (posterior.weights > 0) for factor in posterior.factors]
    )
    names = [part.name for part in posterior.parts]
    refuse(
        "nobody answered items of both dimensions, so their correlation is unknown",
        [f"{names[d]} and {names[e]}" for d, e in np.argwhere(~(answering @ answering.T)) if d < e],
        Cause.UNSHARED_DIMENSIONS,
        NotEstimable,
    )


def _check_determined(maximum: Maximum) -> None:
    likelihood, at = maximum.likelihood, maximum.parameters
    instrument = likelihood.responses.instrument
    wide = np.sqrt(at.covariance.diagonal()) > WIDEST_SD
    if wide.any():
        reason = (
            f"the variance of {listing(np.array(instrument.dimensions)[wide])} grows without end"
        )
        raise NotEstimable(
            f"{reason}: the responses are too few, or too perfectly ordered. Add persons or items.",
            reason=reason,
        )
    variances = likelihood.expand(likelihood.expand(maximum.summit.inverse).T).diagonal()
    variances = variances[: len(at.xi) + at.coefficients.size]
    if variances.max() > FLAT_VARIANCE:
        labels = list(instrument.step_labels)
        labels += [f"{term} in {d}" for d in instrument.dimensions for term in maximum.terms.names]
        raise undetermined(labels, np.sqrt(variances))


def maximise(
    responses: Responses,
    terms: Terms,
    by_dimension: list[Constraints],
    free_means: Bools,
    guess: Parameters,
    settings: Settings,
    notes: Notes,
) -> Maximum:
    """The means of the dimensions that are not in `free_means` are held at 0."""
    free, constraints = determined_terms(responses, terms, notes), joined(by_dimension)
    free[:, 0] = free_means
    likelihood = MarginalLikelihood(responses, terms.values, constraints, free)
    _check_dimensions_meet(likelihood)

    def progress(iteration: int, change: float) -> None:
        names = listing(responses.instrument.dimensions, 3)
        notes.progress(f"fitting {names}: iteration {iteration}, largest change {change:.1e}")

    rough = None
    large = len(likelihood.terms) > 3 * start.PILOT_PERSONS
    if large and (sample := start.pilot(responses, terms.values)):
        small = MarginalLikelihood(*sample, constraints, free)
        x = start.joint_start(small, by_dimension, guess)
        rough = climb(small, x, None, start.ROUGH_ITERATIONS, start.ROUGH_TOL, progress)
    if rough and rough.converged:
        x, inverse = rough.x, rough.inverse
    else:
        x, inverse = start.joint_start(likelihood, by_dimension, guess), None
    summit = climb(likelihood, x, inverse, settings.max_iter, settings.tol, progress)
    maximum = Maximum(likelihood, summit, terms)
    _check_determined(maximum)
    return maximum


def first_guess(xi: Floats, means: Floats, terms: Terms) -> Parameters:
    coefficients = np.zeros((len(means), len(terms.names)))
    coefficients[:, 0] = means
    return Parameters(xi, coefficients, np.eye(len(means)))
