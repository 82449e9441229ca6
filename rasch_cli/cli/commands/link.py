"""`rasch link`."""

from rasch_cli.api.link import link
from rasch_cli.cli.command import Command
from rasch_cli.cli.options import Option, outputs

command = Command(
    link,
    Option("--to", "An earlier parameter table, whose scale is kept. Repeat it for a bank."),
    Option("--min-anchors", "Fewest stable items that a dimension needs."),
    *outputs(drift="Write each item's change and whether it served as an anchor."),
    example="rasch link fit2.csv --to scale1.csv --drift drift2.csv -o scale2.csv",
)
