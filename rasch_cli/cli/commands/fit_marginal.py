"""`rasch fit-marginal`."""

from rasch_cli.api.fit_marginal import fit_marginal
from rasch_cli.cli import options as shared
from rasch_cli.cli.command import Command
from rasch_cli.cli.options import Option, outputs

command = Command(
    fit_marginal,
    *shared.MODEL,
    shared.REGRESS,
    shared.SHAPE,
    Option("--origin", "Whose mean is 0 in dimensions without anchors."),
    *shared.FIT,
    *outputs(
        latent="Write latent means, variances and correlations, with errors.",
        coefficients="Write the coefficients of --regress, with errors.",
    ),
    example="rasch fit-marginal wave1.csv --items items.csv --latent latent.csv",
)
