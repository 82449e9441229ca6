"""`rasch fit-components`."""

from rasch_cli.api.fit_components import fit_components
from rasch_cli.cli import options as shared
from rasch_cli.cli.command import Command
from rasch_cli.cli.options import Option, outputs

command = Command(
    fit_components,
    Option("--components", "How many of location, spread, skewness and kurtosis to fit."),
    *shared.FIT,
    *outputs(component_table="Write each item's components and their errors."),
    example="rasch fit-components wave1.csv --items items.csv --components 2",
)
