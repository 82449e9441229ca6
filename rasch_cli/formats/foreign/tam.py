"""TAM's `mod$xsi` under the PCM and PCM2 parameterisations, and its `mod$item`."""

import re

import numpy as np

from rasch_cli.errors import refuse
from rasch_cli.formats.foreign.items import ForeignItem
from rasch_cli.formats.foreign.wide import leading, loadings, numbered, refuse_items, row_names
from rasch_cli.formats.io.small_table import SmallTable, repeats
from rasch_cli.formats.io.sources import InputFile

_LABEL = re.compile(r"(.+)_(Cat|step)(\d{1,4})", re.DOTALL)
# Rating scale and many-facet models have parameters that belong to no single item.
_SHARED = re.compile(r"(.*:)?(Cat|step)\d+(:.*)?")


def read_tam(file: InputFile) -> list[ForeignItem]:
    table = SmallTable(file, [], "a table from TAM", ["", "xsi", "se.xsi", "item", "axsi_.cat1"])
    if table.has("AXsi_.Cat1"):
        return _from_item_table(table)
    table.source.require("xsi", "Write it with write.csv(mod$xsi) or write.csv(mod$item).")
    return _from_parameters(table)


def _from_parameters(table: SmallTable) -> list[ForeignItem]:
    labels, xsi = row_names(table), table.numbers("xsi")
    errors = np.abs(table.numbers("se.xsi"))
    refuse_items(table, np.isnan(xsi), "xsi is blank", "Write the table again.")
    refuse_items(table, repeats(labels), "a parameter is repeated", "Keep one row for each.")
    refuse_items(
        table,
        np.array([bool(_SHARED.fullmatch(label)) for label in labels]),
        "a parameter is shared between items",
        "For a rating scale model, import write.csv(mod$item) instead.",
    )
    rows: dict[str, dict[tuple[str, int], int]] = {}
    for row, label in enumerate(labels):
        match = _LABEL.fullmatch(label)
        name, kind, number = match.groups() if match else (label, "location", "0")
        rows.setdefault(name, {})[kind, int(number)] = row
    items, incomplete = [], []
    for name, own in rows.items():
        order = [own[place] for place in sorted(own)]
        counting = range(1, len(own) + 1)
        if sorted(own) in ([("Cat", k) for k in counting], [("location", 0)]):
            items.append(ForeignItem(name, xsi[order], errors[order]))
        elif sorted(own) == [("location", 0), *(("step", k) for k in counting[:-1])]:
            # PCM2 leaves out the last deviation, which makes their sum 0.
            deviations = xsi[order[1:]]
            items.append(ForeignItem(name, xsi[order[0]] + [*deviations, -deviations.sum()]))
        else:
            incomplete.append(f"item {name} has {', '.join(labels[row] for row in order)}")
    refuse(
        f"{table.name}: parameters are missing",
        incomplete,
        "An item needs ITEM_Cat1, ITEM_Cat2, ... or ITEM, ITEM_step1, ...; write all of mod$xsi.",
    )
    return items


def _from_item_table(table: SmallTable) -> list[ForeignItem]:
    """The logit of category k is B θ − AXsi_, where AXsi_ sums the steps up to k."""
    table.source.require("B.Cat1.Dim1", "Write all of mod$item.")
    sums = numbered(table, "AXsi_.Cat{}")
    first = numbered(table, "B.Cat1.Dim{}")
    slopes, factors = loadings(table, first, "Dim")
    for k in range(2, sums.shape[1] + 1):
        table.source.require(f"B.Cat{k}.Dim{first.shape[1]}", "Write all of mod$item.")
        scores = numbered(table, f"B.Cat{k}.Dim{{}}")[:, : first.shape[1]]
        # Allows for a table that was rounded to two decimals.
        uneven = (np.abs(scores - k * first) > 0.01 * k).any(axis=1) & np.isfinite(sums[:, k - 1])
        refuse_items(table, uneven, "categories are not scored 0, 1, 2, ...", "Fit a PCM.")
    return [
        ForeignItem(name, np.diff(own, prepend=0), slope=slope, factor=factor)
        for name, own, slope, factor in zip(row_names(table), leading(table, sums), slopes, factors)
    ]
