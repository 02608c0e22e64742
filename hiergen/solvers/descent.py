"""Dual coordinate descent for a linear SVM with the squared hinge loss (Hsieh et al., 2008), with shrinking."""

from typing import NamedTuple

import numpy as np

from hiergen.arrays import Array
from hiergen.solvers.native import jit


class SparseRows(NamedTuple):
    """A matrix as compiled code reads it fastest: with unsigned indices, in single precision."""

    starts: Array
    columns: Array
    values: Array
    squares: Array  # of each row's length
    ridges: Array  # 1 / 2C, over each row's weight


class Goal(NamedTuple):
    """A positive row should score at least 1, and a negative one at most `negative`."""

    negative: float
    tolerance: float
    passes: int
    overshoot: float  # of each step; above 1, it reaches a tight tolerance in fewer passes


@jit(fastmath={"reassoc", "contract"})
def descend(x: SparseRows, rows: Array, signs: Array, goal: Goal, alpha: Array, w: Array) -> bool:
    """Improve the `alpha` of `rows`, and the weights `w` that they give, in place. Say whether they converged."""
    np.random.seed(0)  # numba has a generator for each thread
    starts, columns, values, squares, ridges = x
    order, active, ceiling = np.arange(len(rows)), len(rows), np.inf
    for _ in range(goal.passes):
        highest, lowest, place = 0.0, 0.0, 0
        while place < active:
            pick = place + int(np.random.random() * (active - place))
            i = order[pick]
            order[pick], order[place] = order[place], i
            row, margin = rows[i], np.float32(0)
            for entry in range(starts[row], starts[row + 1]):
                margin += w[columns[entry]] * values[entry]
            gradient = signs[i] * margin - (1 if signs[i] > 0 else -goal.negative) + ridges[row] * alpha[i]
            if alpha[i] == 0 and gradient > ceiling:  # far outside the margin: set aside until the end
                active -= 1
                order[place], order[active] = order[active], i
                continue
            place += 1
            if alpha[i] > 0 or gradient < 0:
                highest, lowest = max(highest, gradient), min(lowest, gradient)
                step = max(-goal.overshoot * gradient / (squares[row] + ridges[row]), -alpha[i])
                alpha[i] += step
                change = np.float32(step * signs[i])
                for entry in range(starts[row], starts[row + 1]):
                    w[columns[entry]] += change * values[entry]
        if highest - lowest > goal.tolerance:
            ceiling = highest if highest > 0 else np.inf
        elif active < len(rows):
            active, ceiling = len(rows), np.inf
        else:
            return True
    return False
