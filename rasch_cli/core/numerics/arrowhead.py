"""Symmetric matrices in which many small blocks meet only through one shared block."""

import numpy as np

from rasch_cli.model.arrays import Floats, Ints


def positive_inverse(matrices: Floats, pull: Floats | None = None) -> Floats:
    """The inverses, with any curvature of the wrong sign turned round so that steps go uphill.

    Along no axis does the step that answers the gradient `pull` then exceed 1.
    """
    if pull is None:
        try:
            np.linalg.cholesky(matrices)
            return np.linalg.inv(matrices)
        except np.linalg.LinAlgError:
            pull = np.zeros(matrices.shape[:-1])
    values, vectors = np.linalg.eigh(matrices)
    least = np.maximum(np.abs(pull[..., None, :] @ vectors), 1e-9)
    return (vectors / np.maximum(np.abs(values)[..., None, :], least)) @ vectors.swapaxes(-1, -2)


def packed_columns(bounds: Ints) -> Ints:
    """The column in which an `Arrowhead` keeps each place, and last a spare one for −1."""
    shared, sizes = bounds[0], np.diff(bounds)
    column = np.append(np.arange(bounds[-1]), shared + sizes.max())
    column[shared:-1] -= np.repeat(bounds[:-1] - shared, sizes)
    return column


def packed_places(bounds: Ints) -> Ints:
    """[blocks, columns]: the reverse, with −1 past the end of a short block."""
    columns = np.arange(bounds[0] + np.diff(bounds).max())
    own = bounds[:-1, None] + columns - bounds[0]
    return np.where(columns < bounds[0], columns, np.where(own < bounds[1:, None], own, -1))


class Arrowhead:
    """The shared rows come first, up to `bounds[0]`. Block b lies from `bounds[b]` to the next.

    A row of `table` keeps its shared columns, and then those of its own block.
    """

    def __init__(self, bounds: Ints) -> None:
        self.bounds, self._column = bounds, packed_columns(bounds)
        self.table = np.zeros((bounds[-1] + 1, self._column[-1] + 1))

    def add(self, rows: Ints, columns: Ints, matrices: Floats) -> None:
        """Add each of a stack of matrices at its places, which are shared or in one block.

        Of the shared block, only the lower triangle counts.
        """
        height, width = self.table.shape
        cells = rows[..., None] % height * width + self._column[columns][..., None, :]
        np.add.at(self.table.reshape(-1), cells.ravel(), matrices.ravel())


class ArrowheadInverse:
    """A positive definite inverse, by the Schur complement of the blocks. Apply it with `@`.

    With `pull`, each block is damped by itself, so that one flat block holds no other back.
    """

    def __init__(self, matrix: Arrowhead, pull: Floats | None = None) -> None:
        table, size, sizes = matrix.table[:-1], matrix.bounds[0], np.diff(matrix.bounds)
        self._own = []
        for length in set(sizes.tolist()):
            rows = matrix.bounds[:-1][sizes == length, None] + np.arange(length)
            blocks = table[rows, size : size + length]
            self._own.append(
                (rows - size, positive_inverse(blocks, None if pull is None else pull[rows]))
            )
        shared, cross = np.tril(table[:size, :size]), table[size:, :size]
        shared += np.tril(shared, -1).T
        self._coupling = self._within(cross)
        self.shared = positive_inverse(shared - cross.T @ self._coupling)

    def _within(self, values: Floats) -> Floats:
        columns = values if values.ndim > 1 else values[:, None]
        solved = np.empty(columns.shape)
        for rows, inverses in self._own:
            solved[rows] = inverses @ columns[rows]
        return solved.reshape(values.shape)

    def __matmul__(self, values: Floats) -> Floats:
        first, rest = values[: len(self.shared)], values[len(self.shared) :]
        shared = self.shared @ (first - self._coupling.T @ rest)
        return np.concatenate([shared, self._within(rest) - self._coupling @ shared])
