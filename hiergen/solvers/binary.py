"""The binary problem, "these rows against those", with the solution that LibSVM gives."""

from typing import Any, NamedTuple

import numpy as np

from hiergen.arrays import Array, Matrix
from hiergen.errors import HiergenError
from hiergen.solvers.native import load_numba
from hiergen.solvers.svm_options import SvmOptions

KERNEL_BUDGET = 2 * 2**30  # bytes


class Machine(NamedTuple):
    """Decides for the positive side where `coefficients @ kernel(support, row) - rho` is above 0."""

    support: Array
    coefficients: Array
    rho: float


class Solutions(NamedTuple):
    """Several machines, end to end."""

    starts: Array
    support: Array
    coefficients: Array
    rho: Array


class BinarySolver:
    """Solves any binary problem over the rows of `x`. Threads may share one. A row's weight scales its C."""

    def __init__(
        self,
        x: Matrix,
        options: SvmOptions,
        threads: int = 1,
        budget: int = KERNEL_BUDGET,
        weights: Array | float = 1.0,
        libsvm_itself: bool = False,
    ) -> None:
        from hiergen.solvers.smo import SharedKernel  # it loads numba, which predicting can do without

        self.options, x = options, x.astype(np.double, copy=False)
        self.is_libsvm = libsvm_itself or bool(options.nu) or 4 * x.shape[0] ** 2 > budget
        self._rows = (
            libsvm_rows()(x, options, threads, budget) if self.is_libsvm else SharedKernel(x, options, threads, weights)
        )

    def solve(self, positive: Array, negative: Array) -> Machine:
        """Both sides are row numbers in rising order, and neither is empty."""
        ends = np.cumsum([0, len(positive), len(negative)])
        _, support, coefficients, (rho,) = self.solve_pairs(np.append(positive, negative), ends, pairs_of(2))
        return Machine(support, coefficients, float(rho))

    def solve_pairs(self, rows: Array, ends: Array, pairs: Array) -> Solutions:
        """A machine for each pair of sides. Side `k` is `rows[ends[k] : ends[k + 1]]`, and has LibSVM's label `k`."""
        weights = np.array([self.options.weights.get(label, 1) for label in range(len(ends) - 1)], float)
        return Solutions(*self._rows.solve(rows, ends, weights, pairs))


def libsvm_rows() -> Any:
    """LibSVM's own solver. It is not installed on macOS, where Apple's compiler cannot build it."""
    load_numba()  # first, or LibSVM's own use of it would settle the processor to compile for
    try:
        from hiergen.solvers.libsvm import LibSvmRows
    except ImportError:
        raise HiergenError(
            "this needs LibSVM: pip install libsvm-official. On macOS, first `brew install gcc`,"
            " and name that compiler: CC=gcc-15 CXX=g++-15 pip install libsvm-official"
        ) from None
    return LibSvmRows


def pairs_of(count: int) -> Array:
    """(0, 1), (0, 2), ..., (1, 2), ..."""
    return np.transpose(np.nonzero(np.less.outer(np.arange(count), np.arange(count)))).copy()
