"""The paper's Figure 1: an item's category and cumulative curves, with ξ, δ and λ marked."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from rasch_cli.core import pcm
from rasch_cli.core.diagnostics.observed_shares import observed_shares
from rasch_cli.core.thresholds import thurstone_of
from rasch_cli.model.arrays import Floats
from rasch_cli.model.calibration import Calibration
from rasch_cli.model.responses import Responses
from rasch_cli.reporting import style
from rasch_cli.reporting.names import unit_name

ITEMS_PER_PAGE = 4
MOST_IN_ONE_PICTURE = 60
# Longer items get a colour ramp, and labels on their first and last steps only.
MOST_LABELLED_STEPS = 10
# Panels are placed by hand, in inches: a layout engine takes far longer than the drawing.
ROW, PANEL_WIDTH, PANEL_HEIGHT, LEFT, GAP, ABOVE = 2.4, 3.05, 1.42, 0.6, 0.35, 0.52
_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


@dataclass(frozen=True)
class ItemCurves:
    """One item on the table's metric. `observed` is (θ [groups], shares [categories, groups])."""

    name: str
    dimension: str
    alpha: float
    xi: Floats
    thurstone: Floats
    observed: tuple[Floats, Floats] | None

    def probabilities(self, theta: Floats) -> Floats:
        return pcm.probabilities(self.alpha * self.xi[:, None], self.alpha * theta)[0]


def _items(
    calibration: Calibration, chosen: Sequence[int], responses: Responses | None
) -> list[ItemCurves]:
    instrument, thresholds = calibration.instrument, thurstone_of(calibration)
    items = {}
    for part, metric in zip(instrument.parts, calibration.metrics):
        own = [i for i in chosen if part.items.start <= i < part.items.stop]
        seen = None
        if own and responses is not None:
            logits, scores = calibration.logits[part.steps], responses.scores.items(part.items)
            seen = observed_shares(part.layout, logits, scores, responses.weights)
        for i in own:
            steps, k = instrument.layout.steps(i), i - part.items.start
            observed = None
            if seen is not None:
                theta = seen.theta[k] / metric.alpha + metric.s
                observed = (theta, seen.shares[part.layout.categories(k)])
            xi, roots = calibration.xi[steps], thresholds[steps]
            items[i] = ItemCurves(instrument.names[i], part.name, metric.alpha, xi, roots, observed)
    return [items[i] for i in chosen]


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
    gap = (high - low) * (max(style.text_width(mark[0]) for mark in marks) + 0.04) / PANEL_WIDTH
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


def _draw(left: Axes, right: Axes, item: ItemCurves, highest: int) -> None:
    ends = [item.xi.min() - 2.5 / item.alpha, item.xi.max() + 2.5 / item.alpha]
    if item.observed is not None:
        ends += [x + side / item.alpha for x in item.observed[0] for side in (-0.2, 0.2)]
    theta = np.linspace(np.nanmin(ends), np.nanmax(ends), 121)
    for axes, first, shown in ((left, 0, np.asarray), (right, 1, _at_or_above)):
        axes.set(xlim=(theta[0], theta[-1]), ylim=(-0.02, 1.02), yticks=[0, 0.5, 1])
        axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        heights = shown(item.probabilities(theta))
        for score in range(first, len(heights)):
            look = _score_look(score, highest)
            axes.plot(theta, heights[score], **style.but(look, marker=""))
            if item.observed is not None:
                at, shares = item.observed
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


def _page(items: Sequence[ItemCurves], calibration: Calibration) -> Figure:
    columns = 1 if len(items) <= 8 else 2 if len(items) <= 30 else 3
    figure = Figure((columns * style.WIDTH, -(-len(items) // columns) * ROW))
    highest = max(len(item.xi) for item in items)
    hidden = {} if items[0].observed is not None else {"marker": ""}
    listed = np.unique(np.linspace(0, highest, MOST_LABELLED_STEPS + 1).round()).astype(int)
    entries = [(f"Score {k}", style.swatch(**_score_look(k, highest) | hidden)) for k in listed]
    style.add_legend(figure, entries)
    width, height = figure.get_size_inches()
    for number, item in enumerate(items):
        x, top = number % columns * style.WIDTH + LEFT, height - number // columns * ROW
        bottom, size = top - ABOVE - PANEL_HEIGHT, (PANEL_WIDTH / width, PANEL_HEIGHT / height)
        left, right = (
            figure.add_axes((start / width, bottom / height, *size))
            for start in (x, x + PANEL_WIDTH + GAP)
        )
        _draw(left, right, item, highest)
        title = style.fit(item.name, 4, style.TITLE, "bold")
        if len(calibration.metrics) > 1:
            title += f"  ({style.fit(item.dimension, 2.1, style.TITLE, 'bold')})"
        figure.text(x / width, (top - 0.19) / height, title, size=style.TITLE, weight="bold")
        unit = unit_name(calibration)
        left.set(xlabel=f"Each score, by θ ({unit})", ylabel="Probability")
        right.set(xlabel=f"That score or higher, by θ ({unit})", yticklabels=[])
    return figure


def curves(
    calibration: Calibration,
    chosen: Sequence[int],
    responses: Responses | None = None,
    paged: bool = False,
) -> Iterator[Figure]:
    """The `chosen` items in one figure, or `paged` in several."""
    items = _items(calibration, chosen, responses)
    size = ITEMS_PER_PAGE if paged else len(items)
    for start in range(0, len(items), size):
        yield _page(items[start : start + size], calibration)
