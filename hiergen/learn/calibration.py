"""From the scores of a node's one-against-rest machines to the probability of each child.

A child's logit weighs three cues: its score, a saturating form of the score that makes the most of faint
evidence, and the log of its size, which corrects the pull of large classes. Each node fits its own weights.
"""

import numpy as np

from hiergen.arrays import Array
from hiergen.learn import softmax
from hiergen.learn.native import jit
from hiergen.learn.sampling import group_counts

CUES = 3

_KNEE = 0.03  # the score at which a one-row child's evidence is half saturated; larger children score higher
_PRIOR = softmax.Prior(
    mean=np.array([3.0, 5.0, 0.0]),
    spread=np.array([6.0, 4.0, 0.5]),
    low=np.array([0.01, 0.0, -1.0]),  # a higher score is never less probable
    high=np.array([100.0, 100.0, 1.0]),
)
_MOST_STAND_INS = 4.0


@jit(fastmath=True, error_model="numpy")
def cues(score: np.float32, root_size: np.float32, log_size: np.float32) -> tuple[np.float32, np.float32, np.float32]:
    return score, score / (abs(score) + np.float32(_KNEE) * root_size), log_size


def calibrate(scores: Array, targets: Array, is_usable: Array) -> tuple[Array, Array]:
    """The cues' weights, and the logits that they give, from (children, rows) cross-validated scores.

    A child's size is the same for every row: a size that left the row out would mark its answer. A child with no
    usable row can never be the answer here, so it takes no part in the fit.
    """
    table = _table(scores, np.bincount(targets).astype(np.float32))
    takes_part = np.bincount(targets, is_usable) > 0
    fitted = table if takes_part.all() else table.compress(takes_part, axis=2)
    weights = softmax.fit(fitted, (np.cumsum(takes_part) - 1)[targets], is_usable.astype(float), _PRIOR)
    return weights, np.einsum("c,rck->rk", weights.astype(np.float32), table)


def row_weights(labels: Array, groups: Array) -> Array:
    """How much each row counts in cross-validation.

    A class with one group of rows cannot be judged without it. Such rows pass their weight to the rows of classes
    with two groups, which leave just one behind and so stand in for them.
    """
    sizes = group_counts(labels, groups)[labels]
    stand_ins = min((sizes == 1).sum() / max((sizes == 2).sum(), 1), _MOST_STAND_INS)
    return (sizes > 1) + stand_ins * (sizes == 2)


@jit(fastmath=True)
def _table(scores: Array, sizes: Array) -> Array:
    """(rows, cues, children)."""
    roots, logs = np.sqrt(sizes), np.log(sizes)
    table = np.empty((scores.shape[1], CUES, len(sizes)), np.float32)
    for row in range(len(table)):
        first, second, third = table[row, 0], table[row, 1], table[row, 2]
        for child in range(len(sizes)):
            first[child], second[child], third[child] = cues(scores[child, row], roots[child], logs[child])
    return table
