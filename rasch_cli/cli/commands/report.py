"""`rasch report`."""

import os
import sys

import click

from rasch_cli.cli.options import INPUT
from rasch_cli.cli.run import Run, rasch_command
from rasch_cli.formats.io.outputs import is_stream


@rasch_command("report", "Write the report to this .html file.  [default: stdout]")
@click.argument("tables", type=INPUT, nargs=-1, metavar="[TABLE]...")
@click.option("--title", default="Measurement report", show_default=True, help="The heading.")
def command(run: Run, tables: tuple[str, ...], title: str) -> None:
    """Write one HTML file of findings, figures and tables, which needs no network.

    Give any of the tables from the fits, align, evaluate, check, link, score
    and trend, with the waves of each kind in order. Each is known by its columns.

    \b
    Example:
      rasch report scale1.csv constants.csv drift2.csv trend.csv -o report.html
    """
    if run.output == "-" and sys.stdout.isatty():
        raise click.UsageError("name an .html file with -o, or pipe the report.")
    ending = os.path.splitext(run.output)[1].lower()
    if ending not in (".html", ".htm", "") and not is_stream(run.output):
        raise click.UsageError(f"{run.output}: the report is written as .html.")

    from rasch_cli.reporting.study import read_study

    study = read_study([run.open(path) for path in dict.fromkeys(tables or ["-"])])

    from rasch_cli.reporting.page import page

    content = page(study, title, run.step(), run.notes).encode(errors="replace")
    with run.outputs.open(run.output) as stream:
        stream.write(content)
