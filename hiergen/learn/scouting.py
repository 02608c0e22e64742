"""Finding the rows that LibSVM will use, so that it can be given only those.

A few rows against thousands is the commonest problem in a deep tree. LibSVM solves it in a hundred or so steps
that each move two rows, yet looks at every row in every step. A row that no step picks has no effect, so the
solution without it is the same to the last bit. The picks follow a fixed rule (Fan, Chen and Lin, 2005), which
vector instructions can run ahead several times faster.
"""

import numpy as np
from numba import njit

from hiergen.arrays import Array

_FIRST_SHRINK = 1000  # the step, or the number of rows if fewer, after which LibSVM starts to reorder rows

_TINY = 1e-12
_BLOCK = 128
_ORDERED = {"nnan", "nsz"}  # lets a maximum be vectorised, and changes no rounding


@njit(nogil=True, cache=True, error_model="numpy")
def rows_in_play(gram: Array, diagonal: Array, rows: Array, bounds: Array, tolerance: float) -> Array:
    """The places of the rows that C-SVC picks or stops on; none, if it takes too many steps to tell.

    Each row's signed coefficient starts at 0 and stays between that and its bound.
    """
    count, diagonal = len(rows), diagonal[rows]
    low, high = np.minimum(bounds, 0), np.maximum(bounds, 0)
    coefficients, pull = np.zeros(count), np.sign(bounds)
    can_rise, can_fall = high > 0, low < 0
    in_play, merits = np.zeros(count, np.bool_), np.empty(count)
    first_column, second_column = np.empty(count, np.float32), np.empty(count, np.float32)
    for _ in range(min(count, _FIRST_SHRINK) - 1):
        first = _last_largest(pull, can_rise, 1.0, merits)
        _gather(gram[rows[first]], rows, first_column)
        second = _best_partner(first, first_column, diagonal, pull, can_fall, merits)
        in_play[first] = True
        if merits[second] == 0 or pull[first] - pull[second] < tolerance:
            lowest = _last_largest(pull, can_fall, -1.0, merits)
            in_play[lowest] = True
            if pull[first] - pull[lowest] < tolerance:
                return np.flatnonzero(in_play)
        in_play[second] = True
        _gather(gram[rows[second]], rows, second_column)
        curvature = diagonal[first] + diagonal[second] - 2.0 * first_column[second]
        step = (pull[first] - pull[second]) / (curvature if curvature > 0 else _TINY)
        rise, fall = _clipped(coefficients[first], coefficients[second], step, high[first], low[second])
        _move(pull, first_column, rise - coefficients[first], second_column, fall - coefficients[second])
        for row, value in ((first, rise), (second, fall)):
            coefficients[row], can_rise[row], can_fall[row] = value, value < high[row], value > low[row]
    return np.empty(0, np.int64)


@njit(nogil=True, cache=True)
def _clipped(rising: float, falling: float, step: float, high: float, low: float) -> tuple[float, float]:
    total = rising + falling
    if total > high + low:
        return (high, total - high) if rising + step > high else (rising + step, falling - step)
    return (total - low, low) if falling - step < low else (rising + step, falling - step)


@njit(nogil=True, cache=True, error_model="numpy")
def _best_partner(first: int, column: Array, diagonal: Array, pull: Array, can_fall: Array, merits: Array) -> int:
    top, own = pull[first], diagonal[first]
    for row in range(len(pull)):
        gap, curvature = top - pull[row], own + diagonal[row] - 2.0 * column[row]
        merit = gap * gap / (curvature if curvature > 0 else _TINY)
        merits[row] = merit if can_fall[row] & (gap > 0) else 0.0
    return _last_argmax(merits)


@njit(nogil=True, cache=True)
def _last_largest(values: Array, is_allowed: Array, sign: float, scratch: Array) -> int:
    for row in range(len(values)):
        value = sign * values[row]
        scratch[row] = value if is_allowed[row] else -np.inf
    return _last_argmax(scratch)


@njit(nogil=True, cache=True, fastmath=_ORDERED)
def _last_argmax(values: Array) -> int:
    """Block by block, so that only one block has to be searched for the place."""
    top, end = -np.inf, len(values)
    for start in range(0, len(values), _BLOCK):
        block, best = values[start : start + _BLOCK], -np.inf
        for place in range(len(block)):
            best = block[place] if block[place] > best else best
        if best >= top:
            top, end = best, start + len(block)
    while end > 1 and values[end - 1] != top:
        end -= 1
    return end - 1


@njit(nogil=True, cache=True)
def _gather(values: Array, places: Array, out: Array) -> None:
    for place in range(len(places)):
        out[place] = values[np.uint64(places[place])]


@njit(nogil=True, cache=True)
def _move(pull: Array, first: Array, first_step: float, second: Array, second_step: float) -> None:
    for row in range(len(pull)):
        pull[row] -= first[row] * first_step + second[row] * second_step
