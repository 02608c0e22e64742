"""The machine of `hinge.py` for a linear kernel, solved over sparse features instead of a kernel matrix.

Its time grows with the number of values, not with the square of the rows. Leaving a row out moves its score by its
coefficient times the variance that the rest of the support leaves it, which belief propagation estimates feature by
feature. Positive rows share too many features for that. So some are really left out, and the others' moves are scaled
to match. A group of rows, such as copies of one text, is left out whole.
"""

from math import ceil
from typing import NamedTuple

import numpy as np

from hiergen.arrays import Array, Matrix
from hiergen.solvers.descent import Goal, SparseRows, descend, score
from hiergen.solvers.groups import Groups
from hiergen.solvers.intrinsics import LANES, add_line
from hiergen.solvers.native import jit

_TOLERANCE = 0.04
_FULL_PASSES = 50
_ROUNDS = 3  # of belief propagation
_REPAIRS = 3  # passes over the support, once a group has left it

_ON_SUPPORT = Goal(negative=0.0, tolerance=0.0, passes=3, overshoot=1.0)
_PASS = Goal(negative=0.0, tolerance=_TOLERANCE, passes=1, overshoot=1.0, shuffles=False)

_compiled = jit(fastmath={"reassoc", "contract"}, error_model="numpy")


class NodeRows(NamedTuple):
    """Some rows of a matrix, with only the features that they use."""

    x: SparseRows
    features: Array  # the matrix's own number for each column

    @staticmethod
    def of(x: Matrix, rows: Array, ridges: Array) -> "NodeRows":
        return _selected((x.indptr, x.indices, x.data), x.shape[1], rows, ridges)


def _selected(matrix: tuple[Array, Array, Array], width: int, rows: Array, ridges: Array) -> NodeRows:
    starts = np.append(0, np.cumsum(matrix[0][rows + 1] - matrix[0][rows], dtype=int)).astype(np.uint64)
    columns, values = np.empty(starts[-1], np.uint32), np.empty(starts[-1], np.float32)
    own, features = SparseRows(starts, columns, values, np.zeros(len(rows)), ridges), np.empty_like(columns)
    count = _select(*matrix, rows, own, np.full(width, -1, np.int32), features)
    return NodeRows(own, features[:count])


def solve(node: NodeRows, labels: Array, groups: Groups, positive: int) -> tuple[Array, Array]:
    """One label against the rest: the weights, and each row's score when its group is left out."""
    x, is_positive = node.x, labels == positive
    signs = 2.0 * is_positive - 1
    alpha = np.zeros(len(signs))
    weights = np.zeros(len(node.features), np.float32)
    scores = np.empty(len(signs), np.float32)
    _train(x, np.arange(len(signs)), signs, alpha, weights, scores)
    support = np.flatnonzero(alpha)
    moves = _moves(x, len(weights), groups, support, (signs * alpha).astype(np.float32))
    tried = np.unique(groups.of_row[support[is_positive[support]]])
    tried = tried[:: ceil(len(tried) / LANES) or 1]
    left_out = _left_out(x, groups, tried, signs, alpha, weights)
    is_known = np.isfinite(left_out)
    own = np.flatnonzero(is_known & is_positive)
    moves[is_positive] *= (scores[own] - left_out[own]).sum() / max(moves[own].sum(), _TOLERANCE)
    return weights, np.where(is_known, left_out, scores - moves)


def _left_out(x: SparseRows, groups: Groups, tried: Array, signs: Array, alpha: Array, weights: Array) -> Array:
    """The scores of these groups' rows, each after repairing the solution without its group. The others' are NaN."""
    lane_of = np.full(len(groups.starts), -1)
    lane_of[tried] = np.arange(len(tried))
    rows = np.flatnonzero((alpha > 0) | (lane_of[groups.of_row] >= 0))
    own, lanes = _selected(x[:3], len(weights), rows, x.ridges[rows]), lane_of[groups.of_row[rows]]
    leaving, support = np.flatnonzero(lanes >= 0), np.flatnonzero(alpha[rows])
    order = np.concatenate([leaving, *[np.random.default_rng(0).permutation(support)] * _REPAIRS, leaving])
    scores, found = _in_lanes(signs[rows]), np.full(len(signs), np.nan, np.float32)
    _repair(own.x, order, lanes, signs[rows], _in_lanes(alpha[rows]), _in_lanes(weights[own.features]), scores)
    found[rows[leaving]] = scores[leaving, lanes[leaving]]
    return found


def _in_lanes(values: Array) -> Array:
    return values.astype(np.float32).repeat(LANES).reshape(-1, LANES)


