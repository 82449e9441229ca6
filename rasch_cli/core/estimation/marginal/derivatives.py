"""The information of the whole marginal likelihood, and each person's score, in its vector.

For a mixture, with r_k a person's posterior chance of component k and s_k their score under it,

    score = Σ r_k s_k        information = Σ r_k I_k − Σ r_k (s_k − score)(s_k − score)ᵀ,

where I_k is the information under that one normal.
"""

from itertools import groupby
from typing import Any

import numpy as np

from rasch_cli.core.estimation.marginal import information as normal
from rasch_cli.core.estimation.marginal.likelihood import Cell, MarginalLikelihood
from rasch_cli.core.numerics.arrowhead import Arrowhead
from rasch_cli.core.numerics.matrices import error_precision, gram, scale_rows, side_by_side
from rasch_cli.core.numerics.parallel import ordered_map, summed
from rasch_cli.model.arrays import Floats, Ints, Matrix, Rows


def _to_roots(matrix: Floats, root: Floats) -> Floats:
    """With the last rows and columns, of a covariance's triangle, turned into those of its root."""
    k, m, _ = normal.triangle(len(root))
    jacobian = (k[:, None] == k) * root[m[:, None], m] + (m[:, None] == k) * root[k[:, None], m]
    matrix[-len(k) :] = jacobian.T @ matrix[-len(k) :]
    matrix[:, -len(k) :] = matrix[:, -len(k) :] @ jacobian
    return matrix


def _constrained(likelihood: MarginalLikelihood, matrix: Floats) -> Floats:
    """With the first rows and columns, of the steps, turned into those of the constraints' β."""
    constraints = likelihood.vector.constraints
    if constraints.basis is None or not constraints.size:
        return matrix
    size = len(constraints.offset)
    for _ in range(2):
        matrix = np.concatenate([constraints.reduce(matrix[:size]), matrix[size:]]).T
    return matrix


def _add_cell(likelihood: MarginalLikelihood, cell: Cell, upper: Floats, whole: Arrowhead) -> None:
    vector, c = likelihood.vector, cell.component
    matrix = _to_roots(np.triu(upper) + np.triu(upper, 1).T, likelihood.at.roots[c])
    matrix, size = _constrained(likelihood, matrix), vector.constraints.size
    coefficients = np.column_stack([vector.means[cell.group], vector.slopes])
    places = np.concatenate([np.arange(size), coefficients.ravel(), vector.roots[c]])
    if vector.offsets[c, 0] >= 0:  # An offset moves the persons just as the group's mean does.
        rows = np.r_[: len(matrix), size : size + coefficients.size : coefficients.shape[1]]
        matrix, places = matrix[np.ix_(rows, rows)], np.append(places, vector.offsets[c])
    whole.add(cell.group, places, matrix)


def _add_shapes(likelihood: MarginalLikelihood, whole: Arrowhead) -> None:
    """The priors, the shares, and the curvature of a covariance in its root."""
    at, vector, shapes = likelihood.at, likelihood.vector, likelihood.at.shapes
    size, (k, m) = at.means.shape[1], vector.triangle
    for group, shape in {
        shapes.of_group[g]: (g, s) for g, s in enumerate(shapes.of_group)
    }.values():
        components, weight = shapes.components(shape), likelihood.shape_weights[shape]
        for c in components:
            matrix = np.zeros((size + len(k),) * 2)
            if shapes.strength[shape]:
                # The imaginary persons are summed up by 2 D points with their mean and covariance.
                spread = np.sqrt(size) * np.linalg.cholesky(shapes.centres[shape]).T
                precision = np.linalg.inv(at.covariances[c])
                scores = (np.vstack([spread, -spread]) - at.offsets[c]) @ precision
                each = np.full(2 * size, shapes.strength[shape] / (2 * size))
                curvature = np.broadcast_to(precision, (2 * size, size, size))
                matrix = normal.prior_information(scores, curvature, np.ones((2 * size, 1)), each)
                matrix = _to_roots(matrix, at.roots[c])
            matrix[size:, size:] -= likelihood.surplus[c][k[:, None], k] * (m[:, None] == m)
            # This steadies the rotations of L that change nothing when the covariance is singular.
            matrix[size:, size:] += 1e-7 * weight * np.eye(len(k))
            whole.add(group, np.append(vector.offsets[c], vector.roots[c]), matrix)
        shares = at.shares[components]
        whole.add(
            group, vector.logits[components], weight * (np.diag(shares) - np.outer(shares, shares))
        )
    for group in np.flatnonzero(likelihood.mean_precision.any(axis=1)).tolist():
        whole.add(group, vector.means[group], np.diag(likelihood.mean_precision[group]))


def _component_scores(
    likelihood: MarginalLikelihood, rows: Ints, column: Ints, dtype: Any
) -> tuple[list[Matrix], Floats]:
    """The scores of these rows: expected survivals by dimension, and the population's part.

    `column` gives the latter's column for each place in the vector, and a spare one for −1.
    """
    at, vector, posterior = likelihood.at, likelihood.vector, likelihood.posterior
    patterns, component = likelihood.row_pattern[rows], likelihood.component[rows]
    score, person = posterior.mean_score(rows).T, np.arange(len(rows))[:, None]
    surplus = score[:, :, None] * score[:, None] - posterior.curvature(rows).transpose(2, 0, 1)
    scores = np.zeros((len(rows), column.max() + 1), dtype)
    scores[person, column[vector.means[likelihood.group[patterns]]]] = score
    scores[person, column[vector.offsets[component]]] = score
    scores[person, column[vector.roots[component]]] = (surplus @ at.roots[component])[
        :, *vector.triangle
    ]
    scores[:, column[vector.slopes.ravel()]] = normal.by_term(score, likelihood.terms[patterns])
    shape = at.shapes.of_component[component]
    for k in range(1, at.shapes.sizes.max()):
        other = at.shapes.first[shape] + k * (k < at.shapes.sizes[shape])
        scores[person[:, 0], column[vector.logits[other]]] = (other == component) - at.shares[other]
    dimensions = range(len(posterior.parts) if vector.constraints.size else 0)
    return [normal.expected_survival(posterior, d, rows, dtype) for d in dimensions], scores[:, :-1]


