"""`rasch check`."""

from rasch_cli.api.check import check
from rasch_cli.cli import options as shared
from rasch_cli.cli.command import Command
from rasch_cli.cli.options import Option, outputs

command = Command(
    check,
    shared.PARAMS,
    Option(
        "--dif",
        "Test whether items work alike in each column's groups. Add :num to a quantity.",
        "COLS",
    ),
    Option("--strict", "Exit 5 if any item is flagged."),
    Option("--seed", "Has no effect, since nothing is drawn at random."),
    *shared.RESPONSE_FILE,
    *shared.INHERITED_DESIGN,
    *outputs(
        summary="Write each dimension's fit, dimensionality, reliability and targeting.",
        persons="Write each person's fit.",
        categories="Write who chose each code or option of each item.",
        reliability="Write each dimension's reliability.",
        dependence="Write residual correlations between items.",
        dif_table="Write each item's DIF in each group.",
    ),
    example="rasch check wave1.csv --params scale1.csv --dif group",
)
