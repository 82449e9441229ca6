"""Differential item functioning, by pairwise conditional likelihood within each group.

Conditioning removes ability, so groups may differ in it freely, even on short scales.
"""

from dataclasses import dataclass

import numpy as np

from rasch_cli.core.estimation import estimability
from rasch_cli.core.estimation.constraints import Constraints, location_basis
from rasch_cli.core.estimation.fits import Settings, centred_location_variances
from rasch_cli.core.estimation.pairwise.likelihood import PairLikelihood, pair_counts
from rasch_cli.core.estimation.pairwise.sandwich import informative_pairs, sandwich
from rasch_cli.core.estimation.pairwise.solver import solve
from rasch_cli.core.scaling.drift import find_drift, own_variances
from rasch_cli.core.survey.variance import design_size, lack_of_support
from rasch_cli.errors import Notes, NotEstimable, listing
from rasch_cli.model.arrays import Bools, Floats, Ints
from rasch_cli.model.responses import Responses

# One point on the ETS delta scale, where its class B, moderate, begins.
LEAST_DIF = 0.43
# Stricter than for drift, since here a flag can fail a gate.
ALPHA = 0.01


@dataclass(frozen=True)
class Dif:
    """One entry per item and group: how much harder it is there than in the other groups."""

    item: Ints
    group: Ints
    n: Floats
    size: Floats
    se: Floats
    p_holm: Floats
    flagged: Bools


def _shifts(group: Responses, xi: Floats) -> tuple[Ints, Floats, Floats]:
    """In one group and dimension: the items that can be placed, their shifts and variances."""
    layout = group.instrument.layout
    counts = pair_counts(group.scores, layout, group.weights)
    placed = max(estimability.item_blocks(estimability.links_from_pairs(layout, counts)), key=len)
    if len(placed) < 2:
        raise NotEstimable("no two items are linked")
    categories = np.isin(layout.item_of_category, placed)
    xi, group = xi[np.isin(layout.item_of_step, placed)], group.items(placed)
    [part] = group.instrument.parts
    pairs = informative_pairs(group, part)
    if reason := lack_of_support(group.design, pairs, len(placed) - 1):
        raise NotEstimable(reason)
    solution = solve(
        PairLikelihood(part.layout, counts[np.ix_(categories, categories)]),
        Constraints(xi, location_basis(part.layout)),
        xi,
        part.layout.centring,
        Settings(),
        group.instrument.step_labels,
    )
    if not solution.converged:
        raise NotEstimable("the fit did not converge")
    centred = centred_location_variances(part.layout, sandwich(group, [solution]))
    return placed, part.layout.item_means(solution.xi - xi), own_variances(centred)


def differential_functioning(
    responses: Responses, xi: Floats, labels: list[str], group_of: Ints, notes: Notes
) -> Dif:
    """`group_of` places each person among `labels`, or is −1."""
    instrument = responses.instrument
    shift, precision, n = np.zeros((3, len(instrument.items), len(labels)))
    skipped, df = [], np.ones(len(labels))
    for g, label in enumerate(labels):
        notes.progress(f"DIF in {label}")
        group = responses.persons(np.flatnonzero(group_of == g))
        df[g] = design_size(group.design, group.scores.n_persons).df
        n[:, g] = instrument.layout.item_sums(group.counts)
        for part in instrument.parts:
            items = np.arange(part.items.start, part.items.stop)
            try:
                placed, moved, variance = _shifts(group.items(items), xi[part.steps])
                shift[items[placed], g], precision[items[placed], g] = moved, 1 / variance
            except NotEstimable as error:
                skipped.append(f"{label} in {part.name} ({error.reason})")
    if skipped:
        notes.warn(f"DIF cannot be measured for {listing(skipped, 20)}")
    elsewhere = precision.sum(axis=1, keepdims=True) - precision
    item, where = np.nonzero((precision > 0) & ((precision > 0).sum(axis=1, keepdims=True) > 1))
    if not len(item):
        raise NotEstimable("DIF needs at least two groups with enough persons on the same items.")
    others = ((shift * precision).sum(axis=1, keepdims=True) - shift * precision)[item, where]
    drift = find_drift(
        shift[item, where] - others / elsewhere[item, where],
        1 / precision[item, where] + 1 / elsewhere[item, where],
        instrument.dimension_of_item[item] * len(labels) + where,
        np.ones(len(item), bool),
        LEAST_DIF,
        # Groups may share their clusters, so their degrees of freedom are not added.
        np.minimum(df[where], df.sum() - df[where]),
    )
    flagged = (np.abs(drift.change) >= LEAST_DIF) & (drift.p_holm < ALPHA)
    return Dif(item, where, n[item, where], drift.change, drift.se, drift.p_holm, flagged)
