"""The machine of `hinge.py` for a linear kernel, solved over sparse features instead of a kernel matrix.

Its time grows with the number of values, not with the square of the rows. Leaving a row out moves its score by its
coefficient times the variance that the rest of the support leaves it, which belief propagation estimates feature by
feature. Positive rows share too many features for that. So some are really left out, and the others' moves are scaled
to match. A group of rows, such as copies of one text, is left out whole.
"""

from typing import NamedTuple

import numpy as np

from hiergen.arrays import Array, Matrix
from hiergen.solvers.descent import Goal, SparseRows, descend
from hiergen.solvers.groups import Groups
from hiergen.solvers.native import jit

_TOLERANCE = 0.04
_FULL_PASSES = 50
_ROUNDS = 3  # of belief propagation
_FEW, _SAMPLE = 16, 6  # positive groups: all of so few are really left out, and so many of more

_compiled = jit(fastmath={"reassoc", "contract"}, error_model="numpy")


class NodeRows(NamedTuple):
    """Some rows of a matrix, with only the features that they use."""

    x: SparseRows
    features: Array  # the matrix's own number for each column

    @staticmethod
    def of(x: Matrix, rows: Array, ridges: Array) -> "NodeRows":
        return NodeRows(*_select(x.indptr, x.indices, x.data, x.shape[1], rows, ridges))


@_compiled
def solve(node: NodeRows, labels: Array, groups: Groups, positive: int) -> tuple[Array, Array]:
    """One label against the rest: the weights, and each row's score when its group is left out."""
    x, rows, signs = node.x, np.arange(len(labels)), np.where(labels == positive, 1.0, -1.0)
    alpha, weights = _train(x, len(node.features), signs)
    scores, support = _scores(x, rows, weights), np.flatnonzero(alpha)
    moves = _moves(x, len(weights), groups, (signs * alpha).astype(np.float32))
    tried = np.unique(groups.of_row[support[signs[support] > 0]])
    left_out, found, expected = np.full(len(rows), np.nan, np.float32), 0.0, 0.0
    for group in tried if len(tried) <= _FEW else np.random.permutation(tried)[:_SAMPLE]:
        own, rest = _members(groups, group), support[groups.of_row[support] != group]
        left_out[own] = _scores_without(x, own, rest, signs, alpha, weights.copy())
        own = own[signs[own] > 0]
        found, expected = found + (scores[own] - left_out[own]).sum(), expected + moves[own].sum()
    moves[signs > 0] *= found / max(expected, _TOLERANCE)
    return weights, np.where(np.isnan(left_out), scores - moves, left_out)


@_compiled
def _train(x: SparseRows, width: int, signs: Array) -> tuple[Array, Array]:
    """Few of the rest matter to one class, so between passes over all rows it works on the support alone."""
    alpha, weights, support = np.zeros(len(signs)), np.zeros(width, np.float32), np.flatnonzero(signs > 0)
    for _ in range(_FULL_PASSES):
        own = alpha[support]
        descend(x, support, signs[support], _repair(), own, weights)
        alpha[support] = own
        if descend(x, np.arange(len(signs)), signs, Goal(0.0, _TOLERANCE, 1, 1.0), alpha, weights):
            break
        support = np.flatnonzero(alpha)
    return alpha, weights


@_compiled
def _repair() -> Goal:
    return Goal(negative=0.0, tolerance=0.0, passes=3, overshoot=1.0)


@_compiled
def _scores_without(x: SparseRows, rows: Array, rest: Array, signs: Array, alpha: Array, w: Array) -> Array:
    for row in rows:
        own = slice(x.starts[row], x.starts[row + 1])
        w[x.columns[own]] -= signs[row] * alpha[row] * x.values[own]
    descend(x, rest, signs[rest], _repair(), alpha[rest], w)
    return _scores(x, rows, w)


@_compiled
def _scores(x: SparseRows, rows: Array, weights: Array) -> Array:
    scores = np.zeros(len(rows), np.float32)
    for place, row in enumerate(rows):
        for entry in range(x.starts[row], x.starts[row + 1]):
            scores[place] += weights[x.columns[entry]] * x.values[entry]
    return scores


@_compiled
def _moves(x: SparseRows, width: int, groups: Groups, coefficients: Array) -> Array:
    """How far each row's score falls when its group is left out."""
    support, moves = np.flatnonzero(coefficients), np.zeros(len(coefficients), np.float32)
    variances, precisions, messages = _propagate(x, width, support)
    moves[support] = coefficients[support] * variances
    shifts, sizes = np.zeros(width, np.float32), np.diff(groups.starts)[groups.of_row[support]]
    for group in np.unique(groups.of_row[support[sizes > 1]]):
        rows = _members(groups, group)
        inside = rows[coefficients[rows] != 0]
        _spread(x, inside, messages, -1, precisions)
        for row in inside:
            for entry in range(x.starts[row], x.starts[row + 1]):
                shifts[x.columns[entry]] += coefficients[row] * x.values[entry] / precisions[x.columns[entry]]
        moves[rows] = _scores(x, rows, shifts)
        _spread(x, inside, messages, 1, precisions)
        for row in inside:
            shifts[x.columns[x.starts[row] : x.starts[row + 1]]] = 0
    return np.clip(moves, -1, 1)  # rows that are alike can inflate a variance


@_compiled
def _members(groups: Groups, group: int) -> Array:
    return groups.rows[groups.starts[group] : groups.starts[group + 1]]


@_compiled
def _spread(x: SparseRows, rows: Array, messages: Array, sign: int, precisions: Array) -> None:
    for row in rows:
        for entry in range(x.starts[row], x.starts[row + 1]):
            precisions[x.columns[entry]] += sign * messages[entry]


@_compiled
def _propagate(x: SparseRows, width: int, support: Array) -> tuple[Array, Array, Array]:
    """Belief propagation: each row tells each of its features how precisely it pins that feature's weight down.

    Returns the variance of each row's score without it, the weights' precisions, and those messages.
    """
    starts, columns, values, _, ridges = x
    precisions, messages = np.ones(width, np.float32), np.empty_like(values)
    variances = np.empty(len(support), np.float32)
    for round in range(_ROUNDS):
        for place, row in enumerate(support):
            variance = np.float32(0)
            for entry in range(starts[row], starts[row + 1]):
                precisions[columns[entry]] -= messages[entry] if round else np.float32(0)
                variance += values[entry] * values[entry] / precisions[columns[entry]]
            for entry in range(starts[row], starts[row + 1]):
                square, column = values[entry] * values[entry], columns[entry]
                messages[entry] = square / (
                    np.float32(ridges[row]) + max(variance - square / precisions[column], np.float32(0))
                )
                precisions[column] += messages[entry]
            variances[place] = variance
    return variances, precisions, messages


@_compiled
def _select(
    starts: Array, columns: Array, values: Array, width: int, rows: Array, ridges: Array
) -> tuple[SparseRows, Array]:
    ends = np.append(0, np.cumsum((starts[rows + 1] - starts[rows]).astype(np.int64))).astype(np.uint64)
    x = SparseRows(ends, np.empty(ends[-1], np.uint32), np.empty(ends[-1], np.float32), np.zeros(len(rows)), ridges)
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