def _columns(size: int, places: Ints) -> Ints:
    column = np.full(size + 1, len(places))
    column[places] = np.arange(len(places))
    return column


def _add_mixing(
    likelihood: MarginalLikelihood, cells: list[Cell], whole: Arrowhead, dtype: Any
) -> None:
    """What not knowing a person's component takes from one group's information."""
    vector, group, patterns = likelihood.vector, cells[0].group, np.r_[cells[0].patterns]
    places = np.r_[vector.constraints.size : vector.bounds[0], whole.blocks[group]]
    column = _columns(vector.size, places)

    def block(some: Ints) -> Floats:
        rows = [some + cell.rows.start - cell.patterns.start for cell in cells]
        parts = [_component_scores(likelihood, own, column, dtype) for own in rows]
        scores = [side_by_side([*steps, population]) for steps, population in parts]
        chances = [likelihood.responsibility[own] for own in rows]
        mean = sum(scale_rows(score, chance) for score, chance in zip(scores, chances))
        roots = [np.sqrt(likelihood.weights[own]) for own in rows]
        return summed(gram(scale_rows(score - mean, root)) for score, root in zip(scores, roots))

    length = normal.block_length(likelihood.posterior, len(vector.slopes.T) + 1, True)
    lost = summed(ordered_map(block, np.array_split(patterns, -(-len(patterns) // length))))
    whole.add(group, np.r_[: vector.constraints.size, places], -_constrained(likelihood, lost))


def information(likelihood: MarginalLikelihood, rough: bool = False) -> Arrowhead:
    """Minus the Hessian at the last point evaluated; a `rough` one is good enough to steer by."""
    posterior, vector, at = likelihood.posterior, likelihood.vector, likelihood.at
    dtype = np.float32 if rough else error_precision(len(likelihood.group))
    with_steps, whole = bool(vector.constraints.size), Arrowhead(vector.bounds)
    length = normal.block_length(posterior, likelihood.terms.shape[1] + 1, with_steps)
    variances = at.group_moments[1].diagonal(axis1=1, axis2=2)
    jobs = []
    for cell in (cell for cell in likelihood.cells if cell.rows.stop > cell.rows.start):
        # Persons of similar ability share a narrow window of each grid.
        ability = (1 / np.sqrt(variances[cell.group])) @ posterior.mean[:, cell.rows]
        order = cell.rows.start + np.argsort(ability)
        jobs += [(cell, rows) for rows in np.array_split(order, -(-len(order) // length))]

    def block(job: tuple[Cell, Ints]) -> tuple[Cell, Floats]:
        cell, rows = job
        terms = np.column_stack(
            [np.ones(len(rows)), likelihood.terms[likelihood.row_pattern[rows]]]
        )
        arguments = likelihood.weights[rows], terms, variances[cell.group], with_steps, rough, dtype
        return cell, normal.partial_information(posterior, rows, *arguments)

    for cell, parts in groupby(ordered_map(block, jobs), key=lambda part: part[0]):
        _add_cell(likelihood, cell, summed(upper for _, upper in parts), whole)
    for _, own in groupby(likelihood.cells, key=lambda cell: cell.group):
        if len(cells := list(own)) > 1 and cells[0].rows.stop > cells[0].rows.start:
            _add_mixing(likelihood, cells, whole, dtype)
    _add_shapes(likelihood, whole)
    if with_steps:
        origins, size = likelihood.origins(), vector.constraints.size
        steps = (
            normal.complete_information(posterior) + likelihood.origin_weight * origins.T @ origins
        )
        whole.shared[:size, :size] += vector.constraints.reduce_square(steps)
    return whole


def observed_survival(likelihood: MarginalLikelihood, d: int, persons: Rows, dtype: Any) -> Matrix:
    """[persons, steps of dimension d]: 1 where the answer is at or above the step."""
    part = likelihood.posterior.parts[d]
    own, layout = likelihood.model.responses.scores.persons(persons).items(part.items), part.layout
    pieces = (
        (rows, layout.step_start[i], answers[:, None] > np.arange(layout.m[i]))
        for i, (rows, answers) in enumerate(own.columns())
    )
    return own.assemble(pieces, layout.n_steps, dtype)


def person_scores(likelihood: MarginalLikelihood, persons: Rows) -> Matrix:
    """[persons, all steps if any is free, and then the rest of the vector]."""
    vector, patterns = likelihood.vector, likelihood.pattern[persons]
    dtype = error_precision(len(likelihood.pattern))
    column = _columns(vector.size, np.arange(vector.constraints.size, vector.size))
    blocks: list[Matrix] = []
    for k in range(likelihood.at.shapes.sizes.max()):
        rows, present = likelihood.rows_of(patterns, k)
        steps, population = _component_scores(likelihood, rows, column, dtype)
        own = [*steps, population]
        if likelihood.is_mixture:
            own = [scale_rows(block, likelihood.responsibility[rows] * present) for block in own]
        blocks = [a + b for a, b in zip(blocks, own)] or own
    for d in range(len(blocks) - 1):
        blocks[d] = blocks[d] - observed_survival(likelihood, d, persons, dtype)
    return side_by_side(blocks)
