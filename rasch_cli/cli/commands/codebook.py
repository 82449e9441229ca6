"""`rasch codebook`."""

from dataclasses import replace
from typing import Any

import click

from rasch_cli.cli import options as shared
from rasch_cli.cli.reading import reading_of
from rasch_cli.cli.run import Run, rasch_command
from rasch_cli.formats.codebook.draft import draft_codebook
from rasch_cli.formats.responses.raw import read_raw


@rasch_command("codebook")
@shared.main_input("responses")
@shared.id_option
@shared.selection_options
@shared.missing_option
@click.option(
    "--accept", is_flag=True, help="Write suspected missing codes and reversals as settled."
)
def command(run: Run, responses: str, accept: bool, **options: Any) -> None:
    """Draft a codebook, to edit and then pass to --items.

    Guesses dimensions from the column names and counts each item's codes. The
    note column points out suspected missing codes and reversed items, and a
    fit refuses the draft until they are settled.

    \b
    Example:
      rasch codebook wave1.csv --missing 9 -o draft.csv
    """
    reading = reading_of(options)
    raw = read_raw(run.open(responses), replace(reading.request(None), lenient=True), run.notes)
    table = draft_codebook(raw, reading.missing, accept, run.notes)
    run.write(table, shown=("item", "dimension", "min", "max", "reverse", "missing", "note"))
