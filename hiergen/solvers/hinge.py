"""The default binary machine: a kernel SVM that knows its own leave-one-out scores.

It asks for a score of at least 1 on positive rows and at most 0 on the others, and pays the square of any
shortfall. At the optimum that is ridge regression on the rows that fall short, the support. Ridge regression
has leave-one-out scores in closed form, so cross-validation costs no further fit. They are exact if leaving a
row out does not change which others are in the support (Opper and Winther's approximation). For a positive row it
often does, so its score is corrected for that. A group of rows, such as copies of one text, is left out whole.
"""

import numpy as np

from hiergen.arrays import Array
from hiergen.solvers.groups import Groups
from hiergen.solvers.native import jit, keep_alive, lauum, potrf, potrs, trmm, trtri

_TOLERANCE = 0.01  # a shortfall too small to bring a row into the support
_TINY = 1e-6
_SLIGHT = 0.003  # and one too small for the first guess, which has cheaper steps
_FIRST, _FEW = 48, 0.04  # rows of a first working set; and a share of the support, too small for another round
_ROUNDS, _SWEEPS = 14, 12
_PRIME = 1_000_003  # its powers, as strides, visit the rows in a new order each sweep
_NEWTON_STEPS = 20
_RIDGE_RAISES = 40
_BLOCK = 32
_LOWER, _RIGHT, _PLAIN = np.frombuffer(b"LRN", np.uint8)[:, None]  # LAPACK sees the transpose


def solve(gram: Array, labels: Array, groups: Groups, ridges: Array, positive: int) -> tuple[Array, Array, Array]:
    """One label against the rest: the support, its coefficients, and each row's score when it is left out.

    A row's ridge is 1 / 2C, over its weight.
    """
    targets = (labels == positive).astype(np.float32)
    is_active = _guess_support(gram, targets, ridges)
    is_active[targets.argmax()] = True  # never empty
    support, factor, coefficients, scores = _newton(gram, targets, ridges, is_active)
    _leave_out(gram, targets, groups, support, factor, coefficients, scores)
    return support, coefficients, scores


def solve_with_best_cost(
    gram: Array, labels: Array, groups: Groups, ridges: Array, positive: int
) -> tuple[Array, Array, Array]:
    """The same with a quarter of C or four times it, if that lowers the left-out loss by a standard error."""
    solutions = [solve(gram, labels, groups, ridges * factor, positive) for factor in (1, 4, 0.25)]
    losses = np.array([np.maximum(np.where(labels == positive, 1 - own, own), 0) ** 2 for _, _, own in solutions])
    gains = (losses[0] - losses) / ridges
    best = gains.sum(axis=1).argmax()
    return solutions[best if gains[best].sum() > np.linalg.norm(gains[best]) else 0]


@jit()
def submatrix(gram: Array, rows: Array) -> Array:
    part = np.empty((len(rows), len(rows)), np.float32)
    for place in range(len(rows)):
        for other in range(len(rows)):
            part[place, other] = gram[rows[place], np.uint64(rows[other])]
    return part


@jit(fastmath=True)
def _guess_support(gram: Array, targets: Array, ridges: Array) -> Array:
    """Dual coordinate descent on a working set, which the rows that fall furthest short join round by round.

    Reading the kernel matrix takes most of the time, and this reads little but the lines of the support.
    """
    coefficients, scores = _zeros(len(targets)), _zeros(len(targets))
    support, is_working = np.empty(0, np.int64), np.empty(len(targets), np.bool_)
    for _ in range(_ROUNDS):
        for row in range(len(targets)):
            is_working[row] = coefficients[row] != 0
        if _admit(is_working, targets, scores, max(len(support), _FIRST)) <= _FEW * len(support):
            break
        support, weights = _descend(gram, _marked(is_working), targets, scores, ridges, coefficients)
        scores = _combination(gram, support, weights)
    return is_working


@jit(fastmath=True)
def _admit(is_working: Array, targets: Array, scores: Array, most: int) -> int:
    """Mark about the `most` other rows that fall furthest short, and count them."""
    shortfalls, bar, admitted = _zeros(len(targets)), np.float32(_SLIGHT), 0
    for row in range(len(targets)):
        shortfalls[row] = 0 if is_working[row] else (2 * targets[row] - 1) * (targets[row] - scores[row])
    while _count_above(shortfalls, bar) > most and _count_above(shortfalls, np.float32(1.3) * bar) > most // 2:
        bar *= np.float32(1.3)
    for row in range(len(targets)):
        if shortfalls[row] > bar and admitted < 2 * most:
            is_working[row], admitted = True, admitted + 1
    return admitted


