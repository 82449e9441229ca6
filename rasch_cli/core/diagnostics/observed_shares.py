"""Observed category shares along the scale, to set beside the model's curves.

Grouping persons by their estimates would bend the points away from the curves of items that fit,
since an answer is part of its own estimate. Here each person is spread over the scale by their
posterior, so that under the model the shares at θ estimate the category probabilities at θ.
"""

from dataclasses import dataclass

import numpy as np

from rasch_cli.core import pcm
from rasch_cli.model.arrays import Floats
from rasch_cli.model.layout import Layout
from rasch_cli.model.scores import Scores

NODES, GROUPS = 121, 10
# The population's shape is found from at most this many persons, evenly spaced through the file.
SAMPLE, EM_STEPS = 10_000, 40
# A group with fewer answers to an item gives it no point.
FEWEST_ANSWERS = 10


@dataclass(frozen=True)
class Observed:
    """`theta` is [items, groups] and `shares` [categories, groups], NaN where answers are few."""

    theta: Floats
    shares: Floats


def _likelihood(scores: Scores, nodes: Floats, log_norm: Floats) -> Floats:
    """[persons, nodes], each row up to a factor."""
    return pcm.softmax((scores.raw()[:, None] * nodes - scores.answered() @ log_norm).T)[0].T


def _population(likelihood: Floats, weights: Floats) -> Floats:
    """The share of persons at each node."""
    prior = np.full(NODES, 1 / NODES)
    for _ in range(EM_STEPS):
        prior = prior * ((weights / (likelihood @ prior)) @ likelihood) / weights.sum() + 1e-12
    return prior


def observed_shares(layout: Layout, xi: Floats, scores: Scores, weights: Floats | None) -> Observed:
    """For one dimension's items, with steps and θ in logits."""
    weights = np.ones(scores.n_persons) if weights is None else weights
    nodes = np.linspace(xi.min() - 4, xi.max() + 4, NODES)
    log_norm = pcm.curves(layout, xi, nodes)[1]
    rows = np.flatnonzero((scores.sum_answered(layout.m) > 0) & (weights > 0))
    if not len(rows):
        sizes = (layout.n_items, layout.n_categories)
        return Observed(*(np.full((size, GROUPS), np.nan) for size in sizes))
    sample = rows[:: -(-len(rows) // SAMPLE)]
    prior = _population(_likelihood(scores.persons(sample), nodes, log_norm), weights[sample])

    counts = np.zeros((layout.n_categories, NODES))
    for block in scores.blocks(layout.n_categories + NODES):
        some = scores.persons(block)
        posterior = _likelihood(some, nodes, log_norm) * prior
        posterior *= (weights[block] / posterior.sum(axis=1))[:, None]
        counts += some.one_hot(layout).T @ posterior

    # Groups of equal width, since the mean of a curve over a wide tail is not its value there.
    first, last = np.searchsorted(np.cumsum(prior), [0.05, 0.95])
    group = (np.arange(NODES) - first) * GROUPS // (last + 1 - first)
    member = group[:, None] == np.arange(GROUPS)
    at_node = layout.item_sums(counts)
    answers = at_node @ member
    answers[answers < FEWEST_ANSWERS] = np.nan
    return Observed(
        (at_node * nodes) @ member / answers, counts @ member / answers[layout.item_of_category]
    )
