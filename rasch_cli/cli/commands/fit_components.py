"""`rasch fit-components`."""

from typing import Any

import click

from rasch_cli.cli.fitting import FitJob, fit_options
from rasch_cli.cli.options import output_option
from rasch_cli.cli.run import Run, rasch_command
from rasch_cli.core.estimation import constraints as designs
from rasch_cli.core.estimation.fits import Settings
from rasch_cli.core.estimation.pairwise.calibrate import fit_pairwise
from rasch_cli.formats.io.writers import Table
from rasch_cli.model.calibration import Calibration


@rasch_command("fit-components")
@fit_options(Settings.max_iter, Settings.tol)
@click.option(
    "--components",
    type=click.IntRange(1, 4),
    default=4,
    show_default=True,
    help="How many of location, spread, skewness and kurtosis to fit.",
)
@output_option("--component-table", "Write each item's components and their errors.")
def command(run: Run, components: int, component_table: str | None, **options: Any) -> None:
    """Calibrate with each item's steps on a polynomial trend.

    The pairwise fit of Andrich and Luo (2003). Fewer components than steps
    steady sparse categories, and can bridge an empty one.

    \b
    Example:
      rasch fit-components wave1.csv --items items.csv --components 2
    """
    job = FitJob.read(run, f"pc{components}", options)
    fit, pooled = fit_pairwise(job.responses, job.anchors, job.settings, run.notes)
    calibration = job.calibration("components", fit, pooled)
    job.suggest_marginal(calibration)
    if component_table:
        run.write(_component_table(calibration, components), component_table)
    job.write(fit, calibration)


def _component_table(calibration: Calibration, count: int) -> Table:
    instrument = calibration.instrument
    values, errors = designs.components(instrument.layout, calibration.xi, calibration.cov, count)
    table: Table = {"dimension": [i.dimension for i in instrument.items], "item": instrument.names}
    for k, name in enumerate(designs.COMPONENTS):
        table |= {name: values[:, k], f"{name}_se": errors[:, k]}
    return table