@jit(fastmath=True)
def _count_above(values: Array, bar: np.float32) -> int:
    count = 0
    for place in range(len(values)):
        count += values[place] > bar
    return count


@jit(fastmath=True, error_model="numpy")
def _descend(
    gram: Array, rows: Array, targets: Array, scores: Array, ridges: Array, coefficients: Array
) -> tuple[Array, Array]:
    """Improve the coefficients of these rows in place, and return the new support with its own."""
    gram, own = submatrix(gram, rows), _zeros(len(rows))
    stride, size = 1, 0
    for place in range(len(rows)):
        own[place] = scores[rows[place]]
    for _ in range(_SWEEPS):
        stride, is_close = stride * _PRIME % len(rows), True
        for turn in range(len(rows)):
            place = turn * stride % len(rows)
            row = rows[place]
            ideal = (targets[row] - own[place] - ridges[row] * coefficients[row]) / (gram[place, place] + ridges[row])
            step = max(ideal, -coefficients[row]) if targets[row] else min(ideal, -coefficients[row])
            if step:
                coefficients[row] += step
                _add(own, np.float32(step), gram, place)
                is_close &= abs(step) * gram[place, place] < _TOLERANCE
        if is_close:
            break
    for place in range(len(rows)):
        rows[size], own[size] = rows[place], coefficients[rows[place]]
        size += own[size] != 0
    return rows[:size], own


@jit()
def _newton(gram: Array, targets: Array, ridges: Array, is_active: Array) -> tuple[Array, Array, Array, Array]:
    """The support, the Cholesky factor of its ridged kernel matrix, its coefficients, and all rows' scores."""
    for _ in range(_NEWTON_STEPS):
        support, is_done = _marked(is_active), True
        factor, coefficients = _ridge_regression(gram, support, targets, ridges)
        scores = _combination(gram, support, coefficients)
        for place in range(len(support)):
            pull = (2 * targets[support[place]] - 1) * coefficients[place]
            is_active[support[place]], is_done = pull > 0, is_done and pull > -_TOLERANCE
        for row in range(len(targets)):
            if not is_active[row] and (2 * targets[row] - 1) * (targets[row] - scores[row]) > _TOLERANCE:
                is_active[row], is_done = True, False
        if is_done:
            break
    return support, factor, coefficients, scores


@jit(error_model="numpy")
def _leave_out(
    gram: Array, targets: Array, groups: Groups, support: Array, factor: Array, coefficients: Array, scores: Array
) -> None:
    """Turn the scores into those of rows that are left out. The factor is used up."""
    inverse, is_done = _inverse(factor), np.empty(len(targets), np.bool_)
    for group in range(len(is_done)):
        is_done[group] = False
    for place in range(len(support)):
        row = support[place]
        group = groups.of_row[row]
        start, end = groups.starts[group], groups.starts[group + 1]
        if end - start == 1 and not targets[row]:
            scores[row] = -coefficients[place] / inverse[place, place]
        elif not is_done[group]:
            others, is_done[group] = _without(group, groups.of_row, targets, support, inverse, coefficients), True
            for member in range(start, end):
                score = np.float32(0)
                for other in range(len(support)):
                    score += gram[groups.rows[member], support[other]] * others[other]
                scores[groups.rows[member]] = score


@jit()
def _without(group: int, of_row: Array, targets: Array, support: Array, inverse: Array, coefficients: Array) -> Array:
    """The coefficients once a group has left the support.

    Rows that are in the support only because of a positive one would give it away, so they leave with it.
    """
    is_leaving, has_positive, has_followers = np.empty(len(support), np.bool_), False, False
    for place in range(len(support)):
        is_leaving[place] = of_row[support[place]] == group
        has_positive |= is_leaving[place] and targets[support[place]] > 0
    others = _downdated(_marked(is_leaving), inverse, coefficients)
    for place in range(len(support)):
        if (2 * targets[support[place]] - 1) * others[place] < 0:
            is_leaving[place] = has_followers = True
    return _downdated(_marked(is_leaving), inverse, coefficients) if has_positive and has_followers else others


