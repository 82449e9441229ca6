"""The paper's Figure 3: each dimension's own parameters against those of the pooled fit."""

import numpy as np
from matplotlib.figure import Figure

from rasch_cli.core.thresholds import thurstone, thurstone_of
from rasch_cli.model.calibration import Calibration
from rasch_cli.reporting import style


def pooled(calibration: Calibration) -> Figure:
    fitted, instrument = calibration.unaligned(), calibration.instrument
    layout, of_step = instrument.layout, instrument.dimension_of_step
    steps = np.column_stack([fitted.xi_pooled, fitted.xi])
    roots = np.column_stack([thurstone(layout, fitted.xi_pooled), thurstone_of(fitted)])
    panels = [
        ("Locations δ", layout.item_means(steps), instrument.dimension_of_item),
        ("Steps ξ", steps, of_step),
        ("Thresholds λ", roots, of_step),
    ]
    if layout.m.max() == 1:
        panels = [("Difficulties δ = ξ = λ", steps, of_step)]
    figure = style.canvas(3.0)
    row = figure.subplots(1, len(panels), squeeze=False)[0]
    for axes, (title, values, dimension) in zip(row, panels):
        for d in range(len(instrument.parts)):
            x, y = values[dimension == d].T
            axes.plot(x, y, **style.points(d, layout.n_steps))
            if x.std() > 0:
                # The line that DDA uses: it matches means and standard deviations.
                ends = np.array([x.min(), x.max()])
                heights = y.mean() + (ends - x.mean()) * y.std() / x.std()
                axes.plot(ends, heights, linewidth=0.9, **style.line(d))
        axes.set(title=title, xlabel="Pooled fit (logits)")
        axes.grid()
    row[0].set_ylabel("Fit by dimension (logits)")
    style.add_series_legend(figure, instrument.dimensions)
    return figure
