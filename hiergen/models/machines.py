"""Many trained binary machines, applied to rows all at once. Each gives a (rows, machines) table of scores.

The single-label methods keep theirs in single precision, without negligible weights. The multilabel ones are `exact`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from math import prod
from typing import Protocol, runtime_checkable

import numpy as np
from scipy import sparse

from hiergen.arrays import Array, Matrix, blocks, dense
from hiergen.solvers.binary import Machine
from hiergen.solvers.kernels import Basis, Kernel, product
from hiergen.storage.checks import require_numbers
from hiergen.storage.schema import stored

_NEGLIGIBLE = 0.1  # times the root mean square of a machine's weights
_BLOCK = 64
_PART = 2048
_CELLS = 100_000_000


@stored("weight-matrix")
@dataclass(frozen=True)
class WeightMatrix:
    weights: Matrix  # features by machines
    rho: Array

    def __call__(self, x: Matrix) -> Array:
        return (product(_precise(x), self.weights) - self.rho).astype(self.rho.dtype, copy=False)

    def check(self, width: int) -> None:
        require_numbers(self.rho, None)
        require_numbers(self.weights, width, len(self.rho))


@stored("kernel-expansion")
@dataclass(frozen=True)
class KernelExpansion:
    kernel: Kernel
    basis: Matrix
    coefficients: Matrix  # machines by rows of the basis
    rho: Array

    def __call__(self, x: Matrix) -> Array:
        x = _precise(x)
        sums = sum(coefficients @ basis(x, self.rho.dtype == np.float32).T for basis, coefficients in self._parts)
        return (np.transpose(sums) - self.rho).astype(self.rho.dtype)

    def check(self, width: int) -> None:
        require_numbers(self.rho, None)
        require_numbers(self.basis, None, width)
        require_numbers(self.coefficients, len(self.rho), self.basis.shape[0])

    @cached_property
    def _parts(self) -> list[tuple[Basis, Matrix]]:
        """Dense rows go in parts whose kernel values stay in the processor's cache. Sparse ones share one index."""
        count = self.basis.shape[0] or 1
        size = count if sparse.issparse(self.basis) else _PART
        return [
            (Basis(self.kernel, _precise(self.basis[part])), _precise(self.coefficients[:, part]))
            for part in blocks(count, size)
        ]


@runtime_checkable
class Machines(Protocol):
    @property
    def rho(self) -> Array: ...

    def __call__(self, x: Matrix) -> Array: ...

    def check(self, width: int) -> None:
        """Raise an error, unless these are whole and take rows of this width."""


def constant(score: float) -> Machine:
    return Machine(np.empty(0, int), np.empty(0), -score)


def average(parts: Sequence[Machine]) -> Machine:
    """Of machines that each learnt from a part of the rows. One that saw only one side has nothing to add."""
    supports, coefficients, rhos = zip(*[part for part in parts if len(part.support)] or parts, strict=True)
    return Machine(np.concatenate(supports), np.concatenate(coefficients) / len(rhos), float(np.mean(rhos)))


def stack(machines: Sequence[Machine], width: int, exact: bool) -> tuple[Matrix, Array]:
    """A line of coefficients for each machine, in the order of its support, and their rhos."""
    support, coefficients, rho = zip(*machines, strict=True)
    starts = np.cumsum([0, *map(len, support)])
    columns = np.concatenate(support).astype(np.int32)
    lines = (np.concatenate(coefficients), columns, starts.astype(np.int32) if starts[-1] < 2**31 else starts)
    dtype = np.double if exact else np.float32
    return sparse.csr_array(lines, (len(machines), width)).astype(dtype), np.array(rho, dtype)


def over_features(machines: Sequence[Machine], width: int, exact: bool = False) -> WeightMatrix:
    """Pack machines whose support is features."""
    weights, rho = stack(machines, width, exact)
    return WeightMatrix(_dense_if_full(weights.T) if exact else weights.T.tocsr(), rho)


def over_rows(machines: Sequence[Machine], kernel: Kernel, x: Matrix, exact: bool = False) -> Machines:
    """Pack machines whose support is rows of `x`. Linear ones become weights."""
    if kernel.kind != "linear":
        return expansion(machines, kernel, x, exact)
    coefficients, rho = stack(machines, x.shape[0], exact)
    if not sparse.issparse(x):
        return WeightMatrix(dense(coefficients @ x).T, rho)
    lines = chain.from_iterable(product(coefficients[part], x) for part in blocks(len(rho), _BLOCK))
    kept = np.flatnonzero if exact else partial(prune, sizes=feature_sizes(x), most=x.shape[1])
    found = [Machine(features := kept(line), line[features], own) for line, own in zip(lines, rho, strict=True)]
    return over_features(found, x.shape[1], exact)


def expansion(machines: Sequence[Machine], kernel: Kernel, x: Matrix, exact: bool = False) -> KernelExpansion:
    """Pack them with the rows that they use."""
    coefficients, rho = stack(machines, x.shape[0], exact)
    used = np.flatnonzero(np.bincount(coefficients.indices))
    return KernelExpansion(kernel, x[used], (_dense_if_full if exact else sparse.csr_array)(coefficients[:, used]), rho)


def _dense_if_full(weights: Matrix) -> Matrix:
    """Dense is faster to multiply, unless nearly every weight is 0."""
    is_full = weights.nnz > 0.1 * weights.shape[0] * weights.shape[1]
    return np.ascontiguousarray(weights.toarray()) if is_full else weights.tocsr()


def _precise(x: Matrix) -> Matrix:
    """In single precision, a dense product would round differently with the number of rows asked about."""
    return x if sparse.issparse(x) else x.astype(np.double, copy=False)


def feature_sizes(x: Matrix) -> Array:
    """The largest size of each sparse feature, or 1. A small weight matters if its feature is large."""
    sizes, is_large = np.ones(x.shape[1], np.float32), (x.data > 1) | (x.data < -1)
    np.maximum.at(sizes, x.indices[is_large], np.abs(x.data[is_large]))
    return sizes


def prune(weights: Array, sizes: Array, most: int) -> Array:
    """The features that add enough to a score to matter, but only the `most` that add most."""
    squares = (weights * sizes) ** 2
    features = np.flatnonzero(squares > _NEGLIGIBLE**2 * squares.sum() / max(np.count_nonzero(squares), 1))
    return features if len(features) <= most else features[np.sort(np.argpartition(squares[features], -most)[-most:])]


def dense_weights(machines: Machines) -> Array | None:
    """(features, machines), if they are linear and few enough to spread out."""
    if isinstance(machines, WeightMatrix) and prod(machines.weights.shape) <= _CELLS:
        return dense(machines.weights)
    if not isinstance(machines, KernelExpansion) or machines.kernel.kind != "linear":
        return None
    if machines.basis.shape[1] * len(machines.rho) <= _CELLS:
        return dense(machines.basis.T @ np.ascontiguousarray(dense(machines.coefficients.T)))
    return None