@jit()
def _downdated(leaving: Array, inverse: Array, coefficients: Array) -> Array:
    ridges = np.empty(len(inverse))
    for place in range(len(leaving)):
        ridges[leaving[place]] = _TINY
    others = _combination(inverse, leaving, _ridge_regression(inverse, leaving, coefficients, ridges)[1])
    for place in range(len(others)):
        others[place] = coefficients[place] - others[place]
    for place in range(len(leaving)):
        others[leaving[place]] = 0
    return others


@jit()
def _ridge_regression(gram: Array, rows: Array, targets: Array, ridges: Array) -> tuple[Array, Array]:
    """The Cholesky factor of these rows' ridged kernel matrix, and their coefficients."""
    numbers, coefficients = np.empty(3, np.intc), _zeros(len(rows))
    numbers[0], numbers[1] = len(rows), 1
    size, one, failure = numbers.ctypes.data, numbers[1:].ctypes.data, numbers[2:].ctypes.data
    for attempt in range(_RIDGE_RAISES):  # single precision may need more to stay positive definite
        factor = submatrix(gram, rows)
        for place in range(len(rows)):
            factor[place, place] += ridges[rows[place]] * (1 << attempt) * (1 << attempt)
            coefficients[place] = targets[rows[place]]
        potrf(_LOWER.ctypes.data, size, factor.ctypes.data, size, failure)
        if not numbers[2]:
            potrs(_LOWER.ctypes.data, size, one, factor.ctypes.data, size, coefficients.ctypes.data, size, failure)
            keep_alive(numbers)
            return factor, coefficients
    raise FloatingPointError("the kernel matrix is not finite")


@jit()
def _inverse(factor: Array) -> Array:
    """In place."""
    _invert_triangle(factor)
    numbers = np.empty(2, np.intc)
    numbers[0] = len(factor)
    lauum(_LOWER.ctypes.data, numbers.ctypes.data, factor.ctypes.data, numbers.ctypes.data, numbers[1:].ctypes.data)
    keep_alive(numbers)
    for row in range(len(factor)):
        for column in range(row):
            factor[row, column] = factor[column, row]
    return factor


@jit()
def _invert_triangle(factor: Array) -> None:
    """By blocks, from the last. That is what `trtri` is for, but OpenBLAS's is fast only on the smallest."""
    count, numbers, signs = len(factor), np.empty(4, np.intc), np.empty(2, np.float32)
    numbers[0], signs[0], signs[1] = count, 1, -1
    size, width, rest = numbers.ctypes.data, numbers[1:].ctypes.data, numbers[2:].ctypes.data
    left, lower, right, plain = _LOWER.ctypes.data, _LOWER.ctypes.data, _RIGHT.ctypes.data, _PLAIN.ctypes.data
    step = max(_BLOCK, count // 12)
    for end in range(count, 0, -step):
        start = max(end - step, 0)
        numbers[1], numbers[2] = end - start, count - end
        corner, panel = factor[start:, start:].ctypes.data, factor[start:, end:].ctypes.data
        inverted = factor[end:, end:].ctypes.data
        trtri(lower, plain, width, corner, size, numbers[3:].ctypes.data)
        trmm(left, lower, plain, plain, rest, width, signs.ctypes.data, inverted, size, panel, size)
        trmm(right, lower, plain, plain, rest, width, signs[1:].ctypes.data, corner, size, panel, size)
    keep_alive((numbers, signs))


@jit(fastmath=True)
def _combination(gram: Array, rows: Array, weights: Array) -> Array:
    """Of some lines. Four at a time keep the memory busier than one does."""
    total, fours = _zeros(gram.shape[1]), len(rows) // 4 * 4
    for at in range(0, fours, 4):
        a, b, c, d = rows[at], rows[at + 1], rows[at + 2], rows[at + 3]
        u, v, w, z = weights[at], weights[at + 1], weights[at + 2], weights[at + 3]
        for place in range(len(total)):
            total[place] += u * gram[a, place] + v * gram[b, place] + w * gram[c, place] + z * gram[d, place]
    for at in range(fours, len(rows)):
        _add(total, weights[at], gram, rows[at])
    return total


@jit(fastmath=True)
def _add(total: Array, weight: np.float32, gram: Array, row: int) -> None:
    for place in range(len(total)):
        total[place] += weight * gram[row, place]


@jit()
def _marked(marks: Array) -> Array:
    places, count = np.empty(len(marks), np.int64), 0
    for place in range(len(marks)):
        places[count] = place
        count += marks[place]
    return places[:count]


@jit()
def _zeros(count: int) -> Array:
    return np.zeros(count, np.float32)
