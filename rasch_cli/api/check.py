"""`check`."""

from typing import Unpack

import numpy as np

from rasch_cli.api.calls import Call, gate, operation
from rasch_cli.api.options import DesignOptions, ResponseOptions, design_of
from rasch_cli.api.parameters import Input, Seed
from rasch_cli.api.responses import reading_of
from rasch_cli.api.results import Frame, Maker, Result
from rasch_cli.core.diagnostics.dif import differential_functioning
from rasch_cli.core.diagnostics.item_fit import item_fit
from rasch_cli.errors import InputError, listing
from rasch_cli.formats import limits
from rasch_cli.formats.responses.reading import read_for_instrument
from rasch_cli.formats.tables.checks import RELIABILITY, dependence_table, dif_table, item_table

SHOWN = ("dimension", "item", "n", "infit", "outfit", "fit_residual", "item_rest", "flag")


class CheckOptions(ResponseOptions, DesignOptions, total=False):
    pass


class CheckResult(Result):
    reliability = Frame()
    dependence = Frame()
    dif_table = Frame("--dif COL")


@operation
def check(
    call: Call,
    responses: Input,
    *,
    params: Input,
    dif: str | None = None,
    strict: bool = False,
    seed: Seed = 0,
    **options: Unpack[CheckOptions],
) -> CheckResult:
    """Check how well each item fits the model.

    Flags need an effect that matters as well as one that is clear of chance,
    measured from what the model expects of this very scale. The sampling design
    is the fit's, and applies to DIF.
    """
    calibration, notes = call.read_parameters(params), call.notes
    instrument, xi = calibration.instrument, calibration.logits
    record = design_of(options, calibration.method.design)
    reading = reading_of(
        options, design=record if dif else record.only("count"), keep=[dif] if dif else ()
    )
    data = read_for_instrument(call.open(responses), instrument, reading, notes)
    fit = item_fit(data.responses, xi, seed)
    flags = dict(fit.flags)
    further: dict[str, Maker] = {
        "reliability": lambda: RELIABILITY.of_rows(fit.reliability),
        "dependence": lambda: dependence_table(instrument, fit.dependence),
    }
    if dif:
        labels, groups = data.column(dif).groups()
        if len(labels) > limits.REGRESSION_TERMS:
            raise InputError(f"--dif {dif} is past the limit of {limits.REGRESSION_TERMS} groups.")
        found = differential_functioning(data.responses, xi, labels, groups, notes)
        flags["dif"] = np.bincount(found.item, found.flagged, len(instrument.items)) > 0
        further["dif_table"] = lambda: dif_table(instrument, labels, found)
    table = item_table(calibration, data.responses.counts, fit.statistics, flags)
    flagged = [f"{item} ({flag})" for item, flag in zip(table["item"], table["flag"]) if flag]
    notes.say(
        "reliability: " + listing(f"{r.dimension} {r.reliability:.2f}" for r in fit.reliability)
    )
    notes.say(f"{len(flagged)} of {len(instrument.items)} items are flagged")
    return gate(
        CheckResult(lambda: table, SHOWN, **further),
        "items are flagged",
        flagged if strict else [],
        "Run without --strict to keep the tables.",
    )
