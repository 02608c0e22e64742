"""Picking the two rows that a step of `smo.py` moves: those that LibSVM would, without looking at every row.

Rows are summarised in blocks, and a search passes over the blocks that cannot hold its answer. As in LibSVM, a tie goes
to the later row.
"""

from typing import NamedTuple

import numpy as np

from hiergen.arrays import Array
from hiergen.solvers.intrinsics import larger
from hiergen.solvers.kernels import KernelRows
from hiergen.solvers.native import compiled, inlined

BARRED = 1e300  # added or taken off, where a branch would be slower

_TINY = 1e-12
_BLOCK = 64
_LINES = 256


class Variables(NamedTuple):
    """The rows of a problem. The active ones come first."""

    places: Array  # in the problem as it was posed
    numbers: Array  # in the kernel matrix
    diagonal: Array
    bounds: Array
    coefficients: Array
    gradient: Array
    bounded_gradient: Array  # what the coefficients that have reached their bounds take off the gradient
    no_rise: Array  # 0, or BARRED for a coefficient that is as high as it can be
    no_fall: Array


class ActiveSet(NamedTuple):
    """What is known of the active rows. It holds until other rows are active."""

    active: int
    highs: Array  # for each block, the highest gradient on a row that can rise
    lows: Array  # and the lowest on one that can fall
    lines: Array  # some lines of the kernel matrix, since most steps move a row that moved before
    owners: Array  # the row that each line is of, or -1
    peaks: Array  # each line's highest value in each block; NaN until they are needed
    least_diagonal: float
    places: Array  # of all rows in a line, if it is filled from a sparse one; inactive rows share a spare place


@compiled
def activate(rows: Variables, active: int, gram: KernelRows) -> ActiveSet:
    blocks, slots = -(-active // _BLOCK), min(active, _LINES)
    is_sparse = 0 < 2 * len(gram.values) < active * len(gram.dense)
    places = np.full(len(gram.dense) if is_sparse else 0, active, np.uint32)
    if is_sparse:
        places[rows.numbers[:active]] = np.arange(active)
    active_set = ActiveSet(
        active=active,
        highs=np.empty(blocks),
        lows=np.empty(blocks),
        lines=np.empty((slots, active + 1), np.float32),
        owners=np.full(slots, -1),
        peaks=np.empty((slots, blocks)),
        least_diagonal=rows.diagonal.min(),
        places=places,
    )
    update_extremes(rows, active_set)
    return active_set


@inlined
def update_extremes(rows: Variables, active_set: ActiveSet) -> None:
    gradient, no_rise, no_fall = rows.gradient, rows.no_rise, rows.no_fall
    for block in range(len(active_set.highs)):
        high = minus_low = -BARRED
        for row in _block(active_set, block):
            high = larger(high, gradient[row] - no_rise[row])
            minus_low = larger(minus_low, -gradient[row] - no_fall[row])
        active_set.highs[block], active_set.lows[block] = high, -minus_low


@inlined
def extremes(active_set: ActiveSet) -> tuple[float, float]:
    """The highest gradient on a row that can rise, and the lowest on one that can fall. They meet at the optimum."""
    top = minus_bottom = -BARRED
    for block in range(len(active_set.highs)):
        top, minus_bottom = larger(top, active_set.highs[block]), larger(minus_bottom, -active_set.lows[block])
    return top, -minus_bottom


@inlined
def pick(rows: Variables, active_set: ActiveSet, gram: KernelRows, top: float) -> tuple[int, int, int, int]:
    """The row to raise, whose gradient is `top`; the row to lower; and the slots of their lines."""
    first = _steepest(rows, active_set, top)
    slot = _fetch(active_set, gram, rows.numbers, first, -1)
    second = _best_partner(rows, active_set, first, slot)
    return first, second, slot, _fetch(active_set, gram, rows.numbers, second, slot)


@inlined
def curvature(rows: Variables, first: int, second: int, line: Array) -> float:
    value = rows.diagonal[first] + rows.diagonal[second] - 2.0 * line[second]
    return value if value > 0 else _TINY


@inlined
def _steepest(rows: Variables, active_set: ActiveSet, top: float) -> int:
    block, first = len(active_set.highs) - 1, np.int64(0)
    while block and active_set.highs[block] != top:
        block -= 1
    for row in _block(active_set, block):
        first = np.int64(row) if rows.gradient[row] - rows.no_rise[row] == top else first
    return int(first)


@inlined
def _best_partner(rows: Variables, active_set: ActiveSet, first: int, slot: int) -> int:
    """The row with which a step gains most."""
    line, peaks = active_set.lines[slot], active_set.peaks[slot]
    if np.isnan(peaks[0]):
        _find_peaks(active_set, line, peaks)
    best = likeliest = int(active_set.lows.argmin())
    top = _best_gain(rows, first, line, _block(active_set, best))
    for block in range(len(peaks)):
        widest_gap = rows.gradient[first] - active_set.lows[block]
        flattest = rows.diagonal[first] + active_set.least_diagonal - 2 * peaks[block]
        if block != likeliest and widest_gap > 0 and (flattest <= 0 or widest_gap * widest_gap / flattest >= top):
            gain = _best_gain(rows, first, line, _block(active_set, block))
            if gain > top or (gain == top and block > best):
                top, best = gain, block
    second = min((best + 1) * _BLOCK, active_set.active) - 1
    while second and _gain(rows, first, second, line) != top:
        second -= 1
    return second


@inlined
def _best_gain(rows: Variables, first: int, line: Array, block: range) -> float:
    top = 0.0
    for row in block:
        top = larger(top, _gain(rows, first, row, line))
    return top


@inlined
def _gain(rows: Variables, first: int, second: int, line: Array) -> float:
    gap: float = larger(rows.gradient[first] - rows.gradient[second] - rows.no_fall[second], 0.0)
    return gap * gap / curvature(rows, first, second, line)


@inlined
def _fetch(active_set: ActiveSet, gram: KernelRows, numbers: Array, row: int, spared: int) -> int:
    """The slot that holds a row's line, which is never the `spared` one."""
    slot = row % len(active_set.owners)
    slot = (slot + 1) % len(active_set.owners) if slot == spared else slot
    if active_set.owners[slot] != row:
        active_set.owners[slot], active_set.peaks[slot, 0] = row, np.nan
        line, number = active_set.lines[slot], numbers[row]
        if len(active_set.places):
            line[:] = 0
            for entry in range(gram.starts[number], gram.starts[number + 1]):
                line[active_set.places[gram.columns[entry]]] = gram.values[entry]
        else:
            whole = gram.dense[number]
            for other in range(active_set.active):
                line[other] = whole[numbers[other]]
    return slot


@inlined
def _find_peaks(active_set: ActiveSet, line: Array, peaks: Array) -> None:
    for block in range(len(peaks)):
        peak = -BARRED
        for row in _block(active_set, block):
            peak = larger(peak, line[row])
        peaks[block] = peak


@inlined
def _block(active_set: ActiveSet, block: int) -> range:
    return range(np.uint64(block * _BLOCK), np.uint64(min((block + 1) * _BLOCK, active_set.active)))
