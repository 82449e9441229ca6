"""`rasch report`."""

import os
import sys
from typing import Any

from rasch_cli.api.report import report
from rasch_cli.cli.command import Command
from rasch_cli.cli.options import Option
from rasch_cli.errors import UsageError
from rasch_cli.formats.io.outputs import is_stream


def _html(output: str, given: dict[str, Any]) -> dict[str, Any]:
    if output == "-" and sys.stdout.isatty():
        raise UsageError("name an .html file with -o, or pipe the report.")
    if os.path.splitext(output)[1].lower() not in (".html", ".htm", "") and not is_stream(output):
        raise UsageError(f"{output}: the report is written as .html.")
    return {}


command = Command(
    report,
    Option("--title", "The heading."),
    example="rasch report scale1.csv constants.csv drift2.csv trend.csv -o report.html",
    output_help="Write the report to this .html file.  [default: stdout]",
    naming=_html,
)
