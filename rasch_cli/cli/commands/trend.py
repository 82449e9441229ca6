"""`rasch trend`."""

from rasch_cli.api.trend import trend
from rasch_cli.cli import options as shared
from rasch_cli.cli.command import Command
from rasch_cli.cli.options import Option

command = Command(
    trend,
    Option("--by", "Report each group of this column.", "COL"),
    *shared.STATISTICS,
    *shared.INHERITED_DESIGN,
    example="rasch trend scores1.parquet scores2.parquet",
)
