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
from hiergen.solvers.native import jit, keep_alive, potrf, potri, potrs

_TOLERANCE = 0.01  # a shortfall too small to bring a row into the support
_TINY = 1e-6
_SLIGHT = 0.003  # and one too small for the first guess, which has cheaper steps
_FIRST, _FEW = 48, 0.04  # rows of a first working set; and a share of the support, too small for another round
_ROUNDS, _SWEEPS = 14, 12
_NEWTON_STEPS = 20
_RIDGE_RAISES = 40
_LOWER = np.frombuffer(b"L", np.uint8)  # LAPACK sees the transpose


@jit()
def solve(gram: Array, labels: Array, groups: Groups, ridges: Array, positive: int) -> tuple[Array, Array, Array]:
    """One label against the rest: the support, its coefficients, and each row's score when it is left out.

    A row's ridge is 1 / 2C, over its weight.
    """
    targets = (labels == positive).astype(np.float32)
    signs = 2 * targets - 1
    active = _guess_support(gram, targets, signs, ridges)
    active[targets.argmax()] = True  # never empty
    for _ in range(_NEWTON_STEPS):
        support = np.flatnonzero(active)
        factor, coefficients = _ridge_regression(gram, support, targets[support], ridges[support])
        scores = _combination(gram, support, coefficients)
        shortfall = signs * (targets - scores)
        active[support] = signs[support] * coefficients > 0
        entering = ~active & (shortfall > _TOLERANCE)
        if not entering.any() and (signs[support] * coefficients).min() > -_TOLERANCE:
            break
        active |= entering
    inverse = _inverse(factor)
    scores[support] = targets[support] - coefficients / np.diag(inverse)
    places = np.full(len(targets), -1)
    places[support] = np.arange(len(support))
    is_involved = (signs > 0) | (np.diff(groups.starts) > 1)[groups.of_row]
    for group in np.unique(groups.of_row[support[is_involved[support]]]):
        rows = groups.rows[groups.starts[group] : groups.starts[group + 1]]
        others = _without(np.sort(places[rows][places[rows] >= 0]), inverse, coefficients, signs[support])
        for row in rows:
            scores[row] = gram[row][support] @ others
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
    for place, row in enumerate(rows):
        for other in range(len(rows)):
            part[place, other] = gram[row, np.uint64(rows[other])]
    return part


@jit()
def _guess_support(gram: Array, targets: Array, signs: Array, ridges: Array) -> Array:
    """Dual coordinate descent on a working set, which the rows that fall furthest short join round by round.

    Reading the kernel matrix takes most of the time, and this reads little but the lines of the support.
    """
    support, coefficients, residuals = np.empty(0, np.int64), np.zeros_like(targets), targets.copy()
    for _ in range(_ROUNDS):
        working, size = coefficients != 0, len(support)
        if _admit(working, signs * residuals, max(size, _FIRST)) <= _FEW * size:
            break
        _descend(gram, np.flatnonzero(working), residuals, signs, ridges, coefficients)
        support = np.flatnonzero(coefficients)
        residuals = targets - _combination(gram, support, coefficients[support])
    return working


@jit()
def _admit(working: Array, shortfall: Array, most: int) -> int:
    """Mark about the `most` other rows that fall furthest short, and count them."""
    bar, count = np.float32(_SLIGHT), 0
    shortfall *= ~working
    while _count_above(shortfall, bar) > most and _count_above(shortfall, np.float32(1.3) * bar) > most // 2:
        bar *= np.float32(1.3)
    for row in np.flatnonzero(shortfall > bar)[: 2 * most]:
        working[row], count = True, count + 1
    return count


@jit(fastmath=True)
def _count_above(values: Array, bar: np.float32) -> int:
    count = 0
    for place in range(len(values)):
        count += values[place] > bar
    return count


