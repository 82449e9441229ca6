"""`rasch score`."""

from rasch_cli.api.score import score
from rasch_cli.cli import options as shared
from rasch_cli.cli.command import Command
from rasch_cli.cli.options import Option, section

command = Command(
    score,
    Option("--params", "The parameter table. Repeat it to give one for each response file."),
    Option(
        "--method", "Weighted likelihood, or the posterior mean, which borrows across dimensions."
    ),
    Option("--keep", "Columns or patterns to copy into the table.", "COLS"),
    Option("--long", "One row per person and dimension."),
    Option("--table", "Write the raw score to measure table instead."),
    *section(
        "Population",
        Option("--plausible", "Add N plausible values for each dimension.", "N"),
        shared.REGRESS,
        shared.SHAPE,
        Option("--population", "A latent table to use, instead of estimating one."),
        shared.SEED,
    ),
    *shared.RESPONSE_FILE,
    *shared.SELECTION,
    *shared.OMISSIONS,
    *shared.INHERITED_DESIGN,
    example="rasch score wave1.csv --params scale1.csv --plausible 10 --regress group",
)
