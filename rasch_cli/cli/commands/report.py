"""`rasch report`."""

import os
import sys
from typing import Any

from rasch_cli.api.report import report
from rasch_cli.cli import options as shared
from rasch_cli.cli.command import Command
from rasch_cli.cli.options import Option, section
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
    *section(
        shared.READING,
        Option("--responses", "Draw observed means against the first parameter table's curves."),
        Option("--by", "Draw them for each group of this column.", "COL"),
        *shared.RESPONSE_FILE,
    ),
    *shared.INHERITED_WEIGHTS,
    example="rasch report scale1.csv constants.csv drift2.csv -o report.html",
    output_help="Write the report to this .html file.  [default: stdout]",
    naming=_html,
)
