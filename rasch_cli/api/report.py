"""`report`."""

from typing import Unpack

from rasch_cli.api.calls import Call, operation
from rasch_cli.api.options import FileOptions
from rasch_cli.api.parameters import Input
from rasch_cli.api.results import Document


@operation
def report(
    call: Call, *tables: Input, title: str = "Measurement report", **options: Unpack[FileOptions]
) -> Document:
    """Write one HTML file of findings, figures and tables, which needs no network.

    Give any of the tables that the other commands write, with the waves of each
    kind in order. Each is known by its columns.
    """
    from rasch_cli.reporting.study import read_study

    study = read_study(list(dict.fromkeys(call.open_all(tables))))

    from rasch_cli.reporting.page import page

    return Document(page(study, title, call.step(), call.notes).encode(errors="replace"), "html")
