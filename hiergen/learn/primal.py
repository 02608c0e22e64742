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
from hiergen.learn.hinge import TOLERANCE

_PASSES = 200
_ROUNDS = 3  # of belief propagation
_FEW, _SAMPLE = 16, 6  # positive rows: all of so few are really left out, and so many of more
_REPAIRS = 3  # passes after a row is left out

_compiled = njit(nogil=True, cache=True, fastmath=True, error_model="numpy")


class SparseRows(NamedTuple):
    """Some rows of a matrix, with only the features that they use."""

    starts: Array
    columns: Array
    values: Array
    features: Array  # the matrix's own number for each column

    @staticmethod
    def of(x: Matrix, rows: Array) -> "SparseRows":
        return _select(x.indptr, x.indices, x.data, x.shape[1], rows)


@_compiled
def solve(x: SparseRows, labels: Array, ridge: np.float32, positive: int) -> tuple[Array, Array]:
    """One label against the rest: the weights, and each row's score when it is left out."""
    targets = (labels == positive).astype(np.float32)
    np.random.seed(0)  # numba has a generator for each thread
    order = np.random.permutation(len(targets))
    weights, coefficients, scores = _descend(x, order, targets, ridge)
    support, moves = order[coefficients[order] != 0], np.zeros_like(scores)
    moves[support] = np.clip(coefficients[support] * _doubts(x, support, ridge), -1, 1)  # twins can mislead it
    positives = support[targets[support] > 0]
    tried = positives if len(positives) <= _FEW else positives[:_SAMPLE]
    found = scores[tried]
    for place, row in enumerate(tried):
        found[place] -= _score_without(x, row, support, targets, ridge, weights.copy(), coefficients.copy())
    moves[positives] *= found.sum() / max(moves[tried].sum(), TOLERANCE)
    moves[tried] = found
    return weights, scores - moves


@_compiled
def _descend(x: SparseRows, everyone: Array, targets: Array, ridge: np.float32) -> tuple[Array, Array, Array]:
    """Dual coordinate descent (Hsieh et al., 2008). Between passes over all rows, it works on the support alone."""
    weights = np.zeros(len(x.features), np.float32)
    coefficients, scores = np.zeros_like(targets), np.empty_like(targets)
    _sweep(x, everyone[targets[everyone] > 0], targets, ridge, weights, coefficients, scores)
    for _ in range(_PASSES // 4):
        if _sweep(x, everyone, targets, ridge, weights, coefficients, scores) <= 3 * TOLERANCE:
            break
        support = everyone[coefficients[everyone] != 0]
        for _ in range(3):
            _sweep(x, support, targets, ridge, weights, coefficients, scores)
    return weights, coefficients, scores


@_compiled
def _sweep(
    x: SparseRows, rows: Array, targets: Array, ridge: np.float32, weights: Array, coefficients: Array, scores: Array
) -> np.float32:
    """Give each row its best coefficient, and say how far the worst was from it."""
    starts, columns, values, worst = x.starts, x.columns, x.values, np.float32(0)
    for row in rows:
        score = square = np.float32(0)
        for entry in range(starts[row], starts[row + 1]):
            score += weights[columns[entry]] * values[entry]
            square += values[entry] * values[entry]
        wanted = coefficients[row] + (targets[row] - score - ridge * coefficients[row]) / (square + ridge)
        step = (max(wanted, np.float32(0)) if targets[row] else min(wanted, np.float32(0))) - coefficients[row]
        if step:
            coefficients[row] += step
            worst = max(worst, abs(step) * (square + ridge))
            for entry in range(starts[row], starts[row + 1]):
                weights[columns[entry]] += step * values[entry]
        scores[row] = score + step * square
    return worst


@_compiled
def _score_without(
    x: SparseRows, row: int, support: Array, targets: Array, ridge: np.float32, weights: Array, coefficients: Array
) -> float:
    """Changes `weights` and `coefficients`."""
    own, scores, others = slice(x.starts[row], x.starts[row + 1]), np.empty_like(targets), support[support != row]
    weights[x.columns[own]] -= coefficients[row] * x.values[own]
    for _ in range(_REPAIRS):
        _sweep(x, others, targets, ridge, weights, coefficients, scores)
    return float((weights[x.columns[own]] * x.values[own]).sum())


@_compiled
def _doubts(x: SparseRows, support: Array, ridge: np.float32) -> Array:
    """Each row tells each of its features how precisely it pins that feature's weight down."""
    starts, columns, values = x.starts, x.columns, x.values
    precisions, told = np.ones(len(x.features), np.float32), np.empty_like(values)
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
def _select(starts: Array, columns: Array, values: Array, width: int, rows: Array) -> SparseRows:
    ends = np.append(0, np.cumsum((starts[rows + 1] - starts[rows]).astype(np.int64))).astype(np.uint64)
    own_columns, own_values = np.empty(ends[-1], np.uint32), np.empty(ends[-1], np.float32)
    numbers, features = np.full(width, -1, np.int32), np.empty(ends[-1], np.int32)
    place = count = 0
    for row in rows:
        for entry in range(starts[row], starts[row + 1]):
            column = columns[entry]
            if numbers[column] < 0:
                numbers[column], features[count] = count, column
                count += 1
            own_columns[place], own_values[place] = numbers[column], values[entry]
            place += 1
    return SparseRows(ends, own_columns, own_values, features[:count])
