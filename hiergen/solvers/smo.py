"""LibSVM's method for C-SVC, step for step, on a kernel matrix that every problem shares.

LibSVM stops at a tolerance, so only the same steps give the same votes. These are those steps (Fan, Chen and Lin,
2005; Chang and Lin, 2011), with the same rounding and the same ties, in loops that compile to vector instructions.

Each row has a signed coefficient between 0 and its bound, and a gradient, which is signed so that the objective
improves as the coefficient follows it. A step raises the coefficient with the highest gradient, and lowers that of its
best partner. Now and then, rows that are pressed firmly against a bound are set aside; LibSVM calls that shrinking.
"""

import numpy as np
from numba import literal_unroll

from hiergen.arrays import Array, Matrix
from hiergen.parallel import in_chunks
from hiergen.solvers.intrinsics import borrowed
from hiergen.solvers.kernels import Basis, KernelRows
from hiergen.solvers.native import compiled, inlined, keep_alive
from hiergen.solvers.picking import BARRED, ActiveSet, Variables, activate, curvature, extremes, pick, update_extremes
from hiergen.solvers.svm_options import SvmOptions

_SHRINK_EVERY = 1000  # steps, or the number of rows if fewer
_MOST_STEPS = 10_000_000


class SharedKernel:
    """The kernel as LibSVM's solver holds it: in single precision, but for the diagonal."""

    def __init__(self, x: Matrix, options: SvmOptions, threads: int, weights: Array | float = 1.0) -> None:
        self._options, self._weights = options, np.ones(x.shape[0]) * weights
        self._gram = KernelRows.of(Basis(options.kernel, x).gram(threads, out=np.empty(x.shape[:1] * 2, np.float32)))
        self._diagonal = in_chunks(lambda rows: Basis(options.kernel, rows).gram(1).diagonal(), x, threads).copy()

    def solve(self, rows: Array, ends: Array, weights: Array, pairs: Array) -> tuple[Array, Array, Array, Array]:
        """See `BinarySolver.solve_pairs`. Posing small problems one by one would take longer than solving them."""
        options = self._options
        costs = np.repeat(options.cost * weights, np.diff(ends)) * self._weights[rows]
        return _solve_pairs(self._gram, self._diagonal, rows, ends, costs, pairs, options.tolerance, options.shrinking)


@compiled
def _solve_pairs(
    gram: KernelRows,
    diagonal: Array,
    rows: Array,
    ends: Array,
    costs: Array,
    pairs: Array,
    tolerance: float,
    shrinking: bool,
) -> tuple[Array, Array, Array, Array]:
    starts, rho = np.zeros(len(pairs) + 1, np.int64), np.empty(len(pairs))
    support = []
    coefficients = []
    for pair, (first, second) in enumerate(pairs):
        these, those = slice(ends[first], ends[first + 1]), slice(ends[second], ends[second + 1])
        numbers, bounds = np.concatenate((rows[these], rows[those])), np.concatenate((costs[these], -costs[those]))
        solution, rho[pair] = _solve(gram, _start(diagonal, numbers, bounds), tolerance, shrinking)
        for place in np.flatnonzero(solution):
            support.append(numbers[place])
            coefficients.append(solution[place])
        starts[pair + 1] = len(support)
    return starts, np.array(support), np.array(coefficients), rho


