"""Each item's expected score along the scale, with the means that were observed."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from rasch_cli.model.calibration import Calibration
from rasch_cli.model.responses import Responses
from rasch_cli.reporting import style
from rasch_cli.reporting.figures.item_curves import item_curves
from rasch_cli.reporting.figures.sheet import Sheet, Spacing
from rasch_cli.reporting.names import unit_name

ITEMS_PER_PAGE, MOST_TICKS = 12, 7
MOST_GROUPS = len(style.MARKERS)
WIDEST_CODE = 0.9


def _look(group: int) -> dict:
    return style.but(style.series(group), markersize=3.2, linewidth=0.6, linestyle="-")


def expected(
    calibration: Calibration,
    chosen: Sequence[int],
    groups: Mapping[str, Responses],
    paged: bool = False,
    frame: style.Frame = style.PLAIN,
) -> Iterator[Figure]:
    """The `chosen` items in one figure, or `paged`. The `groups` are by their labels."""
    items = item_curves(calibration, chosen, list(groups.values()))
    count = min(len(items), ITEMS_PER_PAGE) if paged else len(items)
    widest = max(style.text_width(style.fit(c, WIDEST_CODE)) for item in items for c in item.codes)
    least = 2.1 + max(widest, 0.3)
    width = frame.width or style.WIDTH * (1 if count <= 24 else 2)
    columns = int(np.clip(width / least + 0.01, 1, 2 if count == 4 else count))
    cell_width = width / max(columns, 1 + (count == 1))
    spacing = Spacing(cell_width, 0.6 + 0.6 * cell_width, widest + 0.4, 0.3, 0.5)
    legend = [(name, style.swatch(**_look(g))) for g, name in enumerate(groups)]
    legend = [("Model", style.swatch(color=style.INK)), *legend] if groups else []
    sheet = Sheet(count, columns, spacing, frame, legend)
    for page in sheet.pages(items, [f"θ ({unit_name(calibration)})"]):
        for number, (cell, item) in enumerate(page):
            [axes], theta, score = cell.panels, item.grid(1.5), np.arange(len(item.codes))
            listed = score[:: -(-len(item.xi) // (MOST_TICKS - 1))]
            ticks = {k: style.fit(item.codes[k], WIDEST_CODE) for k in listed}
            cell.scales(theta, score[-1], ticks, "" if number % columns else "Mean answer")
            axes.plot(theta, score @ item.probabilities(theta), color=style.INK)
            for g, (at, shares) in enumerate(item.observed):
                axes.plot(at, score @ shares, **_look(g))
            cell.name(item.name, item.dimension)
        yield sheet.figure
