"""`rasch fit-marginal`."""

from dataclasses import replace
from typing import Any

import click
import numpy as np

from rasch_cli.cli.fitting import FitJob, fit_options, model_options
from rasch_cli.cli.options import output_option, regress_option
from rasch_cli.cli.run import Run, rasch_command
from rasch_cli.core.estimation.marginal.calibrate import fit_marginal
from rasch_cli.core.estimation.marginal.estimation import DEFAULTS
from rasch_cli.core.estimation.marginal.latent import Estimate, Latent
from rasch_cli.formats.io.writers import Table
from rasch_cli.model.calibration import Calibration


@rasch_command("fit-marginal")
@fit_options(DEFAULTS.max_iter, DEFAULTS.tol)
@model_options
@regress_option
@click.option(
    "--origin",
    type=click.Choice(["persons", "items"]),
    default="persons",
    show_default=True,
    help="Whose mean is 0 in dimensions without anchors.",
)
@output_option("--latent", "Write latent means, variances and correlations, with errors.")
@output_option("--coefficients", "Write the coefficients of --regress, with errors.")
def command(run: Run, model: str, **options: Any) -> None:
    """Calibrate all dimensions jointly by marginal maximum likelihood.

    Persons are taken to be multivariate normal, within the covariates of
    --regress. Each dimension borrows from the others, which suits booklets
    and short scales.

    \b
    Example:
      rasch fit-marginal wave1.csv --items items.csv --latent latent.csv
    """
    job = FitJob.read(run, model, options)
    result = fit_marginal(job.responses, job.anchors, job.settings, options["origin"], run.notes)
    calibration = job.calibration("marginal", result.fit, result.pooled)
    spreads = np.sqrt(result.latent.variance.value).tolist()
    metrics = tuple(replace(m, latent_sd=sd) for m, sd in zip(calibration.metrics, spreads))
    calibration = replace(calibration, metrics=metrics)
    if options["latent"]:
        run.write(_latent_table(result.latent, calibration), options["latent"])
    if options["coefficients"]:
        run.write(_coefficient_table(result.latent, calibration), options["coefficients"])
    job.write(result.fit, calibration, joint=True)


def _latent_table(latent: Latent, calibration: Calibration) -> Table:
    names = calibration.instrument.dimensions
    columns = {"mean": latent.mean, "variance": latent.variance}
    for name, values, errors in zip(names, latent.correlation.value, latent.correlation.se):
        columns[f"cor_{name}"] = Estimate(values, errors)
    if len(latent.terms) > 1:
        columns["residual_variance"] = latent.residual
    table: Table = {"dimension": names}
    for name, estimate in columns.items():
        table |= {name: estimate.value, f"{name}_se": estimate.se}
    return table | {"calibration": [metric.calibration for metric in calibration.metrics]}


def _coefficient_table(latent: Latent, calibration: Calibration) -> Table:
    names = calibration.instrument.dimensions
    return {
        "dimension": [name for name in names for _ in latent.terms],
        "term": list(latent.terms) * len(names),
        "estimate": latent.coefficients.value.ravel(),
        "se": latent.coefficients.se.ravel(),
    }
