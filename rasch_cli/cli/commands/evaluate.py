"""`rasch evaluate`."""

from rasch_cli.api.evaluate import evaluate
from rasch_cli.cli import options as shared
from rasch_cli.cli.command import Command
from rasch_cli.cli.options import Option, section

command = Command(
    evaluate,
    Option("--min-kendall", "Exit 5 if an overall Kendall is lower."),
    *section(shared.READING, shared.COUNTED, *shared.RESPONSE_FILE),
    *shared.INHERITED_WEIGHTS,
    example="rasch evaluate scale1.csv --min-kendall 0.9",
)
