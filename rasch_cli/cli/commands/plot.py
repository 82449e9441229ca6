"""`rasch plot`."""

import os
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import click
import numpy as np

from rasch_cli.cli import options as shared
from rasch_cli.cli.counted import read_counted
from rasch_cli.cli.run import Run, rasch_command
from rasch_cli.errors import InputError, listing
from rasch_cli.formats.io.outputs import is_stream
from rasch_cli.formats.responses.reading import Reading
from rasch_cli.formats.tables.parameters import read_parameters
from rasch_cli.formats.tables.results import kind_of, read_result
from rasch_cli.model.calibration import Calibration

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMATS = ("svg", "png", "pdf")
# Each figure, and the options that it takes.
FIGURES = {
    "alignment": ("responses",),
    "curves": ("responses", "select"),
    "pooled": (),
    "wright": ("scores", "select"),
    "information": (),
    "drift": (),
    "trend": (),
}


@rasch_command("plot", "Write the figure to this .svg, .png or .pdf file.  [default: stdout]")
@click.argument("kind", type=click.Choice(list(FIGURES)), metavar="KIND")
@click.argument("tables", type=shared.INPUT, nargs=-1, metavar="[TABLE]...")
@click.option(
    "--format",
    type=click.Choice(FORMATS),
    help="The kind of file.  [default: by the name's ending; svg in a pipe]",
)
@shared.input_option("--scores", "Persons for wright. Repeat it for more waves.", multiple=True)
@shared.list_option("--select", "GLOB", "In curves and wright, draw only the items that match.")
@shared.input_option("--responses", "Observed shares for curves, or n and p for alignment.")
@shared.id_option
@shared.missing_option
@shared.weight_option
def command(
    run: Run, kind: str, tables: tuple[str, ...], format: str | None, **options: Any
) -> None:
    """Draw a figure of one KIND.

    \b
    From a parameter table:
      alignment    shares against thresholds, before and after alignment
      curves       each item's category and cumulative curves
      pooled       each dimension's parameters against the pooled fit's
      wright       thresholds, and the persons of any score tables
      information  test information and standard errors
    From the tables of link --drift, or of trend:
      drift        each item's change, with a panel for each table
      trend        means by wave and group

    \b
    Example:
      rasch plot alignment scale1.csv -o alignment.svg
    """
    format = _format(run.output, format)
    for name in ("responses", "select", "scores"):
        if options[name] and name not in FIGURES[kind]:
            users = " and ".join(figure for figure, names in FIGURES.items() if name in names)
            raise click.UsageError(f"--{name} is for {users}, not {kind}.")
    if not options["responses"] and any(options[n] for n in ("id_column", "missing", "weight")):
        raise click.UsageError("--id, --missing and --weight describe --responses.")
    if len(tables) > 1 and kind not in ("drift", "wright"):
        raise click.UsageError(f"{kind} is drawn from one table.")

    from rasch_cli.reporting.pictures import picture
    from rasch_cli.reporting.style import house_style

    with house_style():
        if kind in ("drift", "trend"):
            pages = _of_results(run, kind, tables or ["-"])
        else:
            pages = _of_parameters(run, kind, tables or ["-"], format == "pdf", options)
        content = picture(pages, format, run.notes)
    with run.outputs.open(run.output) as stream:
        stream.write(content)


def _format(output: str, asked: str | None) -> str:
    if output == "-" and sys.stdout.isatty():
        raise click.UsageError("name a .svg, .png or .pdf file with -o, or pipe the figure.")
    ending = os.path.splitext(output)[1][1:].lower()
    if ending in FORMATS:
        if asked not in (None, ending):
            raise click.UsageError(f"--format {asked} contradicts the name {output}.")
        return ending
    if not (asked or is_stream(output)):
        raise click.UsageError(f"{output}: figures are written as .svg, .png or .pdf.")
    return asked or "svg"


def _of_results(run: Run, kind: str, paths: Sequence[str]) -> Iterable["Figure"]:
    from rasch_cli.reporting.figures import drift, trend

    tables = [read_result(run.open(path), kind) for path in paths]
    if kind == "drift":
        return [drift.drift(tables)]
    if obstacle := trend.obstacle(tables[0]):
        raise InputError(f"{tables[0].name} {obstacle}.")
    return [trend.trend(tables[0])]


def _chosen(calibration: Calibration, patterns: Sequence[str]) -> list[int]:
    names = calibration.instrument.names
    if idle := [p for p in patterns if not any(map(Reading(select=[p]).selected, names))]:
        raise InputError(f"--select {listing(idle)} matches none of {listing(names, 10)}.")
    return [i for i, name in enumerate(names) if Reading(select=patterns).selected(name)]


def _of_parameters(
    run: Run, kind: str, paths: Sequence[str], paged: bool, options: dict[str, Any]
) -> Iterable["Figure"]:
    from rasch_cli.reporting.figures import alignment, curves, information, pooled

    if kind == "wright":
        return [_wright(run, paths, options)]
    name = run.open(paths[0]).name
    if kind == "alignment":
        return [alignment.alignment(read_counted(run, paths[0], options, ("n", "p"))[0])]
    calibration = read_parameters(run.open(paths[0]))
    if kind == "information":
        return [information.information(calibration)]
    if kind == "pooled":
        if np.isnan(calibration.xi_pooled).any():
            raise InputError(f"{name} has no pooled fit (xi_pooled); align --pooled supplies one.")
        return [pooled.pooled(calibration)]
    chosen = _chosen(calibration, options["select"])
    if len(chosen) > curves.MOST_IN_ONE_PICTURE and not paged:
        raise click.UsageError(
            f"one picture holds the curves of {curves.MOST_IN_ONE_PICTURE} items, not "
            f"{len(chosen):,}. Choose some with --select, or write a .pdf, which has pages."
        )
    responses = None
    if options["responses"]:
        from rasch_cli.cli.reading import fitted_responses

        # Items that are not drawn still place the persons, so all are read.
        responses = fitted_responses(
            run, options["responses"], calibration, options | {"select": ()}
        )
    return curves.curves(calibration, chosen, responses, paged)


def _wright(run: Run, paths: Sequence[str], options: dict[str, Any]) -> "Figure":
    from rasch_cli.formats.tables.measures import read_measures
    from rasch_cli.reporting.figures.wright import wright

    scores = [path for path in paths if kind_of(run.open(path)) == "scores"]
    others = [path for path in paths if path not in scores]
    if len(others) != 1:
        raise click.UsageError("wright is drawn from one parameter table, and any score tables.")
    calibration = read_parameters(run.open(others[0]))
    waves = [read_measures(run.open(path)) for path in (*scores, *options["scores"])]
    for wave in waves:
        if conflict := wave.conflict(calibration):
            raise InputError(
                f"{wave.name} {conflict} {run.open(others[0]).name}. Score with that table, or "
                "with one linked to it."
            )
    return wright(calibration, waves, _chosen(calibration, options["select"]))