@compiled
def _solve(gram: KernelRows, rows: Variables, tolerance: float, shrinking: bool) -> tuple[Array, float]:
    """The coefficients, and rho."""
    count = len(rows.gradient)
    active_set, period, has_unshrunk = activate(rows, count, gram), min(count, _SHRINK_EVERY), False
    steps = _advance(rows, active_set, gram, tolerance, period)
    for _ in range(_MOST_STEPS // period):
        if steps < period:  # the active rows are at their optimum; one more step shows whether all are
            active_set = _unshrink(rows, active_set, gram)
            if not _advance(rows, active_set, gram, tolerance, 1):
                break
        if shrinking:
            top, bottom = extremes(active_set)
            if not has_unshrunk and top - bottom <= 10 * tolerance:
                active_set, has_unshrunk = _unshrink(rows, active_set, gram), True
            active_set = activate(rows, _shrink(rows, active_set.active, top, bottom), gram)
        steps = _advance(rows, active_set, gram, tolerance, period)
    rho, coefficients = _rho(rows, _unshrink(rows, active_set, gram)), np.empty(count)
    coefficients[rows.places] = rows.coefficients
    return coefficients, rho


@compiled
def _start(diagonal: Array, numbers: Array, bounds: Array) -> Variables:
    return Variables(
        places=np.arange(len(numbers)),
        numbers=numbers.astype(np.uint32),
        diagonal=diagonal[numbers],
        bounds=bounds,
        coefficients=np.zeros(len(numbers)),
        gradient=np.sign(bounds),
        bounded_gradient=np.zeros(len(numbers)),
        no_rise=BARRED * (bounds < 0),
        no_fall=BARRED * (bounds > 0),
    )


@compiled
def _advance(rows: Variables, active_set: ActiveSet, gram: KernelRows, tolerance: float, most: int) -> int:
    """Take steps until the active rows are at their optimum, and say how many."""
    b = borrowed
    r, a, g = rows, active_set, gram
    steps = _take_steps(
        Variables(b(r[0]), b(r[1]), b(r[2]), b(r[3]), b(r[4]), b(r[5]), b(r[6]), b(r[7]), b(r[8])),
        ActiveSet(a.active, b(a[1]), b(a[2]), b(a[3]), b(a[4]), b(a[5]), a.least_diagonal, b(a[7])),
        KernelRows(b(g[0]), b(g[1]), b(g[2]), b(g[3])),
        tolerance,
        most,
    )
    keep_alive((rows, active_set, gram))
    return steps


@inlined
def _take_steps(rows: Variables, active_set: ActiveSet, gram: KernelRows, tolerance: float, most: int) -> int:
    for steps in range(most):
        top, bottom = extremes(active_set)
        if not top - bottom >= tolerance:
            return steps
        first, second, slot, other = pick(rows, active_set, gram, top)
        lines, active = active_set.lines, active_set.active
        _step(rows, gram, first, second, lines[slot, :active], lines[other, :active])
        update_extremes(rows, active_set)
    return most


@inlined
def _step(rows: Variables, gram: KernelRows, first: int, second: int, first_line: Array, second_line: Array) -> None:
    gradient, one, other = rows.gradient, rows.coefficients[first], rows.coefficients[second]
    step = (gradient[first] - gradient[second]) / curvature(rows, first, second, first_line)
    high, low = max(rows.bounds[first], 0), min(rows.bounds[second], 0)
    rise, fall, total = one + step, other - step, one + other
    if rise > high and total >= high + low:
        rise, fall = high, total - high
    elif fall < low and total <= high + low:
        rise, fall = total - low, low
    for row in range(len(first_line)):
        gradient[row] -= first_line[row] * (rise - one) + second_line[row] * (fall - other)
    _set(rows, gram, first, rise)
    _set(rows, gram, second, fall)


@inlined
def _set(rows: Variables, gram: KernelRows, row: int, coefficient: float) -> None:
    bound = rows.bounds[row]
    is_full = abs(coefficient) >= abs(bound)
    if is_full != (abs(rows.coefficients[row]) >= abs(bound)):
        _add(rows.bounded_gradient, bound if is_full else -bound, gram.dense[rows.numbers[row]], rows.numbers)
    rows.coefficients[row] = coefficient
    rows.no_rise[row] = BARRED * (coefficient >= max(bound, 0))
    rows.no_fall[row] = BARRED * (coefficient <= min(bound, 0))


@inlined
def _add(totals: Array, weight: float, values: Array, numbers: Array) -> None:
    for row in range(len(totals)):
        totals[row] += weight * values[numbers[row]]


@compiled
def _shrink(rows: Variables, active: int, top: float, bottom: float) -> int:
    """Fill the place of each settled row with the last one that is not, and say how many stay active."""
    is_settled = (rows.no_rise > 0) & (rows.gradient > top) | (rows.no_fall > 0) & (rows.gradient < bottom)
    staying = active - np.count_nonzero(is_settled[:active])
    leaving = np.flatnonzero(is_settled[:staying])
    entering = staying + np.flatnonzero(~is_settled[staying:active])[::-1]
    for values in literal_unroll(rows):
        _exchange(values, leaving, entering)
    return int(staying)


@compiled
def _exchange(values: Array, these: Array, those: Array) -> None:
    values[these], values[those] = values[those], values[these]


@compiled
def _unshrink(rows: Variables, active_set: ActiveSet, gram: KernelRows) -> ActiveSet:
    """Make every row active, with its gradient brought up to date."""
    active = active_set.active
    if active == len(rows.gradient):
        return active_set
    rows.gradient[active:] = np.sign(rows.bounds[active:]) - rows.bounded_gradient[active:]
    for row in _free(rows):
        _add(rows.gradient[active:], -rows.coefficients[row], gram.dense[rows.numbers[row]], rows.numbers[active:])
    return activate(rows, len(rows.gradient), gram)


@compiled
def _rho(rows: Variables, active_set: ActiveSet) -> float:
    free, (top, bottom) = _free(rows), extremes(active_set)
    return -rows.gradient[free].sum() / len(free) if len(free) else -(top + bottom) / 2


@compiled
def _free(rows: Variables) -> Array:
    return np.flatnonzero(rows.no_rise + rows.no_fall == 0)
