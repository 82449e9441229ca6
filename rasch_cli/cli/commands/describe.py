"""`rasch describe`."""

from rasch_cli.api.describe import describe
from rasch_cli.cli import options as shared
from rasch_cli.cli.command import Command
from rasch_cli.cli.options import Option

command = Command(
    describe,
    Option("--by", "Also describe each group of these columns.", "COLS"),
    Option("--versus", "Add each other group of the last --by column less this one.", "LABEL"),
    Option("--percentiles", "Percentiles to add, as in 5,50,95.", "LIST"),
    Option("--levels", "Add the shares at or above these values, as in 400,475.", "LIST"),
    *shared.STATISTICS,
    Option("--missing", "Values of --by and --pv columns that mean no answer.", "[COL=]CODES"),
    Option(
        "--pv", "Columns of another program's plausible values; one pattern a dimension.", "GLOB"
    ),
    *shared.INHERITED_DESIGN,
    example="rasch describe scores1.parquet --by group --versus A --percentiles 10,90",
)