def _moves(x: SparseRows, width: int, groups: Groups, support: Array, coefficients: Array) -> Array:
    """How far each row's score falls when its group is left out."""
    variances, precisions, messages = np.zeros_like(coefficients), np.ones(width, np.float32), np.empty_like(x.values)
    _propagate(x, support, variances, precisions, messages)
    moves = coefficients * variances
    if len(groups.starts) <= len(groups.rows):
        shared = np.unique(groups.of_row[support[np.diff(groups.starts)[groups.of_row[support]] > 1]])
        _move_together(x, groups, shared, coefficients, precisions, messages, np.zeros_like(precisions), moves)
    return np.clip(moves, -1, 1)  # rows that are alike can inflate a variance


@_compiled
def _train(x: SparseRows, rows: Array, signs: Array, alpha: Array, weights: Array, scores: Array) -> None:
    """Few of the rest matter to one class, so between passes over all rows it works on the support alone."""
    support = np.empty(len(rows), np.int64)
    for turn in range(_FULL_PASSES):
        size = 0
        for row in range(len(rows)):
            support[size] = row
            size += alpha[row] != 0 if turn else signs[row] > 0
        descend(x, support[:size], signs, _ON_SUPPORT, alpha, weights)
        if descend(x, rows, signs, _PASS, alpha, weights):
            break
    for row in range(len(rows)):
        scores[row] = score(x, row, weights)


@_compiled
def _repair(x: SparseRows, order: Array, lanes: Array, signs: Array, alpha: Array, w: Array, scores: Array) -> None:
    """The steps of `descend` on many copies of a solution at once, a column each. A row drops out of its own lane."""
    changes = np.empty((1, LANES), np.float32)
    for row in order:
        for lane in range(LANES):
            scores[row, lane] = 0
        for entry in range(x.starts[row], x.starts[row + 1]):
            add_line(scores, row, x.values[entry], w, x.columns[entry])
        sign, ridge, pace = signs[row], x.ridges[row], 1 / (x.squares[row] + x.ridges[row])
        for lane in range(LANES):
            ideal = ((sign > 0) - sign * scores[row, lane] - ridge * alpha[row, lane]) * pace
            step = -alpha[row, lane] if lane == lanes[row] else max(ideal, -alpha[row, lane])
            alpha[row, lane] += step
            changes[0, lane] = step * sign
        for entry in range(x.starts[row], x.starts[row + 1]):
            add_line(w, x.columns[entry], x.values[entry], changes, 0)


@_compiled
def _move_together(
    x: SparseRows,
    groups: Groups,
    shared: Array,
    coefficients: Array,
    precisions: Array,
    messages: Array,
    shifts: Array,
    moves: Array,
) -> None:
    """For groups of several rows: how the weights shift without all their messages."""
    for group in shared:
        rows = groups.rows[groups.starts[group] : groups.starts[group + 1]]
        inside = [entry for row in rows if coefficients[row] for entry in range(x.starts[row], x.starts[row + 1])]
        for entry in inside:
            precisions[x.columns[entry]] -= messages[entry]
        for row in rows:
            for entry in range(x.starts[row], x.starts[row + 1]):
                shifts[x.columns[entry]] += coefficients[row] * x.values[entry] / precisions[x.columns[entry]]
        for row in rows:
            moves[row] = score(x, row, shifts)
        for entry in inside:
            precisions[x.columns[entry]] += messages[entry]
            shifts[x.columns[entry]] = 0


@_compiled
def _propagate(x: SparseRows, support: Array, variances: Array, precisions: Array, messages: Array) -> None:
    """Belief propagation: each row tells each of its features how precisely it pins that feature's weight down.

    Fills in the variance of each row's score without it, the weights' precisions, and those messages.
    """
    starts, columns, values, _, ridges = x
    for round in range(_ROUNDS):
        for row in support:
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
            variances[row] = variance


@_compiled
def _select(
    starts: Array, columns: Array, values: Array, rows: Array, x: SparseRows, numbers: Array, features: Array
) -> int:
    """Copy the rows into `x`, numbering their features as they come, and count those."""
    filled = count = 0
    for place in range(len(rows)):
        for entry in range(starts[rows[place]], starts[rows[place] + 1]):
            column = columns[entry]
            if numbers[column] < 0:
                numbers[column], features[count] = count, column
                count += 1
            x.columns[filled], x.values[filled] = numbers[column], values[entry]
            x.squares[place] += values[entry] * values[entry]
            filled += 1
    return count
