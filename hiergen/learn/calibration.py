"""From the scores of a node's one-against-rest machines to the probability of each child.

A child's logit weighs three cues: its score, a saturating form of the score that makes the most of faint
evidence, and the log of its size, which corrects the pull of large classes. Each node fits its own weights.
"""

import numpy as np
from numba import njit

from hiergen.arrays import Array
from hiergen.learn import softmax

CUES = 3

_KNEE = 0.03  # the score at which a one-row child's evidence is half saturated; larger children score higher
_PRIOR = softmax.Prior(
    mean=np.array([3.0, 5.0, 0.0]),
    spread=np.array([6.0, 4.0, 0.5]),
    low=np.array([0.01, 0.0, -1.0]),  # a higher score is never less probable
    high=np.array([100.0, 100.0, 1.0]),
)
_MOST_STAND_INS = 4.0


@njit(nogil=True, cache=True, fastmath=True)
def cues(score: np.float32, root_size: np.float32, log_size: np.float32) -> tuple[np.float32, np.float32, np.float32]:
    return score, score / (abs(score) + np.float32(_KNEE) * root_size), log_size


def calibrate(scores: Array, targets: Array, row_weights: Array) -> tuple[Array, Array]:
    """The cues' weights, and the logits that they give, from (children, rows) cross-validated scores."""
    table = _left_out_cues(scores, targets)
    weights = softmax.fit(table, targets, row_weights, _PRIOR)
    return weights, np.einsum("c,rck->rk", weights.astype(np.float32), table)


def row_weights(labels: Array) -> Array:
    """How much each row counts in cross-validation.

    The only row of a class cannot be judged without it. Such rows pass their weight to the rows of two-row
    classes, which leave just one behind and so stand in for them.
    """
    sizes = np.bincount(labels)[labels]
    stand_ins = min((sizes == 1).sum() / max((sizes == 2).sum(), 1), _MOST_STAND_INS)
    return (sizes > 1) + stand_ins * (sizes == 2)


@njit(nogil=True, cache=True, fastmath=True)
def _left_out_cues(scores: Array, targets: Array) -> Array:
    """(rows, cues, children). A row does not count towards the size of its own child."""
    sizes = np.bincount(targets).astype(np.float32)
    roots, logs = np.sqrt(sizes), np.log(sizes)
    table = np.empty((len(targets), CUES, len(sizes)), np.float32)
    for row, own in enumerate(targets):
        first, second, third = table[row, 0], table[row, 1], table[row, 2]
        for child in range(len(sizes)):
            first[child], second[child], third[child] = cues(scores[child, row], roots[child], logs[child])
        others = np.float32(max(sizes[own] - 1, 1))
        first[own], second[own], third[own] = cues(scores[own, row], np.sqrt(others), np.log(others))
    return table
