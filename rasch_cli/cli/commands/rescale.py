"""`rasch rescale`."""

from rasch_cli.api.rescale import rescale
from rasch_cli.cli import options as shared
from rasch_cli.cli.command import Command
from rasch_cli.cli.options import Option, section

command = Command(
    rescale,
    *section(
        "By a sample",
        Option("--mean", "The mean that the persons of --on shall have.", "M"),
        Option("--sd", "Their standard deviation.", "S"),
        Option("--on", "A score table, best with plausible values.", "SCORES"),
    ),
    *section(
        "Or directly",
        Option("--range", "What the lowest and highest possible measures shall read.", "LOW,HIGH"),
        Option("--multiply", "A in A × value + B.", "A"),
        Option("--add", "B in A × value + B.", "B"),
    ),
    *shared.INHERITED_WEIGHTS,
    example="rasch rescale scale1.csv --mean 500 --sd 100 --on scores1.parquet",
)
