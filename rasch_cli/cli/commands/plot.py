"""`rasch plot`."""

import os
import sys
from typing import Any, get_args

from rasch_cli.api.plot import Format, plot
from rasch_cli.cli import options as shared
from rasch_cli.cli.command import Command
from rasch_cli.cli.options import Option, section
from rasch_cli.errors import UsageError
from rasch_cli.formats.io.outputs import is_stream

KINDS = """\b
KIND is, from a parameter table:
  alignment     shares against thresholds, before and after alignment
  curves        each item's category and cumulative curves
  expected      each item's expected score, with observed means
  pooled        each dimension's parameters against the pooled fit's
  wright        thresholds, and the persons of any score tables
  information   test information and standard errors
From the tables of check, of link --drift, or of trend:
  loadings      items on the first component of the residuals
  drift         each item's change, with a panel for each table
  trend         means by wave and group
From the table of describe:
  distribution  means and percentiles by wave and group
  levels        the shares at each level
  gaps          each group's mean less that of --versus"""


def _format(output: str, given: dict[str, Any]) -> dict[str, Any]:
    if output == "-" and sys.stdout.isatty():
        raise UsageError("name a .svg, .png or .pdf file with -o, or pipe the figure.")
    ending, asked = os.path.splitext(output)[1][1:].lower(), given.get("format")
    if ending in get_args(Format):
        if asked not in (None, ending):
            raise UsageError(f"--format {asked} contradicts the name {output}.")
        return {"format": ending}
    if not (asked or is_stream(output)):
        raise UsageError(f"{output}: figures are written as .svg, .png or .pdf.")
    return {}


command = Command(
    plot,
    Option("--format", "The kind of file.  [default: by the name's ending; svg in a pipe]"),
    Option("--scores", "Persons for wright. Repeat it for more waves."),
    Option("--select", "In curves, expected and wright, draw only the items that match.", "GLOB"),
    Option("--title", "A title over the figure.", "TEXT"),
    Option("--size", "Width and height, as in 7x4.5 (inches) or 17x11cm.", "WxH"),
    Option("--dpi", "Dots per inch of a PNG.  [default: 180]", "N"),
    *section(
        shared.READING,
        Option("--responses", "Answers for curves, expected or loadings; n and p for alignment."),
        Option("--by", "In expected, draw the means of each group of this column.", "COL"),
        *shared.RESPONSE_FILE,
    ),
    *shared.INHERITED_WEIGHTS,
    more_help=KINDS,
    example="rasch plot alignment scale1.csv -o alignment.svg",
    output_help="Write the figure to this .svg, .png or .pdf file.  [default: stdout]",
    naming=_format,
)
