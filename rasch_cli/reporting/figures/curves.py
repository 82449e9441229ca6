"""The paper's Figure 1: an item's category and cumulative curves, with ξ, δ and λ marked."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rasch_cli.model.arrays import Floats
from rasch_cli.model.calibration import Calibration
from rasch_cli.model.responses import Responses
from rasch_cli.reporting import style
from rasch_cli.reporting.figures.item_curves import ItemCurves, item_curves
from rasch_cli.reporting.figures.sheet import Cell, Sheet, Spacing
from rasch_cli.reporting.names import unit_name

ITEMS_PER_PAGE = 4
# Longer items get a colour ramp, and labels on their first and last steps only.
MOST_LABELLED_STEPS = 10
# In inches: a line of the key to an item's codes, its swatch, and the widest code.
KEY_LINE, SWATCH, WIDEST_CODE = 0.18, 0.3, 1.7
_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


def spread(wanted: Floats, gap: float, low: float, high: float) -> Floats:
    """Places as near to those `wanted` as they can be while `gap` apart and within the limits."""
    order = np.argsort(wanted, kind="stable")
    offsets = gap * np.arange(len(wanted))
    runs: list[list[float]] = []
    for value in wanted[order] - offsets:
        runs.append([value])
        while len(runs) > 1 and np.mean(runs[-2]) > np.mean(runs[-1]):
            runs[-2:] = [runs[-2] + runs[-1]]
    starts = np.array([np.mean(run) for run in runs for _ in run])
    return (np.clip(starts, low, high - offsets[-1]) + offsets)[np.argsort(order)]


def _mark(axes: Axes, marks: Sequence[tuple[str, float, float]]) -> None:
    """Lead each (label, θ, probability) up to its label above the panel."""
    low, high = axes.get_xlim()
    width = axes.bbox.width / axes.figure.dpi
    gap = (high - low) * (max(style.text_width(mark[0]) for mark in marks) + 0.04) / width
    places = spread(np.array([x for _, x, _ in marks]), gap, low + gap / 2, high - gap / 2)
    path = []
    for (label, x, y), place in zip(marks, places):
        path += [(x, y), (x, 1.0), (place, 1.08), (np.nan, np.nan)]
        axes.text(place, 1.1, label, ha="center", va="bottom")
    axes.plot(*np.array(path).T, color=style.GREY, linewidth=0.6, clip_on=False, zorder=1.8)


def _score_look(score: int, highest: int) -> dict[str, Any]:
    if highest <= MOST_LABELLED_STEPS:
        return style.series(score)
    return {"color": colormaps["viridis"](0.9 * score / highest), "marker": "o", "linestyle": "-"}


def _at_or_above(shares: Floats) -> Floats:
    return np.cumsum(shares[::-1], axis=0)[::-1]


def _draw(cell: Cell, item: ItemCurves) -> None:
    (left, right), theta = cell.panels, item.grid(2.5)
    cell.scales(theta, 1, {0: "0", 0.5: "0.5", 1: "1"}, "Probability")
    for axes, first, shown in ((left, 0, np.asarray), (right, 1, _at_or_above)):
        heights = shown(item.probabilities(theta))
        for score in range(first, len(heights)):
            look = _score_look(score, len(item.xi))
            axes.plot(theta, heights[score], **style.but(look, marker=""))
            for at, shares in item.observed:
                axes.plot(at, shown(shares)[score], markersize=3, **style.but(look, linestyle=""))
    right.axhline(0.5, color=style.FAINT, linewidth=0.8, zorder=1)

    m, delta = len(item.xi), item.xi.mean()
    crossings = item.probabilities(np.append(item.xi, delta))
    if m == 1:
        _mark(left, [("ξ = δ", delta, 0.5)])
        _mark(right, [("λ", delta, 0.5)])
        return
    steps = range(m) if m <= MOST_LABELLED_STEPS else (0, m - 1)
    index = {k: str(k + 1).translate(_SUBSCRIPTS) for k in steps}
    marks = [(f"ξ{index[k]}", item.xi[k], crossings[k, k]) for k in steps]
    _mark(left, [*marks, ("δ", delta, crossings[0, m])])
    _mark(right, [(f"λ{index[k]}", item.thurstone[k], 0.5) for k in steps])


def _key_places(item: ItemCurves, room: float) -> list[tuple[int, str, float, int]]:
    """Each listed score with its code, how far along its line it starts, and that line."""
    listed = np.linspace(0, len(item.xi), MOST_LABELLED_STEPS + 1).round().astype(int).tolist()
    places, x, line = [], 0.0, 0
    for score in dict.fromkeys(listed):
        code = style.fit(item.codes[score], WIDEST_CODE)
        length = SWATCH + 0.05 + style.text_width(code)
        if x and x + length > room:
            x, line = 0.0, line + 1
        places.append((score, code, x, line))
        x += length + 0.12
    return places


def _key(cell: Cell, item: ItemCurves) -> None:
    """Every item has its own, since a reversed or merged item gives a score to other codes."""
    for score, code, x, line in _key_places(item, cell.width):
        x, y = cell.lefts[0] + x, cell.bottom - 0.38 - (line + cell.labelled) * KEY_LINE
        look = _score_look(score, len(item.xi))
        look = look if item.observed else style.but(look, marker="")
        cell.stroke([x, x + SWATCH / 2, x + SWATCH], [y] * 3, markevery=[1], **look)
        cell.write(x + SWATCH + 0.05, y - 0.04, code)


def curves(
    calibration: Calibration,
    chosen: Sequence[int],
    responses: Responses | None = None,
    paged: bool = False,
    frame: style.Frame = style.PLAIN,
) -> Iterator[Figure]:
    """The `chosen` items in one figure, or `paged`: the same figure, drawn afresh each time."""
    items = item_curves(calibration, chosen, [] if responses is None else [responses])
    count = min(len(items), ITEMS_PER_PAGE) if paged else len(items)
    columns = 1 if count <= 8 else 2 if count <= 30 else 3
    room = (frame.width or columns * style.WIDTH) / columns - 0.75
    below = 0.72 + KEY_LINE * max(_key_places(item, room)[-1][-1] for item in items)
    sheet = Sheet(count, columns, Spacing(style.WIDTH, 1.9 + below, 0.6, 0.52, below, 2), frame)
    by = f", by θ ({unit_name(calibration)})" if room > 6 else ""
    for page in sheet.pages(items, [f"Each score{by}", f"That score or higher{by}"]):
        for cell, item in page:
            _draw(cell, item)
            _key(cell, item)
            cell.name(item.name, item.dimension)
        yield sheet.figure
