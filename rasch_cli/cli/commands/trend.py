"""`rasch trend`."""

from rasch_cli.api.trend import trend
from rasch_cli.cli import options as shared
from rasch_cli.cli.command import Command
from rasch_cli.cli.options import Option

command = Command(
    trend,
    Option("--by", "Report each group of this column.", "COL"),
    *shared.STATISTICS,
    Option("--missing", "Values of the --by column that mean no answer.", "[COL=]CODES"),
    *shared.INHERITED_DESIGN,
    example="rasch trend scores1.parquet scores2.parquet",
)
