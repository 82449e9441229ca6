"""`fit_marginal`."""

from dataclasses import replace
from typing import Literal, Unpack

import numpy as np

from rasch_cli.api.calls import Call, operation
from rasch_cli.api.fitting import FitJob, FitOptions, FitResult, Iterations, Tolerance
from rasch_cli.api.parameters import Input, Names
from rasch_cli.api.results import Frame
from rasch_cli.core.estimation.marginal import calibrate
from rasch_cli.core.estimation.marginal.estimation import DEFAULTS
from rasch_cli.formats.tables.fits import coefficient_table
from rasch_cli.formats.tables.latent import latent_table


class MarginalResult(FitResult):
    latent = Frame()
    coefficients = Frame()


@operation
def fit_marginal(
    call: Call,
    responses: Input,
    *,
    model: Literal["pcm", "rsm"] = "pcm",
    anchors: Input | None = None,
    regress: Names = (),
    origin: Literal["persons", "items"] = "persons",
    max_iter: Iterations = DEFAULTS.max_iter,
    tol: Tolerance = DEFAULTS.tol,
    **options: Unpack[FitOptions],
) -> MarginalResult:
    """Calibrate all dimensions jointly by marginal maximum likelihood.

    Each dimension borrows from the others, which suits booklets and short
    scales.
    """
    job = FitJob.read(call, responses, anchors, (model, max_iter, tol), options, regress=regress)
    found = calibrate.fit_marginal(job.responses, job.anchors, job.settings, origin, call.notes)
    latent, coefficients = found.latent, found.latent.coefficients
    fitted = job.calibration("marginal", found.fit, found.pooled, regress=regress, origin=origin)
    spreads = np.sqrt(latent.variance.value).tolist()
    metrics = tuple(replace(m, latent_sd=sd) for m, sd in zip(fitted.metrics, spreads))
    fitted = replace(fitted, metrics=metrics)
    return job.result(
        MarginalResult,
        found.fit,
        fitted,
        latent=lambda: latent_table(latent, fitted),
        coefficients=lambda: coefficient_table(
            fitted.instrument.dimensions, latent.terms, coefficients.value, coefficients.se
        ),
    )
