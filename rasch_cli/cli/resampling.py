"""The columns that `align --bootstrap` adds to the constants."""

from typing import Any

import numpy as np

from rasch_cli.cli.run import Run
from rasch_cli.core.numerics.parallel import threads
from rasch_cli.core.scaling.alignment import Constants
from rasch_cli.core.scaling.bootstrap import bootstrap
from rasch_cli.core.survey.variance import FEWEST_UNITS, count_distinct
from rasch_cli.errors import NotEstimable, listing
from rasch_cli.formats.io.writers import Table
from rasch_cli.model.calibration import Calibration
from rasch_cli.model.responses import Responses


def bootstrap_columns(
    run: Run,
    calibration: Calibration,
    responses: Responses,
    reference: int | None,
    tried: list[Constants],
    chosen: Constants,
    options: dict[str, Any],
) -> Table:
    if responses.clusters is not None and count_distinct(responses.clusters) < FEWEST_UNITS:
        raise NotEstimable(f"a bootstrap of clusters needs at least {FEWEST_UNITS} of them.")
    methods = [constants.method for constants in tried]
    count, jobs = options["bootstrap"], options["jobs"] or threads()
    result = bootstrap(
        calibration, responses, reference, methods, count, options["seed"], jobs, run.notes
    )
    dimensions, k = calibration.instrument.dimensions, methods.index(chosen.method)
    for name, r, r_se, s, s_se in zip(
        dimensions, chosen.r, result.r_se[k], chosen.s, result.s_se[k]
    ):
        run.notes.say(f"{name}: r {r:.3f} (se {r_se:.3f}), s {s:.3f} (se {s_se:.3f})")
    shares = (f"{name} {share:.0%}" for name, share in zip(methods, result.wins) if share == share)
    units = "persons" if responses.clusters is None else "clusters"
    run.notes.say(f"best in {count} replicates of {units}: {listing(shares)}")
    wins = np.repeat(result.wins, len(dimensions))
    return {"r_se": result.r_se.ravel(), "s_se": result.s_se.ravel(), "wins": wins}
