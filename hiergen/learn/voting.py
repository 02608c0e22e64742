"""LibSVM's one-against-one vote, down to the order of its sums and the breaking of its ties."""

import numpy as np
from numba import njit

from hiergen.arrays import Array


@njit(nogil=True, cache=True)
def verdicts(kernel: Array, support: Array, coefficients: Array, rho: float) -> Array:
    """Whether a machine decides for its positive side, for each column of the (basis, rows) `kernel`."""
    sums = np.zeros(kernel.shape[1])
    for place in range(len(support)):
        values, coefficient = kernel[support[place]], coefficients[place]
        for row in range(len(sums)):
            sums[row] += coefficient * values[row]
    return sums - rho > 0


@njit(nogil=True, cache=True)
def elect(ballots: Array, children: int, rows: Array) -> Array:
    """The child with most votes for each of `rows`; a tie goes to the earlier child.

    `ballots` has a line for each pair (0, 1), (0, 2), ... with one bit a row, set where the first child wins.
    """
    votes = np.zeros((children, len(rows)), np.int32)
    pair = 0
    for first in range(children):
        for second in range(first + 1, children):
            for place, row in enumerate(rows):
                won = ballots[pair, row >> 3] >> (7 - (row & 7)) & 1
                votes[first, place] += won
                votes[second, place] += 1 - won
            pair += 1
    return np.array([votes[:, place].argmax() for place in range(len(rows))])
