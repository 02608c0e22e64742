"""The default binary machine: a kernel SVM that knows its own leave-one-out scores.

It asks for a score of at least 1 on positive rows and at most 0 on the others, and pays the square of any
shortfall. At the optimum that is ridge regression on the rows that fall short, the support. Ridge regression
has leave-one-out scores in closed form, so cross-validation costs no further fit. They are exact if leaving a
row out does not change which others are in the support (Opper and Winther's approximation).
"""

import numpy as np
from llvmlite.binding import add_symbol
from numba import njit, types
from numba.extending import get_cython_function_address

from hiergen.arrays import Array

_TOLERANCE = 0.01  # a shortfall too small to bring a row into the support
_SWEEPS = 5
_NEWTON_STEPS = 20


@njit(nogil=True, cache=True)
def solve(gram: Array, labels: Array, ridge: float, positive: int) -> tuple[Array, Array, Array]:
    """One label against the rest: the support, its coefficients, and each row's score when it is left out."""
    targets = (labels == positive).astype(np.float32)
    signs = 2 * targets - 1
    active = _guess_support(gram, targets, signs, ridge)
    active[targets.argmax()] = True  # never empty
    for _ in range(_NEWTON_STEPS):
        support = np.flatnonzero(active)
        factor, coefficients = _ridge_regression(gram, support, targets[support], ridge)
        scores = np.zeros_like(targets)
        for row, coefficient in zip(support, coefficients):  # noqa: B905
            _add(scores, coefficient, gram[row])
        shortfall = signs * (targets - scores)
        active[support] = signs[support] * coefficients > 0
        entering = ~active & (shortfall > _TOLERANCE)
        if not entering.any() and (signs[support] * coefficients).min() > -_TOLERANCE:
            break
        active |= entering
    scores[support] = targets[support] - coefficients / _inverse_diagonal(factor)
    return support, coefficients, scores


@njit(nogil=True, cache=True)
def submatrix(gram: Array, rows: Array) -> Array:
    part = np.empty((len(rows), len(rows)), np.float32)
    for place, row in enumerate(rows):
        for other in range(len(rows)):
            part[place, other] = gram[row, np.uint64(rows[other])]
    return part


@njit(nogil=True, cache=True)
def _guess_support(gram: Array, targets: Array, signs: Array, ridge: float) -> Array:
    """A few sweeps of dual coordinate descent find most of the support, for less than one Newton step."""
    coefficients, scores = np.zeros_like(targets), np.zeros_like(targets)
    np.random.seed(0)  # numba has a generator for each thread
    order = np.random.permutation(len(targets))
    for _ in range(_SWEEPS):
        for row in order:
            step = (targets[row] - scores[row] - ridge * coefficients[row]) / (gram[row, row] + ridge)
            step = signs[row] * max(signs[row] * step, -signs[row] * coefficients[row])
            if abs(step) > _TOLERANCE / 10:
                coefficients[row] += step
                _add(scores, np.float32(step), gram[row])
    return (signs * coefficients > 0) | (signs * (targets - scores) > 0)


@njit(nogil=True, cache=True)
def _ridge_regression(gram: Array, support: Array, targets: Array, ridge: float) -> tuple[Array, Array]:
    """The Cholesky factor of the support's ridged kernel matrix, and the coefficients."""
    size, one, failure = np.full(1, len(support), np.intc), np.ones(1, np.intc), np.ones(1, np.intc)
    while failure[0]:
        factor = submatrix(gram, support)
        for place in range(len(support)):
            factor[place, place] += ridge
        _potrf(_LOWER.ctypes, size.ctypes, factor.ctypes, size.ctypes, failure.ctypes)
        ridge *= 4  # single precision may need more to stay positive definite
    _potrs(
        _LOWER.ctypes,
        size.ctypes,
        one.ctypes,
        factor.ctypes,
        size.ctypes,
        targets.ctypes,
        size.ctypes,
        failure.ctypes,
    )
    return factor, targets


@njit(nogil=True, cache=True, fastmath=True)
def _inverse_diagonal(factor: Array) -> Array:
    size, failure = np.full(1, len(factor), np.intc), np.ones(1, np.intc)
    _trtri(_LOWER.ctypes, _NOT_UNIT.ctypes, size.ctypes, factor.ctypes, size.ctypes, failure.ctypes)
    return np.array([np.dot(factor[row, row:], factor[row, row:]) for row in range(len(factor))])


@njit(nogil=True, cache=True, fastmath=True)
def _add(total: Array, weight: np.float32, values: Array) -> None:
    for place in range(len(total)):
        total[place] += weight * values[place]


def _lapack(name: str, arguments: int) -> types.ExternalFunction:
    """SciPy's LAPACK, callable from compiled code. It sees a C-ordered matrix transposed."""
    add_symbol(f"hiergen_{name}", get_cython_function_address("scipy.linalg.cython_lapack", name))
    return types.ExternalFunction(f"hiergen_{name}", types.void(*[types.voidptr] * arguments))


_potrf, _potrs, _trtri = _lapack("spotrf", 5), _lapack("spotrs", 8), _lapack("strtri", 6)
_LOWER, _NOT_UNIT = np.frombuffer(b"L", np.uint8), np.frombuffer(b"N", np.uint8)
