"""`rasch check`."""

from rasch_cli.api.check import check
from rasch_cli.cli import options as shared
from rasch_cli.cli.command import Command
from rasch_cli.cli.options import Option, outputs

command = Command(
    check,
    shared.PARAMS,
    Option("--dif", "Test whether items work alike in these groups.", "COL"),
    Option("--strict", "Exit 5 if any item is flagged."),
    shared.SEED,
    *shared.RESPONSE_FILE,
    *shared.INHERITED_DESIGN,
    *outputs(
        reliability="Write each dimension's reliability.",
        dependence="Write residual correlations between items.",
        dif_table="Write each item's DIF in each group.",
    ),
    example="rasch check wave1.csv --params scale1.csv --dif group",
)
