"""`rasch fit-pairwise`."""

from typing import Any

from rasch_cli.cli.fitting import FitJob, fit_options, model_options
from rasch_cli.cli.run import Run, rasch_command
from rasch_cli.core.estimation.fits import Settings
from rasch_cli.core.estimation.pairwise.calibrate import fit_pairwise


@rasch_command("fit-pairwise")
@fit_options(Settings.max_iter, Settings.tol)
@model_options
def command(run: Run, model: str, **options: Any) -> None:
    """Calibrate each dimension by pairwise conditional likelihood.

    Assumes nothing about the distribution of persons. Each dimension's mean
    item location is 0, unless anchors fix it. Errors are sandwich errors.

    \b
    Example:
      rasch fit-pairwise wave1.csv --items items.csv -o fit1.csv
    """
    job = FitJob.read(run, model, options)
    fit, pooled = fit_pairwise(job.responses, job.anchors, job.settings, run.notes)
    calibration = job.calibration("pairwise", fit, pooled)
    job.suggest_marginal(calibration)
    job.write(fit, calibration)
