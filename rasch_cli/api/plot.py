"""`plot`."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Literal, Unpack

import numpy as np

from rasch_cli.api.calls import Call, operation
from rasch_cli.api.parameters import Input, Inputs, Names
from rasch_cli.api.responses import CountingOptions, fitted_responses, read_counted, refuse_idle
from rasch_cli.api.results import Document
from rasch_cli.errors import InputError, UsageError, listing
from rasch_cli.formats.io.sources import InputFile
from rasch_cli.formats.tables.parameters import read_parameters
from rasch_cli.formats.tables.results import kind_of, read_result
from rasch_cli.model.calibration import Calibration
from rasch_cli.model.instrument import matching

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Kind = Literal["alignment", "curves", "pooled", "wright", "information", "drift", "trend"]
Format = Literal["svg", "png", "pdf"]
# Each option that only some figures take, and those figures.
TAKEN_BY = {
    "responses": ("alignment", "curves"),
    "select": ("curves", "wright"),
    "scores": ("wright",),
}


@operation
def plot(
    call: Call,
    kind: Kind,
    *tables: Input,
    format: Format = "svg",
    scores: Inputs = (),
    select: Names = (),
    responses: Input | None = None,
    **options: Unpack[CountingOptions],
) -> Document:
    """Draw a figure of one kind."""
    for name, figures in TAKEN_BY.items():
        if name in call.given and kind not in figures:
            raise UsageError(f"{call.flag(name)} is for {' and '.join(figures)}, not {kind}.")
    refuse_idle(call, responses)
    if len(tables) > 1 and kind not in ("drift", "wright"):
        raise UsageError(f"{kind} is drawn from one table.")
    files = call.open_all(tables)

    from rasch_cli.reporting.pictures import picture
    from rasch_cli.reporting.style import house_style

    with house_style():
        pages: Iterable[Figure]
        if kind in ("drift", "trend"):
            pages = [_of_results(kind, files)]
        elif kind == "wright":
            pages = [
                _wright(files, call.open_all(scores) if "scores" in call.given else [], select)
            ]
        elif kind == "curves":
            pages = _curves(call, files[0], select, responses, format == "pdf", options)
        else:
            pages = [_of_parameters(call, kind, tables[0], responses, options)]
        return Document(picture(pages, format, call.notes), format)


def _of_results(kind: str, files: Sequence[InputFile]) -> "Figure":
    from rasch_cli.reporting.figures import drift, trend

    tables = [read_result(file, kind) for file in files]
    if kind == "drift":
        return drift.drift(tables)
    if obstacle := trend.obstacle(tables[0]):
        raise InputError(f"{tables[0].name} {obstacle}.")
    return trend.trend(tables[0])


def _chosen(calibration: Calibration, patterns: Sequence[str]) -> list[int]:
    index = calibration.instrument.index
    if idle := [pattern for pattern in patterns if not matching(pattern, index)]:
        names = listing(calibration.instrument.names, 10)
        raise InputError(f"--select {listing(idle)} matches none of {names}.")
    return sorted({index[name] for p in patterns or ["*"] for name in matching(p, index)})


def _of_parameters(
    call: Call, kind: str, table: Input, responses: Input | None, options: CountingOptions
) -> "Figure":
    from rasch_cli.reporting.figures import alignment, information, pooled

    if kind == "alignment":
        return alignment.alignment(read_counted(call, table, responses, options, ("n", "p")))
    file = call.open(table)
    calibration = read_parameters(file)
    if kind == "information":
        return information.information(calibration)
    if np.isnan(calibration.xi_pooled).any():
        raise InputError(f"{file.name} has no pooled fit (xi_pooled); align --pooled supplies one.")
    return pooled.pooled(calibration)


def _curves(
    call: Call,
    file: InputFile,
    select: Sequence[str],
    responses: Input | None,
    paged: bool,
    options: CountingOptions,
) -> Iterable["Figure"]:
    from rasch_cli.reporting.figures import curves

    calibration = read_parameters(file)
    chosen = _chosen(calibration, select)
    if len(chosen) > curves.MOST_IN_ONE_PICTURE and not paged:
        raise UsageError(
            f"one picture holds the curves of {curves.MOST_IN_ONE_PICTURE} items, not "
            f"{len(chosen):,}. Choose some with --select, or write a .pdf, which has pages."
        )
    # Items that are not drawn still place the persons, so all are read.
    data = None
    if responses is not None:
        data = fitted_responses(call, responses, calibration, options, whole=False)
    return curves.curves(calibration, chosen, data, paged)


def _wright(
    files: Sequence[InputFile], scores: Sequence[InputFile], select: Sequence[str]
) -> "Figure":
    from rasch_cli.formats.tables.measures import read_measures
    from rasch_cli.reporting.figures.wright import wright

    others = [file for file in files if kind_of(file) != "scores"]
    if len(others) != 1:
        raise UsageError("wright is drawn from one parameter table, and any score tables.")
    calibration = read_parameters(others[0])
    waves = [read_measures(file) for file in (*files, *scores) if file is not others[0]]
    for wave in waves:
        if conflict := wave.conflict(calibration):
            raise InputError(
                f"{wave.name} {conflict} {others[0].name}. Score with that table, or with one "
                "linked to it."
            )
    return wright(calibration, waves, _chosen(calibration, select))
