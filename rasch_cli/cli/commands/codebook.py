"""`rasch codebook`."""

from rasch_cli.api.codebook import codebook
from rasch_cli.cli import options as shared
from rasch_cli.cli.command import Command
from rasch_cli.cli.options import Option

command = Command(
    codebook,
    Option("--accept", "Write suspected missing codes, reversals and clear keys as settled."),
    shared.FACET,
    *shared.RESPONSE_FILE,
    *shared.SELECTION,
    example="rasch codebook wave1.csv --missing 9 -o draft.csv",
)
