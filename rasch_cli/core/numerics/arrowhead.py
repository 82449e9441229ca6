"""Symmetric matrices in which many small blocks meet only through one shared block."""

import numpy as np

from rasch_cli.model.arrays import Floats, Ints


def positive_inverse(matrix: Floats) -> Floats:
    """The inverse, with any curvature of the wrong sign turned round so that steps go uphill."""
    try:
        np.linalg.cholesky(matrix)
        return np.linalg.inv(matrix)
    except np.linalg.LinAlgError:
        values, vectors = np.linalg.eigh(matrix)
        return (vectors / np.maximum(np.abs(values), 1e-9)) @ vectors.T


class Arrowhead:
    """The shared rows come first, up to `bounds[0]`. Block b lies from `bounds[b]` to the next."""

    def __init__(self, bounds: Ints) -> None:
        self.blocks = [slice(int(a), int(b)) for a, b in zip(bounds, bounds[1:])]
        self.shared = np.zeros((bounds[0], bounds[0]))
        self.cross = np.zeros((bounds[-1] - bounds[0], bounds[0]))
        self.own = [np.zeros((size, size)) for size in np.diff(bounds)]

    def add(self, block: int, places: Ints, matrix: Floats) -> None:
        """Add at distinct `places`, each shared or in this block. Those below 0 are dropped."""
        size = len(self.shared)
        outer, inner = (
            np.flatnonzero((places >= 0) & (places < size)),
            np.flatnonzero(places >= size),
        )
        shared, own = places[outer], places[inner]
        self.shared[np.ix_(shared, shared)] += matrix[np.ix_(outer, outer)]
        self.cross[np.ix_(own - size, shared)] += matrix[np.ix_(inner, outer)]
        own = own - self.blocks[block].start
        self.own[block][np.ix_(own, own)] += matrix[np.ix_(inner, inner)]


class ArrowheadInverse:
    """A positive definite inverse, by the Schur complement of the blocks. Apply it with `@`."""

    def __init__(self, matrix: Arrowhead) -> None:
        size = len(matrix.shared)
        self._rows = [slice(b.start - size, b.stop - size) for b in matrix.blocks]
        self._own = [positive_inverse(block) for block in matrix.own]
        self._coupling = self._within(matrix.cross)
        self.shared = positive_inverse(matrix.shared - matrix.cross.T @ self._coupling)

    def _within(self, values: Floats) -> Floats:
        return np.concatenate([own @ values[rows] for own, rows in zip(self._own, self._rows)])

    def __matmul__(self, values: Floats) -> Floats:
        first, rest = values[: len(self.shared)], values[len(self.shared) :]
        shared = self.shared @ (first - self._coupling.T @ rest)
        return np.concatenate([shared, self._within(rest) - self._coupling @ shared])
