"""Climb the marginal likelihood by Newton's method, with secant updates while they serve."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rasch_cli.core.estimation.marginal.likelihood import MarginalLikelihood
from rasch_cli.model.arrays import Floats

# The information is recomputed when the gain to come is still this share of the last one.
SLOW = 0.15
SHORT_STEP = 0.5
# A search still going after this many iterations is on a ridge, and needs the exact information.
ROUGH_UNTIL = 8
# No real trait is this wide in logits; a search that gets here is running away.
WIDEST_SD = 40.0


@dataclass(frozen=True)
class Summit:
    """`inverse` is the last inverse information used, which may be from an earlier point."""

    x: Floats
    inverse: Floats
    loglik: float
    iterations: int
    converged: bool


def positive_inverse(matrix: Floats) -> Floats:
    """The inverse, with any curvature of the wrong sign turned round so that steps go uphill."""
    try:
        np.linalg.cholesky(matrix)
        return np.linalg.inv(matrix)
    except np.linalg.LinAlgError:
        values, vectors = np.linalg.eigh(matrix)
        return (vectors / np.maximum(np.abs(values), 1e-9)) @ vectors.T


def _direction(inverse: Floats, secants: list[tuple[Floats, Floats]], gradient: Floats) -> Floats:
    """The two-loop recursion of L-BFGS, from the inverse information."""
    rest, shares = gradient.copy(), []
    for step, fall in reversed(secants):
        shares.append(step @ rest / (step @ fall))
        rest -= shares[-1] * fall
    direction = inverse @ rest
    for (step, fall), share in zip(secants, reversed(shares)):
        direction += (share - fall @ direction / (step @ fall)) * step
    return direction


def climb(
    likelihood: MarginalLikelihood,
    x: Floats,
    inverse: Floats | None,
    max_iter: int,
    tol: float,
    progress: Callable[[int, float], None] = lambda iteration, change: None,
) -> Summit:
    """`inverse` may come from a subsample. The likelihood is left within `tol` of the summit."""
    loglik, gradient = likelihood.evaluate(x)
    secants: list[tuple[Floats, Floats]] = []
    last_gain = np.inf
    for iteration in range(1, max_iter + 1):
        if inverse is not None:
            step = _direction(inverse, secants, gradient)
        if inverse is None or step @ gradient > SLOW * last_gain:
            # A short last step still tells how the likelihood bends along a ridge.
            secants = [pair for pair in secants[-1:] if np.abs(pair[0]).max() < SHORT_STEP]
            inverse = positive_inverse(likelihood.information(rough=iteration <= ROUGH_UNTIL))
            step = _direction(inverse, secants, gradient)
        last_gain = float(step @ gradient)
        here, there = likelihood.at, likelihood.unpack(x + step)
        moves = np.abs(there.flat() - here.flat())
        # Variances are judged relative to their size.
        moves[-len(here.root) * (len(here.root) + 1) // 2 :] /= max(1, here.covariance.max())
        progress(iteration, moves.max())
        if moves.max() < tol:
            return Summit(x + step, inverse, loglik, iteration, True)
        if here.covariance.max() > WIDEST_SD**2:
            break
        # Newton's method knows nothing of the scale, so no sd may change by most of its size.
        sd = np.sqrt(here.covariance.diagonal())
        stretch = np.linalg.norm(there.root - here.root, axis=1) / (0.6 * sd + 0.02)
        step /= max(1.0, stretch.max(), np.abs(step).max() / max(1.5, sd.max()))
        for attempt in range(12):
            trial, trial_gradient = likelihood.evaluate(x + step)
            # The sites and the grid leave a little noise, which must not stall the last steps.
            if trial >= loglik - 1e-7 * abs(loglik) or attempt == 11:
                break
            step, last_gain = step / 3, 0.0
        fall = gradient - trial_gradient
        if step @ fall > 0:
            secants.append((step, fall))
        x, loglik, gradient = x + step, trial, trial_gradient
    assert inverse is not None
    return Summit(x, inverse, loglik, iteration, False)
