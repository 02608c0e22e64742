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
    sizes, rows = np.bincount(targets).astype(np.float32), np.arange(len(targets))
    table = _table(scores, sizes)
    unmarked = table[rows, :, targets]
    _leave_out(table, sizes, targets)
    weights = softmax.fit(table, targets, weights_of_rows, _PRIOR).weights
    table[rows, :, targets] = unmarked
    return weights, np.einsum("c,rck->rk", weights.astype(np.float32), table)


def view_shares(
    logits: Sequence[Array], targets: Array, weights_of_rows: Array, usual: Array | None
) -> softmax.Posterior:
    """How much each view's (rows, children) logits count at a node. A node with few rows keeps the `usual` shares."""
    count = len(logits)
    mean, spread = (np.full(count, 1 / count), 0.5) if usual is None else (usual, _SHARE_SPREAD)
    prior = softmax.Prior(mean, np.eye(count) / spread**2, np.zeros(count), np.full(count, 2.0))
    return softmax.fit(np.stack(logits, axis=1), targets, weights_of_rows, prior)


def row_weights(examples: Examples) -> Array:
    """How much each row counts in calibration and in fitness.

    A class with one group of rows cannot be predicted without it. Such rows pass their weight to the rows of classes
    with two groups, which leave just one behind and so stand in for them.
    """
    sizes = group_counts(examples.labels, examples.groups)[examples.labels] * ~examples.is_name
    stand_ins = min((sizes == 1).sum() / max((sizes == 2).sum(), 1), _MOST_STAND_INS)
    return ((sizes > 1) + stand_ins * (sizes == 2)) * examples.weights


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
