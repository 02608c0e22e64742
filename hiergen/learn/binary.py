"""The binary problem, "these rows against those", with the solution that LibSVM gives."""

from typing import NamedTuple

import numpy as np

from hiergen.arrays import Array, Matrix
from hiergen.learn.libsvm import LibSvmRows
from hiergen.learn.smo import SharedKernel
from hiergen.learn.svm_options import SvmOptions

KERNEL_BUDGET = 2 * 2**30  # bytes


class Machine(NamedTuple):
    """Decides for the positive side where `coefficients @ kernel(support, row) - rho` is above 0."""

    support: Array
    coefficients: Array
    rho: float

    def plus(self, support: Array, coefficients: Array) -> "Machine":
        return Machine(np.append(self.support, support), np.append(self.coefficients, coefficients), self.rho)


class BinarySolver:
    """Solves any binary problem over the rows of `x`. Threads may share one."""

    def __init__(self, x: Matrix, options: SvmOptions, threads: int = 1, budget: int = KERNEL_BUDGET) -> None:
        self.options, x = options, x.astype(np.double, copy=False)
        can_share = not options.nu and 4 * x.shape[0] ** 2 <= budget
        self._rows = SharedKernel(x, options, threads) if can_share else LibSvmRows(x, options, threads, budget)

    def solve(self, positive: Array, negative: Array, weights: tuple[float, float] = (1, 1)) -> Machine:
        """Both sides are row numbers in rising order, and neither is empty. `weights` scale the cost of each side."""
        return Machine(*self._rows.solve(positive, negative, weights))