@jit(fastmath=True)
def _descend(gram: Array, rows: Array, residuals: Array, signs: Array, ridges: Array, coefficients: Array) -> None:
    gram, residuals = submatrix(gram, rows), residuals[rows]
    np.random.seed(0)  # numba has a generator for each thread
    for _ in range(_SWEEPS):
        largest = 0.0
        for place in np.random.permutation(len(rows)):
            row = rows[place]
            step = (residuals[place] - ridges[row] * coefficients[row]) / (gram[place, place] + ridges[row])
            step = signs[row] * max(signs[row] * step, -signs[row] * coefficients[row])
            if step:
                coefficients[row] += step
                _add(residuals, np.float32(-step), gram[place])
                largest = max(largest, abs(step) * gram[place, place])
        if largest < _TOLERANCE:
            break


@jit(fastmath=True)
def _combination(gram: Array, rows: Array, weights: Array) -> Array:
    """Of some lines. Four at a time keep the memory busier than one does."""
    total, fours = np.zeros(gram.shape[1], np.float32), len(rows) // 4 * 4
    for at in range(0, fours, 4):
        a, b, c, d = gram[rows[at]], gram[rows[at + 1]], gram[rows[at + 2]], gram[rows[at + 3]]
        u, v, w, z = weights[at], weights[at + 1], weights[at + 2], weights[at + 3]
        for place in range(len(total)):
            total[place] += u * a[place] + v * b[place] + w * c[place] + z * d[place]
    for at in range(fours, len(rows)):
        _add(total, weights[at], gram[rows[at]])
    return total


@jit()
def _ridge_regression(gram: Array, support: Array, targets: Array, ridges: Array) -> tuple[Array, Array]:
    """The Cholesky factor of the support's ridged kernel matrix, and the coefficients."""
    numbers = np.array([len(support), 1, 1], np.intc)
    size, one, failure = numbers.ctypes.data, numbers[1:].ctypes.data, numbers[2:].ctypes.data
    for _ in range(_RIDGE_RAISES):
        factor = submatrix(gram, support)
        for place in range(len(support)):
            factor[place, place] += ridges[place]
        potrf(_LOWER.ctypes.data, size, factor.ctypes.data, size, failure)
        if not numbers[2]:
            break
        ridges *= 4  # single precision may need more to stay positive definite
    else:
        raise FloatingPointError("the kernel matrix is not finite")
    potrs(_LOWER.ctypes.data, size, one, factor.ctypes.data, size, targets.ctypes.data, size, failure)
    keep_alive(numbers)
    return factor, targets


@jit()
def _inverse(factor: Array) -> Array:
    """In place."""
    numbers = np.array([len(factor), 0], np.intc)
    size, failure = numbers.ctypes.data, numbers[1:].ctypes.data
    potri(_LOWER.ctypes.data, size, factor.ctypes.data, size, failure)
    keep_alive(numbers)
    for row in range(len(factor)):
        factor[row, :row] = factor[:row, row]
    return factor


@jit()
def _without(leaving: Array, inverse: Array, coefficients: Array, signs: Array) -> Array:
    """The coefficients once some of the support has left.

    Rows that are in the support only because of a positive one would give it away, so they leave with it.
    """
    others = _downdated(leaving, inverse, coefficients)
    is_leaving = signs * others < 0
    if signs[leaving].max() < 0 or not is_leaving.any():
        return others
    is_leaving[leaving] = True
    return _downdated(np.flatnonzero(is_leaving), inverse, coefficients)


@jit()
def _downdated(leaving: Array, inverse: Array, coefficients: Array) -> Array:
    others, ridges = coefficients.copy(), np.full(len(leaving), _TINY)
    for place, shift in zip(leaving, _ridge_regression(inverse, leaving, coefficients[leaving], ridges)[1]):  # noqa: B905
        _add(others, -shift, inverse[place])
    others[leaving] = 0
    return others


@jit(fastmath=True)
def _add(total: Array, weight: np.float32, values: Array) -> None:
    for place in range(len(total)):
        total[place] += weight * values[place]
