"""The machine of `hinge.py` for a linear kernel, solved over sparse features instead of a kernel matrix.

Its time grows with the number of values, not with the square of the rows. Leaving a row out moves its score by its
coefficient times the doubt that the rest of the support leaves about it, which belief propagation estimates feature by
feature. Positive rows share too many features for that. So some are really left out, and the others' moves are scaled
to match.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from hiergen.arrays import Array, Matrix
from hiergen.learn.descent import Goal, SparseRows, descend

_TOLERANCE = 0.04
_FULL_PASSES = 50
_ROUNDS = 3  # of belief propagation
_FEW, _SAMPLE = 16, 6  # positive rows: all of so few are really left out, and so many of more

_compiled = njit(nogil=True, cache=True, fastmath={"reassoc", "contract"}, error_model="numpy")


class NodeRows(NamedTuple):
    """Some rows of a matrix, with only the features that they use."""

    x: SparseRows
    features: Array  # the matrix's own number for each column

    @staticmethod
    def of(x: Matrix, rows: Array) -> "NodeRows":
        return NodeRows(*_select(x.indptr, x.indices, x.data, x.shape[1], rows))


@_compiled
def solve(node: NodeRows, labels: Array, ridge: float, positive: int) -> tuple[Array, Array]:
    """One label against the rest: the weights, and each row's score when it is left out."""
    x, rows, signs = node.x, np.arange(len(labels)), np.where(labels == positive, 1.0, -1.0)
    alpha, weights = _train(x, len(node.features), signs, ridge)
    scores, moves, support = _scores(x, rows, weights), np.zeros(len(rows), np.float32), np.flatnonzero(alpha)
    doubts = _doubts(x, len(weights), support, np.float32(ridge))
    moves[support] = signs[support] * np.minimum(alpha[support] * doubts, 1)  # twins can inflate a doubt
    positives = support[signs[support] > 0]
    tried = positives if len(positives) <= _FEW else np.random.permutation(positives)[:_SAMPLE]
    found = scores[tried]
    for place, row in enumerate(tried):
        found[place] -= _score_without(x, row, support[support != row], signs, ridge, alpha, weights.copy())
    moves[positives] *= found.sum() / max(moves[tried].sum(), _TOLERANCE)
    moves[tried] = found
    return weights, scores - moves


@_compiled
def _train(x: SparseRows, width: int, signs: Array, ridge: float) -> tuple[Array, Array]:
    """Few of the rest matter to one class, so between passes over all rows it works on the support alone."""
    alpha, weights, support = np.zeros(len(signs)), np.zeros(width, np.float32), np.flatnonzero(signs > 0)
    for _ in range(_FULL_PASSES):
        own = alpha[support]
        descend(x, support, signs[support], _repair(ridge), own, weights)
        alpha[support] = own
        if descend(x, np.arange(len(signs)), signs, Goal(0.0, ridge, _TOLERANCE, 1, 1.0), alpha, weights):
            break
        support = np.flatnonzero(alpha)
    return alpha, weights


@_compiled
def _repair(ridge: float) -> Goal:
    return Goal(negative=0.0, ridge=ridge, tolerance=0.0, passes=3, overshoot=1.0)


@_compiled
def _score_without(x: SparseRows, row: int, rest: Array, signs: Array, ridge: float, alpha: Array, w: Array) -> float:
    own = slice(x.starts[row], x.starts[row + 1])
    w[x.columns[own]] -= alpha[row] * x.values[own]
    descend(x, rest, signs[rest], _repair(ridge), alpha[rest], w)
    return _scores(x, np.array([row]), w)[0]


@_compiled
def _scores(x: SparseRows, rows: Array, weights: Array) -> Array:
    scores = np.zeros(len(rows), np.float32)
    for place, row in enumerate(rows):
        for entry in range(x.starts[row], x.starts[row + 1]):
            scores[place] += weights[x.columns[entry]] * x.values[entry]
    return scores


@_compiled
def _doubts(x: SparseRows, width: int, support: Array, ridge: np.float32) -> Array:
    """Each row tells each of its features how precisely it pins that feature's weight down."""
    starts, columns, values, _ = x
    precisions, told = np.ones(width, np.float32), np.empty_like(values)
    doubts = np.empty(len(support), np.float32)
    for round in range(_ROUNDS):
        for place, row in enumerate(support):
            doubt = np.float32(0)
            for entry in range(starts[row], starts[row + 1]):
                precisions[columns[entry]] -= told[entry] if round else np.float32(0)
                doubt += values[entry] * values[entry] / precisions[columns[entry]]
            for entry in range(starts[row], starts[row + 1]):
                square, column = values[entry] * values[entry], columns[entry]
                told[entry] = square / (ridge + max(doubt - square / precisions[column], np.float32(0)))
                precisions[column] += told[entry]
            doubts[place] = doubt
    return doubts


@_compiled
def _select(starts: Array, columns: Array, values: Array, width: int, rows: Array) -> tuple[SparseRows, Array]:
    ends = np.append(0, np.cumsum((starts[rows + 1] - starts[rows]).astype(np.int64))).astype(np.uint64)
    x = SparseRows(ends, np.empty(ends[-1], np.uint32), np.empty(ends[-1], np.float32), np.zeros(len(rows)))
    numbers, features = np.full(width, -1, np.int32), np.empty(ends[-1], np.int32)
    filled = count = 0
    for place, row in enumerate(rows):
        for entry in range(starts[row], starts[row + 1]):
            column = columns[entry]
            if numbers[column] < 0:
                numbers[column], features[count] = count, column
                count += 1
            x.columns[filled], x.values[filled] = numbers[column], values[entry]
            x.squares[place] += values[entry] ** 2
            filled += 1
    return x, features[:count]
