"""The fitted population, as means, variances, correlations and coefficients with errors."""

from dataclasses import dataclass

import numpy as np

from rasch_cli.core.estimation.marginal.regression import Terms
from rasch_cli.errors import Notes, listing
from rasch_cli.model.arrays import Floats

NEAR_ZERO, NEAR_ONE = 0.01, 0.99


@dataclass(frozen=True)
class Estimate:
    value: Floats
    se: Floats


@dataclass(frozen=True)
class Latent:
    """Variances and correlations are of the whole population; `residual` is within covariates.

    `coefficients` is [dimensions, terms], in the covariates' own units.
    """

    mean: Estimate
    variance: Estimate
    correlation: Estimate
    residual: Estimate
    terms: tuple[str, ...]
    coefficients: Estimate


def _quantities(flat: Floats, terms: Terms, size: int) -> list[Floats]:
    coefficients = flat[: size * len(terms.names)].reshape(size, -1)
    residual = np.zeros((size, size), flat.dtype)
    residual[np.tril_indices(size)] = flat[coefficients.size :]
    residual += np.tril(residual, -1).T
    slopes = coefficients[:, 1:]
    whole = residual + slopes @ terms.moments[1:, 1:] @ slopes.T
    sd = np.sqrt(whole.diagonal())
    own_units = coefficients / terms.unit
    own_units[:, 0] -= own_units @ terms.centre
    correlation = whole / np.outer(sd, sd)
    np.fill_diagonal(correlation, 1)
    return [coefficients[:, 0], whole.diagonal(), correlation, residual.diagonal(), own_units]


def describe(
    flat: Floats, covariance: Floats | None, terms: Terms, names: list[str], notes: Notes
) -> Latent:
    """From the coefficients and covariance triangle, `flat`, and their sampling covariance."""
    values = _quantities(flat, terms, len(names))
    errors = [np.full(value.shape, np.nan) for value in values]
    if covariance is not None:
        # The delta method, with derivatives by complex steps, which are exact to rounding.
        moved = [_quantities(flat + 1e-30j * unit, terms, len(names)) for unit in np.eye(len(flat))]
        for error, slopes in zip(errors, zip(*moved)):
            jacobian = np.array(slopes).imag.reshape(len(flat), -1) * 1e30
            variance = ((covariance @ jacobian) * jacobian).sum(axis=0)
            error[:] = np.sqrt(np.maximum(variance, 0)).reshape(error.shape)
    mean, variance, correlation, residual, coefficients = map(Estimate, values, errors)
    latent = Latent(mean, variance, correlation, residual, terms.names, coefficients)
    _report_boundary(latent, names, notes)
    return latent


def _report_boundary(latent: Latent, names: list[str], notes: Notes) -> None:
    """Warn of estimates on the edge of what is possible, where normal errors mean nothing."""
    variance, correlation = latent.variance, latent.correlation
    flat = variance.value < NEAR_ZERO
    for d in np.flatnonzero(latent.residual.value < NEAR_ZERO):
        kind = "variance" if flat[d] else "residual variance"
        notes.warn(
            f"the {kind} of {names[d]} is near 0 ({latent.residual.value[d]:.4f}): its items do "
            "not tell persons apart. Check for items that need reversing"
        )
        latent.residual.se[d] = np.nan
    variance.se[flat] = correlation.se[flat] = correlation.se[:, flat] = np.nan
    close = (np.abs(correlation.value) > NEAR_ONE) & ~flat & ~flat[:, None]
    pairs = np.argwhere(np.triu(close, 1))
    for d, e in pairs:
        value = correlation.value[d, e]
        notes.warn(
            f"the correlation of {names[d]} and {names[e]} is near {value:.0f} ({value:.4f}): "
            "the data do not tell them apart"
        )
        correlation.se[d, e] = correlation.se[e, d] = np.nan
    sizes, directions = np.linalg.eigh(correlation.value)
    if sizes[0] < 1e-3 and not (len(pairs) or flat.any()):
        involved = [name for name, part in zip(names, directions[:, 0]) if abs(part) > 0.1]
        notes.warn(
            f"the covariance matrix is at its boundary: {listing(involved)} determine each other, "
            "so the errors of their correlations are only a guide"
        )
