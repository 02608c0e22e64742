"""From the scores of a node's one-against-rest machines to the probability of each child.

A child's logit weighs three covariates: its score, a saturating form of the score that makes the most of faint
evidence, and the log of its size, which corrects the bias towards large classes. Each node fits its own weights.
"""

from collections.abc import Sequence

import numpy as np

from hiergen.arrays import Array
from hiergen.models.examples import Examples
from hiergen.models.sampling import at_most, group_counts
from hiergen.solvers import softmax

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


def covariates(score: Array, size: Array) -> tuple[Array, Array, Array]:
    """Of a child with so many rows. Compiled code calls it on single numbers."""
    return score, score / (np.abs(score) + np.float32(_KNEE) * np.sqrt(size)), np.log(size)


def logits(scores: Array, sizes: Array, weights: Array) -> Array:
    """From (children, rows) scores. The weights are the same for all children, or a line for each."""
    first, second, third = covariates(scores, sizes[:, None])
    second *= weights[..., 1:2]
    second += first * weights[..., :1]
    second += third * weights[..., 2:]
    return second


def calibrate(scores: Array, targets: Array, weights_of_rows: Array) -> tuple[Array, Array]:
    """The covariates' weights, and the logits that they give, from (children, rows) cross-validated scores.

    The weights are fitted to what each row would meet if it were new: its own child is one row smaller, as it was for
    its score. In the logits a child's size is the same for every row, since the smaller size would mark the answer.
    """
    sizes, rows = np.bincount(targets).astype(np.float32), _enough(weights_of_rows, len(scores))
    others = np.maximum(sizes[:, None] - (np.arange(len(sizes))[:, None] == targets[rows]), 1)
    table = np.array(covariates(scores.take(rows, axis=1), others))
    weights = softmax.fit(table, targets[rows], weights_of_rows[rows], _PRIOR).weights
    return weights, logits(scores, sizes, weights.astype(np.float32)).T


def view_shares(
    by_view: Sequence[Array], targets: Array, weights_of_rows: Array, usual: Array | None
) -> softmax.Posterior:
    """How much each view's (rows, children) logits count at a node. A node with few rows keeps the `usual` shares."""
    count = len(by_view)
    mean, spread = (np.full(count, 1 / count), 0.5) if usual is None else (usual, _SHARE_SPREAD)
    prior = softmax.Prior(mean, np.eye(count) / spread**2, np.zeros(count), np.full(count, 2.0))
    rows = _enough(weights_of_rows, by_view[0].shape[1])
    return softmax.fit(np.stack([own[rows].T for own in by_view]), targets[rows], weights_of_rows[rows], prior)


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
    return at_most(np.flatnonzero(weights_of_rows), max(_ENOUGH_ROWS, _ENOUGH_CELLS // children))
