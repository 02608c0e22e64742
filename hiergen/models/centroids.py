"""A second opinion on the training labels, from the classes' centroids.

An SVM is the more accurate, but a few wrong labels in a class vouch for each other. They hardly move its centroid.
"""

import numpy as np
from scipy import sparse

from hiergen.arrays import Array, Matrix, squared_norms
from hiergen.models.examples import Examples
from hiergen.models.tuning import BOOSTED
from hiergen.parallel import in_chunks
from hiergen.solvers import softmax
from hiergen.solvers.kernels import product

_CELLS = 3_000_000  # rows times classes, on which the views are weighed


def log_odds_against(examples: Examples, rows: Array, threads: int) -> Array:
    """Of the likeliest other class against each row's label, when the row is left out of its centroid."""
    labels, count = examples.labels, examples.labels.max() + 1
    members = sparse.csr_array((np.ones(len(labels), np.float32), (labels, np.arange(len(labels)))))
    views = [_Centroids(x, members @ x) for view, x in examples.views.items() if view != BOOSTED]

    def likeness(some: Array) -> Array:
        return np.stack([view.likeness(some, labels[some]) for view in views], dtype=np.float32)

    sample, ones = np.random.default_rng(0).permutation(rows)[: 1 + _CELLS // count], np.ones(len(views))
    prior = softmax.Prior(ones, np.diag(ones / 100), 0 * ones, 200 * ones)
    weights = softmax.fit(likeness(sample).mT, labels[sample], np.ones(len(sample)), prior).weights.astype(np.float32)
    return in_chunks(lambda own: against(np.einsum("v,vrk->rk", weights, likeness(own)), labels[own]), rows, threads)


def against(logits: Array, labels: Array) -> Array:
    """For each row, by how much the likeliest other class leads its label."""
    is_own = labels[:, None] == np.arange(logits.shape[1])
    return np.where(is_own, -np.inf, logits).max(axis=1) - logits[is_own]


class _Centroids:
    def __init__(self, x: Matrix, sums: Matrix) -> None:
        self._x, self._squares, self._sum_squares = x, squared_norms(x), squared_norms(sums)
        self._sums = sums.T.tocsr() if sparse.issparse(sums) else sums.T

    def likeness(self, rows: Array, labels: Array) -> Array:
        """(rows, classes): the cosines, for rows of the usual length."""
        products, places, squares = product(self._x[rows], self._sums), np.arange(len(rows)), self._squares[rows]
        others = np.tile(self._sum_squares, (len(rows), 1))
        others[places, labels] += squares - 2 * products[places, labels]
        products[places, labels] -= squares
        usual = self._squares.mean() or 1
        return products / np.sqrt(np.maximum(others, 1e-3 * usual) * usual)
