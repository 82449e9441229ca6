"""`rasch fit-pairwise`."""

from rasch_cli.api.fit_pairwise import fit_pairwise
from rasch_cli.cli import options as shared
from rasch_cli.cli.command import Command

command = Command(
    fit_pairwise,
    *shared.MODEL,
    *shared.FIT,
    example="rasch fit-pairwise wave1.csv --items items.csv -o fit1.csv",
)
