"""LibSVM's method for C-SVC, step for step, on a kernel matrix that every problem shares.

LibSVM stops at a tolerance, so only the same steps give the same votes. These are those steps (Fan, Chen and Lin,
2005; Chang and Lin, 2011), with the same rounding and the same ties, in loops that compile to vector instructions.

Each row has a signed coefficient between 0 and its bound, and a pull: minus its label times its gradient. A step raises
the coefficient with the highest pull, and lowers that of its best partner. Now and then, rows that are pulled
firmly against a bound are set aside; LibSVM calls that shrinking.
"""

from typing import NamedTuple

import numpy as np
from numba import literal_unroll, njit

from hiergen.arrays import Array, Matrix
from hiergen.learn.kernels import Basis, Lines
from hiergen.learn.native import larger
from hiergen.learn.svm_options import SvmOptions
from hiergen.parallel import in_chunks

_SHRINK_EVERY = 1000  # steps, or the number of rows if fewer
_MOST_STEPS = 10_000_000
_TINY = 1e-12
_BARRED = 1e300
_BLOCK = 64  # rows that are summarised together, so that a search for a row can pass over most of them
_LINES = 256

_compiled = njit(nogil=True, cache=True, error_model="numpy")
# Counting references to the arrays that are handed round would take as long as a step of a small problem.
_inlined = njit(nogil=True, cache=True, error_model="numpy", forceinline=True, _nrt=False)  # type: ignore[call-overload]


class SharedKernel:
    """The kernel as LibSVM's solver holds it: in single precision, but for the diagonal."""

    def __init__(self, x: Matrix, options: SvmOptions, threads: int) -> None:
        self._options = options
        self._gram = Lines.of(Basis(options.kernel, x).gram(threads, out=np.empty(x.shape[:1] * 2, np.float32)))
        self._diagonal = in_chunks(lambda rows: Basis(options.kernel, rows).gram(1).diagonal(), x, threads).copy()

    def solve(self, rows: Array, ends: Array, weights: Array, pairs: Array) -> tuple[Array, Array, Array, Array]:
        """See `BinarySolver.solve_pairs`. Posing small problems one by one would take longer than solving them."""
        options = self._options
        costs = options.cost * weights
        return _solve_pairs(self._gram, self._diagonal, rows, ends, costs, pairs, options.tolerance, options.shrinking)


class _Rows(NamedTuple):
    """The rows of a problem. The active ones come first."""

    places: Array  # in the problem as it was posed
    numbers: Array  # in the kernel matrix
    diagonal: Array
    bounds: Array
    coefficients: Array
    pull: Array
    load: Array  # what the coefficients that have reached their bounds take off the pull
    no_rise: Array  # 0, or _BARRED for a coefficient that is as high as it can be
    no_fall: Array


class _Notes(NamedTuple):
    """What is known of the active rows. It holds until they change."""

    active: int
    highs: Array  # for each block, the highest pull on a row that can rise
    lows: Array  # and the lowest on one that can fall; the two meet at the optimum
    lines: Array  # some lines of the kernel matrix, since most steps move a row that moved before
    owners: Array  # the row that each line is of, or -1
    peaks: Array  # each line's highest value in each block
    least_diagonal: float
    places: Array  # in a line, of each row of a sparse kernel matrix; those not active share a spare one


