"""From the scores of a node's one-against-rest machines to the probability of each child.

A child's logit weighs three covariates: its score, a saturating form of the score that makes the most of faint
evidence, and the log of its size, which corrects the bias towards large classes. Each node fits its own weights.
"""

from collections.abc import Sequence

import numpy as np

from hiergen.arrays import Array
from hiergen.models.examples import Examples
from hiergen.models.sampling import group_counts
from hiergen.solvers import softmax
from hiergen.solvers.native import jit

COVARIATES = 3

_KNEE = 0.03  # the score at which a one-row child's evidence is half saturated; larger children score higher
_PRIOR = softmax.Prior(
    mean=np.array([3.0, 5.0, 0.0]),
    precision=np.diag(np.array([6.0, 4.0, 0.5]) ** -2),
    low=np.array([0.01, 0.0, -1.0]),  # a higher score is never less probable
    high=np.array([100.0, 100.0, 1.0]),
)
_MOST_STAND_INS = 4.0
_SHARE_SPREAD = 0.15
_ENOUGH_ROWS, _ENOUGH_CELLS = 2_000, 500_000  # to fit so few weights on; a cell is a row's score for one child


@jit(fastmath=True, error_model="numpy")
def covariates(
    score: np.float32, root_size: np.float32, log_size: np.float32
) -> tuple[np.float32, np.float32, np.float32]:
    return score, score / (abs(score) + np.float32(_KNEE) * root_size), log_size


def calibrate(scores: Array, targets: Array, weights_of_rows: Array) -> tuple[Array, Array]:
    """The covariates' weights, and the logits that they give, from (children, rows) cross-validated scores.

    The weights are fitted to what each row would meet if it were new: its own child is one row smaller, as it was for
    its score. In the logits a child's size is the same for every row, since the smaller size would mark the answer.
    """
    sizes, rows = np.bincount(targets).astype(np.float32), _enough(weights_of_rows, len(scores))
    table = _table(scores.take(rows, axis=1), sizes)
    _leave_out(table, sizes, targets[rows])
    weights = softmax.fit(table, targets[rows], weights_of_rows[rows], _PRIOR).weights
    return weights, _logits(scores, sizes, weights.astype(np.float32)).T


def view_shares(
    logits: Sequence[Array], targets: Array, weights_of_rows: Array, usual: Array | None
) -> softmax.Posterior:
    """How much each view's (rows, children) logits count at a node. A node with few rows keeps the `usual` shares."""
    count = len(logits)
    mean, spread = (np.full(count, 1 / count), 0.5) if usual is None else (usual, _SHARE_SPREAD)
    prior = softmax.Prior(mean, np.eye(count) / spread**2, np.zeros(count), np.full(count, 2.0))
    rows = _enough(weights_of_rows, logits[0].shape[1])
    return softmax.fit(np.stack([own[rows] for own in logits], axis=1), targets[rows], weights_of_rows[rows], prior)


def row_weights(examples: Examples) -> Array:
    """How much each row counts in calibration and in fitness.

    A class with one group of rows cannot be predicted without it. Such rows pass their weight to the rows of classes
    with two groups, which leave just one behind and so stand in for them.
    """
    sizes = group_counts(examples.labels, examples.groups)[examples.labels] * ~examples.is_name
    stand_ins = min((sizes == 1).sum() / max((sizes == 2).sum(), 1), _MOST_STAND_INS)
    return ((sizes > 1) + stand_ins * (sizes == 2)) * examples.weights


def _enough(weights_of_rows: Array, children: int) -> Array:
    """The rows that count or, at a wide node, a sample of them."""
    rows, most = np.flatnonzero(weights_of_rows), max(_ENOUGH_ROWS, _ENOUGH_CELLS // children)
    return rows if len(rows) <= most else np.sort(np.random.default_rng(0).permutation(rows)[:most])


@jit(fastmath=True)
def _logits(scores: Array, sizes: Array, weights: Array) -> Array:
    logits = np.empty_like(scores)
    for child, size in enumerate(sizes):
        root, log = np.sqrt(size), np.log(size)
        for row in range(scores.shape[1]):
            first, second, third = covariates(scores[child, row], root, log)
            logits[child, row] = weights[0] * first + weights[1] * second + weights[2] * third
    return logits


@jit(fastmath=True)
def _table(scores: Array, sizes: Array) -> Array:
    """(rows, covariates, children)."""
    roots, logs = np.sqrt(sizes), np.log(sizes)
    table = np.empty((scores.shape[1], COVARIATES, len(sizes)), np.float32)
    for row in range(len(table)):
        first, second, third = table[row, 0], table[row, 1], table[row, 2]
        for child in range(len(sizes)):
            first[child], second[child], third[child] = covariates(scores[child, row], roots[child], logs[child])
    return table


@jit(fastmath=True)
def _leave_out(table: Array, sizes: Array, targets: Array) -> None:
    for row, own in enumerate(targets):
        others = np.float32(max(sizes[own] - 1, 1))
        _, table[row, 1, own], table[row, 2, own] = covariates(table[row, 0, own], np.sqrt(others), np.log(others))
