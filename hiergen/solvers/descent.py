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
    shuffles: bool = True  # rows in their own order are read faster, but may need many more passes


@jit(fastmath={"reassoc", "contract"}, forceinline=True)
def score(x: SparseRows, row: int, weights: Array) -> np.float32:
    total = np.float32(0)
    for entry in range(x.starts[row], x.starts[row + 1]):
        total += weights[x.columns[entry]] * x.values[entry]
    return total


@jit(fastmath={"reassoc", "contract"}, error_model="numpy")
def descend(x: SparseRows, rows: Array, signs: Array, goal: Goal, alpha: Array, w: Array) -> bool:
    """Improve the `alpha` of `rows`, and the weights `w` that they give, in place. Say whether they converged.

    `signs` and `alpha` have an entry for every row of `x`.
    """
    np.random.seed(0)  # numba has a generator for each thread
    order, active, ceiling = rows.copy(), len(rows), np.inf
    for _ in range(goal.passes):
        highest, lowest, place = 0.0, 0.0, 0
        while place < active:
            pick = place + int(np.random.random() * (active - place)) if goal.shuffles else place
            row = order[pick]
            order[pick], order[place] = order[place], row
            wanted = 1 if signs[row] > 0 else -goal.negative
            gradient = signs[row] * score(x, row, w) - wanted + x.ridges[row] * alpha[row]
            if alpha[row] == 0 and gradient > ceiling:  # far outside the margin: set aside until the end
                active -= 1
                order[place], order[active] = order[active], row
                continue
            place += 1
            if alpha[row] > 0 or gradient < 0:
                highest, lowest = max(highest, gradient), min(lowest, gradient)
                step = max(-goal.overshoot * gradient / (x.squares[row] + x.ridges[row]), -alpha[row])
                alpha[row] += step
                change = np.float32(step * signs[row])
                for entry in range(x.starts[row], x.starts[row + 1]):
                    w[x.columns[entry]] += change * x.values[entry]
        if highest - lowest > goal.tolerance:
            ceiling = highest if highest > 0 else np.inf
        elif active < len(rows):
            active, ceiling = len(rows), np.inf
        else:
            return True
    return False
