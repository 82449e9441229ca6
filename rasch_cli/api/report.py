"""`report`."""

from typing import Unpack

from rasch_cli.api.calls import Call, operation
from rasch_cli.api.parameters import Input
from rasch_cli.api.plot import grouped_responses, refuse_idle_by
from rasch_cli.api.responses import CountingOptions
from rasch_cli.api.results import Document
from rasch_cli.errors import UsageError


@operation
def report(
    call: Call,
    *tables: Input,
    title: str = "Measurement report",
    responses: Input | None = None,
    by: str | None = None,
    **options: Unpack[CountingOptions],
) -> Document:
    """Write one HTML file of findings, figures and tables, which needs no network.

    Give any of the tables that the other commands write, with the waves of each
    kind in order. Each is known by its columns. Tables on different scales
    are refused.
    """
    from rasch_cli.reporting.study import read_study

    refuse_idle_by(call, responses)
    study = read_study(list(dict.fromkeys(call.open_all(tables))))
    if responses is not None:
        if not study.scales:
            raise UsageError("--responses are drawn against a parameter table, so give one.")
        calibration = study.scales[0][1]
        study.answers = calibration, grouped_responses(call, responses, calibration, options, by)
        study.files.append((call.open(responses), "responses"))

    from rasch_cli.reporting.page import page

    return Document(page(study, title, call.step(), call.notes).encode(errors="replace"), "html")
