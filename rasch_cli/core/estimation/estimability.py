"""Find, and name, what the data cannot determine."""

import numpy as np

from rasch_cli.core.estimation.constraints import Anchors, component_count
from rasch_cli.core.numerics.matrices import gram
from rasch_cli.core.numerics.parallel import total
from rasch_cli.errors import Cause, NotEstimable, listing, refuse
from rasch_cli.model.arrays import Bools, Floats, Ints, Matrix
from rasch_cli.model.instrument import Instrument, Part
from rasch_cli.model.layout import Layout
from rasch_cli.model.scores import Scores

NAMES_SHOWN = 12


def check_rating_scale(instrument: Instrument) -> None:
    problems = []
    for part in instrument.parts:
        names = np.array(instrument.names[part.items])
        sizes = [
            f"{steps.shape[1] + 1} in {listing(names[items], NAMES_SHOWN)}"
            for items, steps in part.layout.groups
        ]
        if len(sizes) > 1:
            problems.append(f"{part.name} has {'; '.join(sizes)}")
    refuse(
        "the rating scale model needs one number of categories in each dimension",
        problems,
        Cause.UNEQUAL_CATEGORIES,
        NotEstimable,
    )


def _needed_but_unused(
    instrument: Instrument, used: Bools, model: str, anchors: Anchors
) -> list[str]:
    """Describe the unused categories that the model cannot do without."""
    layout = instrument.layout
    if used.all():
        return []

    def label(item: int, scores: Ints) -> str:
        codes = instrument.items[item].codes
        return "code " + listing("+".join(codes[score]) for score in scores)

    problems = []
    if model == "rsm":
        for part in instrument.parts:
            scores = part.layout.score
            empty = np.flatnonzero(np.bincount(scores, used[part.categories]) == 0)
            if len(empty) and not np.isfinite(anchors.steps[part.steps]).any():
                problems.append(f"every item of {part.name}, {label(part.items.start, empty)}")
        return problems
    components = component_count(model)
    for i, name in enumerate(instrument.names):
        own = used[layout.categories(i)]
        if components is None:
            # Anchored steps tie categories into runs, and one used category carries its run.
            run = np.concatenate([[0], np.cumsum(np.isnan(anchors.steps[layout.steps(i)]))])
            lacking = (np.bincount(run, own)[run] == 0) & (run[-1] > 0)
        else:
            # A polynomial of this degree is determined by one more category than its degree.
            lacking = ~own & (own.sum() <= min(components, layout.m[i]))
        if lacking.any():
            problems.append(f"item {name}, {label(i, np.flatnonzero(lacking))}")
    return problems


def check_categories(instrument: Instrument, counts: Floats, model: str, anchors: Anchors) -> None:
    refuse(
        "nobody chose a category, so the steps beside it have no finite estimate",
        _needed_but_unused(instrument, counts > 0, model, anchors),
        Cause.EMPTY_CATEGORY,
        NotEstimable,
    )


def check_informative(instrument: Instrument, pairs: Floats, model: str, anchors: Anchors) -> None:
    """`pairs` is each category's weight in informative pairs within its dimension."""
    refuse(
        "a category was chosen only by persons with an extreme score or a single answer in its "
        "dimension, who carry no pairwise information",
        _needed_but_unused(instrument, pairs > 0, model, anchors),
        Cause.UNINFORMATIVE_CATEGORY,
        NotEstimable,
    )


def _ends(layout: Layout) -> tuple[Bools, Bools]:
    return layout.score > 0, layout.score < layout.m[layout.item_of_category]


def links_from_pairs(layout: Layout, counts: Floats) -> Bools:
    """[i, j]: somebody scored above the bottom of item i and below the top of item j."""
    above, below = _ends(layout)
    return layout.item_sums(layout.item_sums(counts * above[:, None]).T * below[:, None]).T > 0


def links_from_scores(layout: Layout, scores: Scores) -> Bools:
    """The same as `links_from_pairs`, without the cost of counting every pair of categories."""

    def count(rows: slice) -> Floats:
        block = scores.persons(rows)
        hot, answered = block.one_hot(layout, np.float32), block.answered(np.float32)
        bottom: Matrix = hot[:, layout.category_start[:-1]]
        return gram(answered - bottom, answered - hot[:, layout.category_start[1:] - 1])

    # Links only accumulate, so a large file is usually settled by its first block.
    blocks = scores.blocks(layout.n_categories)
    links = count(blocks[0]) > 0
    if len(blocks) > 1 and len(item_blocks(links)) > 1:
        links |= total(count, blocks[1:]) > 0
    return links


def _reached(links: Bools, start: int) -> Bools:
    seen = frontier = np.arange(len(links)) == start
    while frontier.any():
        frontier = links[frontier].any(axis=0) & ~seen
        seen = seen | frontier
    return seen


def item_blocks(links: Bools) -> list[Ints]:
    """The sets of items that all lead to each other."""
    if _reached(links, 0).all() and _reached(links.T, 0).all():
        return [np.arange(len(links))]
    from scipy.sparse.csgraph import connected_components

    labels = connected_components(links, connection="strong")[1]
    return [np.flatnonzero(labels == label) for label in dict.fromkeys(labels.tolist())]


def separate_blocks(
    instrument: Instrument, links: list[Bools], anchors: Anchors, *, directed: bool
) -> list[str]:
    """Describe each dimension whose items fall into blocks. Anchored items form one block."""

    def describe(part: Part, own: Bools) -> str:
        held = anchors.within(part).items(part.layout)
        blocks = item_blocks((own if directed else own | own.T) | np.outer(held, held))
        names = np.array(instrument.names[part.items])
        shown = (f"[{listing(names[block], NAMES_SHOWN)}]" for block in blocks)
        return f"{part.name} splits into {' '.join(shown)}" if len(blocks) > 1 else ""

    return [text for text in map(describe, instrument.parts, links) if text]


def check_linked(instrument: Instrument, links: list[Bools], anchors: Anchors) -> None:
    refuse(
        "no person links these blocks of items, so the distance between them is unknown",
        separate_blocks(instrument, links, anchors, directed=False),
        Cause.UNLINKED_ITEMS,
        NotEstimable,
    )


def check_both_ways(instrument: Instrument, links: list[Bools], anchors: Anchors) -> None:
    refuse(
        "these blocks of items are linked in one direction only (nobody did better on the harder "
        "block than the easier one allows), so the distance between them is infinite",
        separate_blocks(instrument, links, anchors, directed=True),
        Cause.ONE_WAY_LINK,
        NotEstimable,
    )


def undetermined(labels: list[str], direction: Floats) -> NotEstimable:
    """The error for a direction in which the likelihood is flat or rises without end."""
    size = np.abs(direction)
    moving = [labels[k] for k in np.flatnonzero(size >= 0.5 * size.max())]
    reason = f"the responses give no finite estimate of {listing(moving, NAMES_SHOWN)}"
    message = f"{reason}: they are too few, or too perfectly ordered."
    return NotEstimable(message, Cause.NO_FINITE_ESTIMATE, reason)
