"""`score --table`: the measure for each raw score of a person who answers every item."""

from collections.abc import Sequence

import numpy as np

from rasch_cli.core.persons.wle import conversion_table
from rasch_cli.errors import InputError, Notes
from rasch_cli.formats.io.cells import number
from rasch_cli.formats.io.writers import Table
from rasch_cli.formats.responses.options import Reading
from rasch_cli.formats.tables.score_table import CONVERSION
from rasch_cli.model.calibration import Calibration
from rasch_cli.model.instrument import Item
from rasch_cli.model.layout import Layout

NORMAL_95 = 1.959963984540054


def _lowest_sum(items: Sequence[Item]) -> float:
    """What the form's own codes add up to at raw score 0, once reversed items are turned.

    NaN unless every item's codes run in steps of 1, since a sum then has no one raw score.
    """
    total = 0.0
    for item in items:
        codes = [number(code) for group in item.observed_codes for code in group]
        values = np.array(codes, float)
        if len(values) != len(item.codes) or set(np.diff(values)) not in ({1}, {-1}):
            return np.nan
        declared = np.array([number(code) for group in item.codes for code in group], float)
        turned = declared.min() + declared.max() - values[0]
        total += values[0] if values[1] > values[0] else turned
    return total


def conversion(calibration: Calibration, reading: Reading, notes: Notes) -> Table:
    instrument, rows = calibration.instrument, []
    reading.check_selection(instrument.names, notes)
    chosen = np.array([reading.selected(name) for name in instrument.names])
    if not chosen.any():
        raise InputError("no items are left. Check --select and --exclude.")
    for part, metric in zip(instrument.parts, calibration.metrics):
        if not (own := chosen[part.items]).any():
            continue
        steps = calibration.logits[part.steps][own[part.layout.item_of_step]]
        measures = conversion_table(Layout(part.layout.m[own]), steps)
        lowest = _lowest_sum(
            [item for item, used in zip(instrument.items[part.items], own) if used]
        )
        values = measures.theta / metric.alpha + metric.s, measures.se / metric.alpha
        for raw, (theta, se) in enumerate(zip(*values)):
            row = {"dimension": part.name, "raw": raw, "theta": theta, "se": se}
            row |= {"extreme": measures.extreme[raw], "scale": metric.scale, "sum": lowest + raw}
            margin = NORMAL_95 * se
            rows.append(
                row | {"lower": theta - margin, "upper": theta + margin, "sdc": 2**0.5 * margin}
            )
    return CONVERSION.of_rows(rows)
