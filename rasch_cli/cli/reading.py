"""Read responses as a command's options ask."""

from dataclasses import replace
from typing import Any

from rasch_cli.cli.run import Run
from rasch_cli.core.estimation.fits import item_counts
from rasch_cli.errors import InputError, listing
from rasch_cli.formats.codebook.codes import parse_missing
from rasch_cli.formats.responses.reading import Reading, read_for_instrument
from rasch_cli.model.calibration import Calibration
from rasch_cli.model.responses import Responses


def reading_of(options: dict[str, Any]) -> Reading:
    """Collect whichever of the reading options a command has."""
    names = ("select", "exclude", "weight", "cluster", "regress", "keep")
    return Reading(
        id=options.get("id_column"),
        missing=parse_missing("|".join(options.get("missing", ()))),
        **{name: options[name] for name in names if options.get(name)},
    )


def fitted_responses(
    run: Run, path: str, calibration: Calibration, options: dict[str, Any]
) -> Responses:
    """The responses behind a table, with the weights, clusters and covariates of its fit."""
    method, given = calibration.method, reading_of(options)
    reading = replace(
        given,
        weight=given.weight or method.weight or None,
        cluster=given.cluster or method.cluster or None,
        regress=method.regress,
    )
    data = read_for_instrument(run.open(path), calibration.instrument, reading, run.notes)
    weights = data.responses.weights
    return data.responses if weights is None else data.responses.persons(weights.nonzero()[0])


def with_counts(calibration: Calibration, responses: Responses, path: str) -> Calibration:
    """The calibration with `n` and `p` from these responses."""
    n, p = item_counts(responses)
    layout = calibration.instrument.layout
    shares = p[layout.step_start[:-1]]
    if lacking := [name for name, v in zip(calibration.instrument.names, shares) if v != v]:
        raise InputError(
            f"{path} has no responses to {listing(lacking)}. Delete their rows from the parameter "
            "table, or use the responses that it was fitted to."
        )
    return replace(calibration, n=n, p=p)
