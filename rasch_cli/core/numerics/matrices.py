"""Products that take dense and sparse blocks alike."""

from typing import Any

import numpy as np

from rasch_cli.model.arrays import Floats, Ints, Matrix, spans


def is_dense(matrix: Matrix) -> bool:
    return isinstance(matrix, np.ndarray)


def dense(matrix: Matrix) -> Floats:
    return matrix if is_dense(matrix) else matrix.toarray()


def gram(left: Matrix, right: Matrix | None = None) -> Floats:
    """leftᵀ right, or leftᵀ left, for which BLAS does half the work."""
    return dense(left.T @ (left if right is None else right))


def runs(labels: Ints) -> list[slice]:
    """The stretches over which the labels, which are not negative, stay the same."""
    edges = np.flatnonzero(np.diff(labels, prepend=-1, append=-1)).tolist()
    return [slice(a, b) for a, b in zip(edges, edges[1:])]


def grams(left: Matrix, right: Matrix, spans: list[slice]) -> Floats:
    """[spans, left's columns, right's]: leftᵀ right over each span of rows."""
    if len(spans) == 1:
        return gram(left, right)[None]
    return np.array([gram(left[rows], right[rows]) for rows in spans])


def take_rows(matrix: Matrix, rows: Ints) -> Matrix:
    return matrix.take(rows, axis=0) if is_dense(matrix) else matrix[rows]


def scale_rows(matrix: Matrix, factors: Floats) -> Matrix:
    factors = np.ascontiguousarray(factors, matrix.dtype)
    if is_dense(matrix):
        return matrix * factors[:, None]
    data = matrix.data * np.repeat(factors, np.diff(matrix.indptr))
    return type(matrix)((data, matrix.indices, matrix.indptr), shape=matrix.shape)


def sum_runs(matrix: Matrix, starts: Ints) -> Matrix:
    """Sum consecutive rows, with a new sum beginning at each of `starts`."""
    if is_dense(matrix):
        return np.add.reduceat(matrix, starts, axis=0, dtype=float)
    n = matrix.shape[0]
    return type(matrix)((np.ones(n), np.arange(n), np.append(starts, n))) @ matrix


def sum_by(matrix: Matrix, labels: Ints, count: int) -> Floats:
    """[count, columns]: the sums of the rows with each label."""
    order = np.argsort(labels, kind="stable")
    starts = np.flatnonzero(np.diff(labels[order], prepend=-1))
    sums = np.zeros((count, matrix.shape[1]))
    sums[labels[order[starts]]] = dense(sum_runs(take_rows(matrix, order), starts))
    return sums


def masked_product(mask: Matrix, left: Floats, right: Floats) -> Matrix:
    """(left rightᵀ) where `mask` is 1; for a sparse mask, only those cells are computed."""
    if is_dense(mask):
        product = (right @ left.T).T
        product *= mask
        return product
    rows = np.repeat(np.arange(mask.shape[0]), np.diff(mask.indptr))
    left, right = np.ascontiguousarray(left), np.ascontiguousarray(right)
    data = np.empty(mask.nnz, left.dtype)
    for cells in spans(mask.nnz, 4096):
        pairs = left.take(rows[cells], axis=0), right.take(mask.indices[cells], axis=0)
        data[cells] = np.einsum("cq,cq->c", *pairs)
    return type(mask)((data, mask.indices, mask.indptr), shape=mask.shape)


def side_by_side(blocks: list[Matrix]) -> Matrix:
    if all(map(is_dense, blocks)):
        return np.concatenate(blocks, axis=1)
    from scipy import sparse

    return sparse.hstack([sparse.csr_array(block) for block in blocks], format="csr")


def error_precision(n_persons: int) -> Any:
    """Single precision halves the cost of large samples, and moves sums over them by 1e-7."""
    return np.float32 if n_persons > 10_000 else np.float64