@_compiled
def _solve_pairs(
    gram: Lines,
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
        numbers = np.concatenate((rows[ends[first] : ends[first + 1]], rows[ends[second] : ends[second + 1]]))
        bounds = np.full(len(numbers), -costs[second])
        bounds[: ends[first + 1] - ends[first]] = costs[first]
        solution, rho[pair] = _solve(gram, _start(diagonal, numbers, bounds), tolerance, shrinking)
        for place in np.flatnonzero(solution):
            support.append(numbers[place])
            coefficients.append(solution[place])
        starts[pair + 1] = len(support)
    return starts, np.array(support), np.array(coefficients), rho


@_compiled
def _solve(gram: Lines, rows: _Rows, tolerance: float, shrinking: bool) -> tuple[Array, float]:
    """The coefficients, and rho."""
    count = len(rows.pull)
    notes, period, has_recalled = _notes(rows, count, gram), min(count, _SHRINK_EVERY), False
    steps = _advance(rows, notes, gram, tolerance, period)
    for _ in range(_MOST_STEPS // period):
        if steps < period:  # the active rows are at their optimum; one more step shows whether all are
            notes = _recall(rows, notes, gram)
            if not _advance(rows, notes, gram, tolerance, 1):
                break
        if shrinking:
            top, bottom = _extremes(notes)
            if not has_recalled and top - bottom <= 10 * tolerance:
                notes, has_recalled = _recall(rows, notes, gram), True
            notes = _notes(rows, _shrink(rows, notes.active, top, bottom), gram)
        steps = _advance(rows, notes, gram, tolerance, period)
    rho, coefficients = _rho(rows, _recall(rows, notes, gram)), np.empty(count)
    coefficients[rows.places] = rows.coefficients
    return coefficients, rho


@_compiled
def _start(diagonal: Array, numbers: Array, bounds: Array) -> _Rows:
    return _Rows(
        places=np.arange(len(numbers)),
        numbers=numbers.astype(np.uint32),
        diagonal=diagonal[numbers],
        bounds=bounds,
        coefficients=np.zeros(len(numbers)),
        pull=np.sign(bounds),
        load=np.zeros(len(numbers)),
        no_rise=_BARRED * (bounds < 0),
        no_fall=_BARRED * (bounds > 0),
    )


@_compiled
def _notes(rows: _Rows, active: int, gram: Lines) -> _Notes:
    blocks, slots = -(-active // _BLOCK), min(active, _LINES)
    places = np.full(len(gram.dense) if 0 < 2 * len(gram.values) < active * len(gram.dense) else 0, active, np.uint32)
    if len(places):
        places[rows.numbers[:active]] = np.arange(active)
    notes = _Notes(
        active=active,
        highs=np.empty(blocks),
        lows=np.empty(blocks),
        lines=np.empty((slots, active + 1), np.float32),
        owners=np.full(slots, -1),
        peaks=np.empty((slots, blocks)),
        least_diagonal=rows.diagonal.min(),
        places=places,
    )
    _survey(rows, notes)
    return notes


@_inlined
def _advance(rows: _Rows, notes: _Notes, gram: Lines, tolerance: float, most: int) -> int:
    """Take steps until the active rows are at their optimum, and say how many."""
    for steps in range(most):
        top, bottom = _extremes(notes)
        if not top - bottom >= tolerance:
            return steps
        first = _most_pulled(rows, notes, top)
        slot = _fetch(notes, gram, rows.numbers, first, -1)
        second = _best_partner(rows, notes, first, slot)
        _step(
            rows, gram, first, second, notes.lines[slot], notes.lines[_fetch(notes, gram, rows.numbers, second, slot)]
        )
        _survey(rows, notes)
    return most


@_inlined
def _block(notes: _Notes, block: int) -> range:
    return range(np.uint64(block * _BLOCK), np.uint64(min((block + 1) * _BLOCK, notes.active)))


@_inlined
def _survey(rows: _Rows, notes: _Notes) -> None:
    pull, no_rise, no_fall = rows.pull, rows.no_rise, rows.no_fall
    for block in range(len(notes.highs)):
        high = minus_low = -_BARRED
        for row in _block(notes, block):
            high, minus_low = larger(high, pull[row] - no_rise[row]), larger(minus_low, -pull[row] - no_fall[row])
        notes.highs[block], notes.lows[block] = high, -minus_low


@_inlined
def _extremes(notes: _Notes) -> tuple[float, float]:
    top = minus_bottom = -_BARRED
    for block in range(len(notes.highs)):
        top, minus_bottom = larger(top, notes.highs[block]), larger(minus_bottom, -notes.lows[block])
    return top, -minus_bottom


@_inlined
def _fetch(notes: _Notes, gram: Lines, numbers: Array, row: int, spared: int) -> int:
    """The slot that holds a row's line, which is never the `spared` one."""
    slot = row % len(notes.owners)
    slot = (slot + 1) % len(notes.owners) if slot == spared else slot
    if notes.owners[slot] != row:
        notes.owners[slot], notes.peaks[slot, 0], line, number = row, np.nan, notes.lines[slot], numbers[row]
        if len(notes.places):
            line[:] = 0
            for entry in range(gram.starts[number], gram.starts[number + 1]):
                line[notes.places[gram.columns[entry]]] = gram.values[entry]
        else:
            whole = gram.dense[number]
            for other in range(notes.active):
                line[other] = whole[numbers[other]]
    return slot


@_inlined
def _most_pulled(rows: _Rows, notes: _Notes, top: float) -> int:
    """Here and below, the last of equals."""
    block, first = len(notes.highs) - 1, np.int64(0)
    while block and notes.highs[block] != top:
        block -= 1
    for row in _block(notes, block):
        first = np.int64(row) if rows.pull[row] - rows.no_rise[row] == top else first
    return int(first)


@_inlined
def _best_partner(rows: _Rows, notes: _Notes, first: int, slot: int) -> int:
    """The row with which a step gains most. A block is passed over if its summary shows that it has none as good."""
    line, peaks = notes.lines[slot], notes.peaks[slot]
    if np.isnan(peaks[0]):
        for block in range(len(peaks)):
            peak = -_BARRED
            for row in _block(notes, block):
                peak = larger(peak, line[row])
            peaks[block] = peak
    best = likeliest = int(notes.lows.argmin())
    top = _best_gain(rows, first, line, _block(notes, best))
    for block in range(len(peaks)):
        gap, floor = (
            rows.pull[first] - notes.lows[block],
            rows.diagonal[first] + notes.least_diagonal - 2 * peaks[block],
        )
        if block != likeliest and gap > 0 and (floor <= 0 or gap * gap / floor >= top):
            gain = _best_gain(rows, first, line, _block(notes, block))
            if gain > top or (gain == top and block > best):
                top, best = gain, block
    second = min((best + 1) * _BLOCK, notes.active) - 1
    while second and _gain(rows, first, second, line) != top:
        second -= 1
    return second


@_inlined
def _best_gain(rows: _Rows, first: int, line: Array, block: range) -> float:
    top = 0.0
    for row in block:
        top = larger(top, _gain(rows, first, row, line))
    return top


@_inlined
def _gain(rows: _Rows, first: int, second: int, line: Array) -> float:
    gap: float = larger(rows.pull[first] - rows.pull[second] - rows.no_fall[second], 0.0)
    return gap * gap / _curvature(rows, first, second, line)


@_inlined
def _curvature(rows: _Rows, first: int, second: int, line: Array) -> float:
    curvature = rows.diagonal[first] + rows.diagonal[second] - 2.0 * line[second]
    return curvature if curvature > 0 else _TINY


@_inlined
def _step(rows: _Rows, gram: Lines, first: int, second: int, first_line: Array, second_line: Array) -> None:
    pull, one, other = rows.pull, rows.coefficients[first], rows.coefficients[second]
    step = (pull[first] - pull[second]) / _curvature(rows, first, second, first_line)
    high, low = max(rows.bounds[first], 0), min(rows.bounds[second], 0)
    rise, fall, total = one + step, other - step, one + other
    if rise > high and total >= high + low:
        rise, fall = high, total - high
    elif fall < low and total <= high + low:
        rise, fall = total - low, low
    for row in range(len(first_line) - 1):
        pull[row] -= first_line[row] * (rise - one) + second_line[row] * (fall - other)
    _set(rows, gram, first, rise)
    _set(rows, gram, second, fall)


@_inlined
def _set(rows: _Rows, gram: Lines, row: int, coefficient: float) -> None:
    bound = rows.bounds[row]
    is_full = abs(coefficient) >= abs(bound)
    if is_full != (abs(rows.coefficients[row]) >= abs(bound)):
        _add(rows.load, bound if is_full else -bound, gram.dense[rows.numbers[row]], rows.numbers)
    rows.coefficients[row] = coefficient
    rows.no_rise[row] = _BARRED * (coefficient >= max(bound, 0))
    rows.no_fall[row] = _BARRED * (coefficient <= min(bound, 0))


@_inlined
def _add(totals: Array, weight: float, values: Array, numbers: Array) -> None:
    for row in range(len(totals)):
        totals[row] += weight * values[numbers[row]]


@_compiled
def _shrink(rows: _Rows, active: int, top: float, bottom: float) -> int:
    """Fill the place of each settled row with the last one that is not, and say how many stay active."""
    is_settled = (rows.no_rise > 0) & (rows.pull > top) | (rows.no_fall > 0) & (rows.pull < bottom)
    staying = active - np.count_nonzero(is_settled[:active])
    leaving = np.flatnonzero(is_settled[:staying])
    entering = staying + np.flatnonzero(~is_settled[staying:active])[::-1]
    for values in literal_unroll(rows):
        _exchange(values, leaving, entering)
    return int(staying)


@_compiled
def _exchange(values: Array, these: Array, those: Array) -> None:
    values[these], values[those] = values[those], values[these]


@_compiled
def _recall(rows: _Rows, notes: _Notes, gram: Lines) -> _Notes:
    """Make every row active, with its pull brought up to date."""
    active = notes.active
    if active == len(rows.pull):
        return notes
    rows.pull[active:] = np.sign(rows.bounds[active:]) - rows.load[active:]
    for row in _free(rows):
        _add(rows.pull[active:], -rows.coefficients[row], gram.dense[rows.numbers[row]], rows.numbers[active:])
    return _notes(rows, len(rows.pull), gram)


@_compiled
def _rho(rows: _Rows, notes: _Notes) -> float:
    free, (top, bottom) = _free(rows), _extremes(notes)
    return -rows.pull[free].sum() / len(free) if len(free) else -(top + bottom) / 2


@_compiled
def _free(rows: _Rows) -> Array:
    return np.flatnonzero(rows.no_rise + rows.no_fall == 0)
