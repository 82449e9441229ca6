"""`rasch thresholds`."""

from rasch_cli.api.thresholds import thresholds
from rasch_cli.cli.command import Command

command = Command(
    thresholds,
    example="rasch fit-pairwise wave1.csv --items items.csv | rasch thresholds",
)
