"""The middle of the sandwich: the sampling covariance of summed person scores."""

from collections.abc import Callable

import numpy as np

from rasch_cli.core.numerics.matrices import dense, gram, scale_rows, sum_runs
from rasch_cli.core.numerics.parallel import ordered_map, total
from rasch_cli.model.arrays import Floats, Ints, Matrix, Rows
from rasch_cli.model.responses import Responses

FEWEST_UNITS = 10


def count_distinct(labels: Ints) -> int:
    return int(np.count_nonzero(np.bincount(labels)))


def lack_of_support(responses: Responses, load: Floats, parameters: int) -> str:
    """Why sandwich errors cannot be trusted, or nothing. `load` is how much each person informs."""
    informative = load > 0
    if informative.sum() < FEWEST_UNITS:
        return f"only {informative.sum()} persons are informative, and {FEWEST_UNITS} are needed"
    if responses.clusters is not None:
        clusters = count_distinct(responses.clusters[informative])
        if clusters < FEWEST_UNITS:
            return f"only {clusters} clusters are informative, and {FEWEST_UNITS} are needed"
    load = load if responses.weights is None else load * responses.weights
    effective = load.sum() ** 2 / (load @ load)
    if effective <= parameters:
        return f"{effective:.0f} effective persons are too few for {parameters} parameters"
    return ""


def score_covariance(
    person_scores: Callable[[Rows], Matrix],
    blocks: list[slice],
    weights: Floats | None,
    clusters: Ints | None,
) -> Floats:
    """Sum the outer products of weighted scores, after summing within any clusters."""

    def weighted(rows: Rows) -> Matrix:
        scores = person_scores(rows)
        return scores if weights is None else scale_rows(scores, weights[rows])

    if clusters is None:
        return total(lambda rows: gram(weighted(rows)), blocks)

    order = np.argsort(clusters, kind="stable")

    def block_sums(block: slice) -> tuple[Floats, dict[int, Floats]]:
        # A block's first and last clusters may go on in its neighbours, so they are set aside.
        labels = clusters[order[block]]
        starts = np.flatnonzero(np.diff(labels, prepend=-1))
        sums = sum_runs(weighted(order[block]), starts)
        ends = dense(sums[[0, len(starts) - 1]])
        return gram(sums[1 : max(len(starts) - 1, 1)]), {labels[0]: ends[0], labels[-1]: ends[1]}

    whole: Floats | float = 0.0
    shared: dict[int, Floats] = {}
    for inner, ends in ordered_map(block_sums, blocks):
        whole = whole + inner
        for label, part in ends.items():
            shared[label] = shared.get(label, 0.0) + part
    count = count_distinct(clusters)
    return (whole + gram(np.array(list(shared.values())))) * count / (count - 1)
