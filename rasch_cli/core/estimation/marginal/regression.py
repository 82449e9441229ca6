"""The terms of the latent regression."""

from dataclasses import dataclass

import numpy as np

from rasch_cli.errors import Notes, listing
from rasch_cli.model.arrays import Bools, Floats
from rasch_cli.model.responses import Responses


@dataclass(frozen=True)
class Terms:
    """An intercept, then covariates standardised over the persons, so the intercept is the mean."""

    names: tuple[str, ...]
    values: Floats
    centre: Floats
    unit: Floats
    # The weighted mean of each product of two terms.
    moments: Floats


def regression_terms(responses: Responses) -> Terms:
    count, covariates = responses.scores.n_persons, responses.covariates
    names = ("(intercept)", *(covariates.terms if covariates else ()))
    values = np.ones((count, len(names)))
    share = np.ones(count) if responses.weights is None else responses.weights
    share = share / share.sum()
    centre, unit = np.zeros(len(names)), np.ones(len(names))
    if covariates:
        centre[1:] = share @ covariates.values
        values[:, 1:] = covariates.values - centre[1:]
        unit = np.sqrt(share @ values**2)
        unit[unit <= 1e-12 * np.abs(centre)] = np.inf  # A constant becomes all zeros.
        values /= unit
    return Terms(names, values, centre, unit, (values.T * share) @ values)


def determined_terms(responses: Responses, terms: Terms, notes: Notes) -> Bools:
    """[dimensions, terms]: which coefficients have a finite estimate of their own.

    A term needs to differ from those before it among the persons whose score in the dimension is
    not extreme. A booklet that omits the dimension fails that, as does a group at its ceiling.
    """
    parts = responses.instrument.parts
    determined = np.ones((len(parts), len(terms.names)), bool)
    if len(terms.names) == 1:
        return determined
    for own, part in zip(determined, parts):
        scores = responses.scores.items(part.items)
        raw = scores.raw()
        placed = (raw > 0) & (raw < scores.sum_answered(part.layout.m))
        values = terms.values[
            placed if responses.weights is None else placed & (responses.weights > 0)
        ]
        rest = values.T @ values
        for k, size in enumerate(rest.diagonal().copy()):
            own[k] = rest[k, k] > 1e-9 * size
            if own[k]:
                rest -= np.outer(rest[k], rest[k] / rest[k, k])
        own[0] = True
    names = np.array(responses.instrument.dimensions)
    lost = [
        f"{t} in {listing(names[~d])}" for t, d in zip(terms.names, determined.T) if not d.all()
    ]
    if lost:
        notes.warn(
            "these terms of the regression are left out, as the other terms determine them or a "
            f"group has only extreme scores or no answers there: {'; '.join(lost)}"
        )
    return determined
