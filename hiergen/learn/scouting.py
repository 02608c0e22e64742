"""Finding the rows that LibSVM will use, so that it can be given only those.

A few rows against thousands is the commonest problem in a large tree. LibSVM solves it in a hundred or so steps that
each move two rows, yet looks at every row in every step. A row that no step picks has no effect, so the solution
without it is the same to the last bit. The picks follow a fixed rule (Fan, Chen and Lin, 2005), which vector
instructions can run ahead many times faster.

Each row has a signed coefficient between 0 and its bound, and a pull: minus its label times its gradient. A step raises
the coefficient with the highest pull, and lowers that of its best partner.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from hiergen.arrays import Array

_FIRST_SHRINK = 1000  # the step, or the number of rows if fewer, after which LibSVM starts to reorder rows
_TINY = 1e-12
_BLOCK = 256
_MAGNITUDE = 2**63 - 1


class _State(NamedTuple):
    """Arrays span all rows of the kernel matrix, so that its lines can be used as they lie."""

    bounds: Array
    coefficients: Array
    pull: Array
    crowd: Array  # 0 for rows of the larger side that are yet to be picked, and minus infinity for all others
    crowd_sign: float  # the one way in which those can move
    shortlist: list[int]  # the problem's other rows
    merits: Array  # scratch


@njit(nogil=True, cache=True, error_model="numpy")
def rows_in_play(
    gram: Array, diagonal: Array, positive: Array, negative: Array, costs: tuple[float, float], tolerance: float
) -> Array:
    """A mask of the rows that C-SVC picks or stops on; of none, if it takes too many steps. Both sides are sorted."""
    state, in_play = _start(len(gram), positive, negative, costs), np.zeros(len(gram), np.bool_)
    for _ in range(min(len(positive) + len(negative), _FIRST_SHRINK) - 1):
        first = _most_pulled(state, 1.0)
        second = _best_partner(state, first, gram[first], diagonal)
        in_play[first] = True
        if state.pull[first] - state.pull[second] < tolerance:
            lowest = _most_pulled(state, -1.0)
            in_play[lowest] = True
            if state.pull[first] - state.pull[lowest] < tolerance:
                return in_play
        in_play[second] = True
        _step(state, first, second, gram, _curvature(diagonal[first], diagonal[second], gram[first, second]))
    return np.zeros_like(in_play)


@njit(nogil=True, cache=True)
def _start(count: int, positive: Array, negative: Array, costs: tuple[float, float]) -> _State:
    bounds, crowd = np.zeros(count), np.full(count, -np.inf)
    bounds[positive], bounds[negative] = costs[0], -costs[1]
    many, few, sign = (positive, negative, 1.0) if len(positive) > len(negative) else (negative, positive, -1.0)
    crowd[many] = 0
    return _State(bounds, np.zeros(count), np.sign(bounds), crowd, sign, list(few), np.empty(count))


@njit(nogil=True, cache=True)
def _most_pulled(state: _State, sign: float) -> int:
    """Of the rows that can move up, or for a negative `sign` down, the one pulled hardest that way."""
    best, pull, crowd, merits = (-np.inf, False, 0), state.pull, state.crowd, state.merits
    if sign == state.crowd_sign:
        for row in range(len(pull)):
            merits[row] = sign * pull[row] + crowd[row]
        best = _best_of_crowd(merits, sign)
    for row in state.shortlist:
        if sign * state.coefficients[row] < max(sign * state.bounds[row], 0):
            best = _better(best, (sign * pull[row], state.bounds[row] < 0, row))
    return best[2]


@njit(nogil=True, cache=True, error_model="numpy")
def _best_partner(state: _State, first: int, line: Array, diagonal: Array) -> int:
    best, pull, crowd, merits = (-np.inf, False, first), state.pull, state.crowd, state.merits
    top, own = pull[first], diagonal[first]
    if state.crowd_sign < 0:
        for row in range(len(pull)):
            merits[row] = _gain(top - pull[row], _curvature(own, diagonal[row], line[row])) + crowd[row]
        best = _best_of_crowd(merits, -1.0)
    for row in state.shortlist:
        if state.coefficients[row] > min(state.bounds[row], 0):
            gain = _gain(top - pull[row], _curvature(own, diagonal[row], line[row]))
            best = _better(best, (gain, state.bounds[row] < 0, row))
    return best[2] if best[0] > 0 else first


@njit(nogil=True, cache=True, error_model="numpy")
def _step(state: _State, first: int, second: int, gram: Array, curvature: float) -> None:
    pull, coefficients = state.pull, state.coefficients
    high, low = max(state.bounds[first], 0), min(state.bounds[second], 0)
    step, total = (pull[first] - pull[second]) / curvature, coefficients[first] + coefficients[second]
    rise, fall = coefficients[first] + step, coefficients[second] - step
    if total > high + low and rise > high:
        rise, fall = high, total - high
    elif total <= high + low and fall < low:
        rise, fall = total - low, low
    up, down, first_line, second_line = (
        rise - coefficients[first],
        fall - coefficients[second],
        gram[first],
        gram[second],
    )
    for row in range(len(pull)):
        pull[row] -= first_line[row] * up + second_line[row] * down
    coefficients[first], coefficients[second] = rise, fall
    for row in (first, second):
        if state.crowd[row] == 0:
            state.crowd[row] = -np.inf
            state.shortlist.append(row)


@njit(nogil=True, cache=True)
def _curvature(first: float, second: float, between: float) -> float:
    curvature = first + second - 2.0 * between
    return curvature if curvature > 0 else _TINY


@njit(nogil=True, cache=True, error_model="numpy")
def _gain(gap: float, curvature: float) -> float:
    gap = gap if gap > 0 else 0.0
    return gap * gap / curvature


@njit(nogil=True, cache=True)
def _better(one: tuple[float, bool, int], other: tuple[float, bool, int]) -> tuple[float, bool, int]:
    """Of a merit, whether the row is negative, and the row. LibSVM gives a tie to the later row; negatives are last."""
    return other if other > one else one


@njit(nogil=True, cache=True)
def _best_of_crowd(merits: Array, sign: float) -> tuple[float, bool, int]:
    """Block by block, so that only one block has to be searched for the place."""
    bits, top, end = merits.view(np.int64), -_MAGNITUDE, len(merits)
    for start in range(0, len(bits), _BLOCK):
        block, best = bits[start : start + _BLOCK], -_MAGNITUDE
        for place in range(len(block)):
            best = max(best, _ordinal(block[place]))
        if best >= top:
            top, end = best, start + len(block)
    while end > 1 and _ordinal(bits[end - 1]) != top:
        end -= 1
    return merits[end - 1], sign < 0, end - 1


@njit(nogil=True, cache=True)
def _ordinal(bits: int) -> int:
    """An integer that sorts as the float with these bits does. A maximum of integers vectorises; of floats, not."""
    return bits ^ (bits >> 63 & _MAGNITUDE)
