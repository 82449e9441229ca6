"""`thresholds`."""

from dataclasses import replace
from typing import Unpack

from rasch_cli.api.calls import Call, operation
from rasch_cli.api.options import FileOptions
from rasch_cli.api.parameters import Input
from rasch_cli.api.results import Result


@operation
def thresholds(call: Call, parameters: Input, **options: Unpack[FileOptions]) -> Result:
    """Add item locations, step deviations and Thurstone thresholds.

    The new columns are delta, delta_se, tau, thurstone and thurstone_se. Later
    commands keep them up to date.
    """
    calibration = call.read_parameters(parameters)
    return call.parameter_result(Result, replace(calibration, has_thresholds=True))
