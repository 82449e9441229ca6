"""Calibrate items by marginal maximum likelihood."""

from dataclasses import dataclass

import numpy as np

from rasch_cli.core.estimation import estimability
from rasch_cli.core.estimation.constraints import Anchors, build_constraints, starting_steps
from rasch_cli.core.estimation.fits import (
    Fit,
    Settings,
    Summary,
    pooled_or_blank,
    require_convergence,
)
from rasch_cli.core.estimation.marginal.estimation import Maximum, first_guess, maximise
from rasch_cli.core.estimation.marginal.latent import Latent, describe
from rasch_cli.core.estimation.marginal.regression import Terms, regression_terms
from rasch_cli.core.estimation.marginal.search import positive_inverse
from rasch_cli.core.survey.variance import lack_of_support
from rasch_cli.errors import Notes
from rasch_cli.model.arrays import Floats
from rasch_cli.model.responses import Responses


@dataclass(frozen=True)
class MarginalFit:
    fit: Fit
    pooled: Floats
    latent: Latent


def _check(responses: Responses, anchors: Anchors, model: str, notes: Notes) -> None:
    instrument, scores = responses.instrument, responses.scores
    if model == "rsm":
        estimability.check_rating_scale(instrument)
    estimability.check_categories(instrument, responses.counts, model, anchors)
    links = [
        estimability.links_from_scores(part.layout, scores.items(part.items))
        for part in instrument.parts
    ]
    estimability.check_linked(instrument, links, anchors)
    for blocks in estimability.separate_blocks(instrument, links, anchors, directed=True):
        notes.warn(
            f"{blocks}, which are linked in one direction only; the distance between them rests "
            "on the normal distribution alone"
        )


def _maximum(
    responses: Responses, terms: Terms, anchors: Anchors, settings: Settings, notes: Notes
) -> Maximum:
    by_dimension, steps, means, anchored = [], [], [], []
    for part in responses.instrument.parts:
        own = anchors.within(part)
        by_dimension.append(build_constraints(part.layout, settings.model, own))
        xi, shift = starting_steps(part.layout, responses.weighted_counts[part.categories], own)
        steps.append(xi)
        means.append(shift)
        anchored.append(own.any())
    guess = first_guess(np.concatenate(steps), np.array(means), terms)
    return maximise(responses, terms, by_dimension, np.array(anchored), guess, settings, notes)


def _covariance(maximum: Maximum, notes: Notes) -> Floats | None:
    """Of the steps, coefficients and covariances: a sandwich with weights or clusters."""
    likelihood = maximum.likelihood
    responses = likelihood.responses
    robust = not responses.design.is_simple
    answers = 1.0 * (responses.scores.sum_answered(responses.instrument.layout.m) > 0)
    if reason := lack_of_support(responses.design, answers, len(maximum.summit.x) * robust):
        notes.warn(f"the errors are blank: {reason}")
        return None
    notes.progress("computing errors")
    inverse = positive_inverse(likelihood.information())
    if robust:
        inverse = inverse @ likelihood.score_covariance() @ inverse
    covariance = likelihood.expand(likelihood.expand(inverse).T)
    return (covariance + covariance.T) / 2


def _centre_items(maximum: Maximum, values: Floats) -> Floats:
    """Move each unanchored dimension's origin to its mean item location, along the first axis."""
    instrument, free = maximum.likelihood.responses.instrument, maximum.likelihood.free
    moved = values.copy()
    for d, part in enumerate(instrument.parts):
        if not free[d, 0]:
            origin = part.layout.centring @ values[part.steps]
            moved[part.steps] -= origin
            moved[instrument.layout.n_steps + d * free.shape[1]] -= origin
    return moved


def _summaries(maximum: Maximum) -> list[Summary]:
    """The log-likelihood, parameters and iterations are the joint fit's on every row."""
    likelihood, summit = maximum.likelihood, maximum.summit
    return [
        Summary(
            part.name,
            int(factor.answering[likelihood.kind].sum()),
            part.layout.n_items,
            len(summit.x),
            summit.loglik,
            summit.iterations,
            summit.converged,
        )
        for part, factor in zip(likelihood.posterior.parts, likelihood.posterior.factors)
    ]


def fit_marginal(
    responses: Responses, anchors: Anchors, settings: Settings, origin: str, notes: Notes
) -> MarginalFit:
    """`origin` is `persons` or `items`: whose mean is 0 in the dimensions without anchors."""
    instrument, terms = responses.instrument, regression_terms(responses)
    size = instrument.layout.n_steps
    _check(responses, anchors, settings.model, notes)
    maximum = _maximum(responses, terms, anchors, settings, notes)
    summaries = _summaries(maximum)
    require_convergence(summaries, settings, notes)
    flat, covariance = maximum.parameters.flat(), None
    if settings.errors and maximum.summit.converged:
        covariance = _covariance(maximum, notes)
    if origin == "items":
        flat = _centre_items(maximum, flat)
        if covariance is not None:
            covariance = _centre_items(maximum, _centre_items(maximum, covariance).T)
    estimated = maximum.likelihood.free
    del maximum

    def fit_pooled() -> tuple[Floats, bool]:
        notes.progress("fitting all items as one dimension")
        free = Anchors.none(instrument.layout)
        pooled = _maximum(responses.pooled(), terms, free, settings, Notes())
        steps = pooled.parameters.flat()
        return (_centre_items(pooled, steps) if origin == "items" else steps)[:size], (
            pooled.summit.converged
        )

    xi = flat[:size]
    pooled = pooled_or_blank(instrument, xi, fit_pooled, notes)
    of_steps, of_prior = None, None
    if covariance is not None:
        of_steps, of_prior = covariance[:size, :size], covariance[size:, size:]
    latent = describe(flat[size:], of_prior, terms, instrument.dimensions, notes)
    for column in (latent.coefficients.value, latent.coefficients.se):
        column[:, 1:][~estimated[:, 1:]] = np.nan
    return MarginalFit(Fit(xi, of_steps, summaries), pooled, latent)
