"""Fit a calibration again, as it was fitted, to reweighted responses."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from rasch_cli.core.diagnostics.delivery import implied_covariates
from rasch_cli.core.estimation.constraints import Anchors
from rasch_cli.core.estimation.fits import Settings
from rasch_cli.core.estimation.pairwise.calibrate import Starts, fit_pairwise
from rasch_cli.core.scaling.shares import shares
from rasch_cli.errors import Notes
from rasch_cli.model.calibration import Calibration
from rasch_cli.model.instrument import level_key
from rasch_cli.model.responses import Responses

# From the first fit, a Newton step this short is the last: it errs by about its square.
NEAR = 0.05


def _anchors(fitted: Calibration) -> Anchors:
    """The anchors of a fit: steps without error are fixed, and otherwise the location is."""
    layout = fitted.instrument.layout
    marked = np.array(["anchored" in status for status in fitted.status])
    fixed = marked & ~(fitted.xi_se > 1e-9)
    located = layout.item_means(1.0 * (marked & ~fixed)) > 0
    return Anchors(
        np.where(fixed, fitted.xi, np.nan),
        np.where(located, layout.item_means(fitted.xi), np.nan),
        {level_key(s.dimension, s.level): s.value for s in fitted.severities if s.se == 0},
    )


def refitter(fitted: Calibration) -> Callable[[Responses], Calibration]:
    """`fitted` is in fitted logits. Only the steps, pooled steps and shares are made again."""
    method, anchors = fitted.method, _anchors(fitted)
    model = method.model or "pcm"
    starts: Starts = {}

    def refit(responses: Responses) -> Calibration:
        if method.estimator in ("pairwise", "components"):
            settings = Settings(model, tol=NEAR if starts else 1e-6, errors=False)
            fit, pooled = fit_pairwise(responses, anchors, settings, Notes(), starts)
        else:
            from rasch_cli.core.estimation.marginal.calibrate import fit_marginal

            settings = Settings(model, max_iter=200, tol=2e-4, errors=False)
            data, shape = (
                replace(responses, covariates=implied_covariates(responses)),
                method.shape or "normal",
            )
            result = fit_marginal(data, anchors, settings, method.origin, Notes(), shape)
            fit, pooled = result.fit, result.pooled
        xi = fit.xi / fitted.per_step("alpha") + np.nan_to_num(fitted.per_step("link_shift"))
        own = Calibration.of_steps(fitted.instrument, fit.xi, severities=fit.severities)
        return replace(fitted, xi=xi, xi_pooled=pooled, p=shares(responses, own, Notes()))

    return refit
