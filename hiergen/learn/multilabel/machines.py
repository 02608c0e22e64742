"""Many binary machines, applied by one matrix product."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from hiergen.archive import stored
from hiergen.arrays import Array, Matrix
from hiergen.learn.binary import Machine
from hiergen.learn.kernels import Basis, Kernel, product
from hiergen.learn.machines import stack
from hiergen.learn.multilabel.forest import blocks
from hiergen.parallel import each

BLOCK = 512  # rows


def constant(margin: float) -> Machine:
    return Machine(np.empty(0, int), np.empty(0), -margin)


@stored
@dataclass(frozen=True)
class NodeMachines:
    """A column of `weights` for each machine. Linear ones weigh features, and others the rows of `basis`."""

    weights: Matrix
    intercepts: Array
    kernel: Kernel | None = None
    basis: Matrix = None

    @classmethod
    def over_features(cls, machines: Sequence[Machine], width: int) -> Self:
        lines, rho = stack(machines, width)
        return cls(_compact(lines.T), -rho.astype(float))

    @classmethod
    def over_rows(cls, machines: Sequence[Machine], kernel: Kernel, x: Matrix) -> Self:
        lines, rho = stack(machines, x.shape[0])
        weights, intercepts = lines.T, -rho.astype(float)
        if kernel.kind == "linear":
            return cls(_compact(sparse.csc_array(x.T @ weights)), intercepts)
        support = np.unique(weights.indices)
        return cls(_compact(weights[support]), intercepts, kernel, x[support])

    def margins(self, x: Matrix, threads: int = 1) -> Array:
        parts = each(lambda rows: self.block_margins(x[rows]), blocks(x.shape[0] or 1, BLOCK), threads)
        return np.concatenate(parts)

    def block_margins(self, x: Matrix) -> Array:
        return product(self._compare(x) if self.kernel else x, self.weights) + self.intercepts

    @cached_property
    def _compare(self) -> Basis:
        assert self.kernel
        return Basis(self.kernel, self.basis)


def _compact(weights: Matrix) -> Matrix:
    """Dense is faster to multiply, unless nearly every weight is 0."""
    is_full = weights.nnz > 0.1 * weights.shape[0] * weights.shape[1]
    return np.ascontiguousarray(weights.toarray()) if is_full else weights.tocsr()
