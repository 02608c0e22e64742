"""Many trained binary machines, applied to rows all at once. Each gives a (rows, machines) table of scores,
on a scale where 1 means "mine" and 0 "not mine"."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from hiergen.archive import stored
from hiergen.arrays import Array, Matrix
from hiergen.checks import require_numbers
from hiergen.learn.binary import Machine
from hiergen.learn.kernels import Basis, Kernel, dense, product
from hiergen.learn.native import jit

_NEGLIGIBLE = 0.1  # times the root mean square of a machine's weights
_BLOCK = 64
_PART = 2048


@stored
@dataclass(frozen=True)
class WeightMatrix:
    weights: Matrix  # features by machines
    rho: Array

    def __call__(self, x: Matrix) -> Array:
        return (product(_precise(x), self.weights) - self.rho).astype(np.float32, copy=False)

    def check(self, width: int) -> None:
        require_numbers(self.rho, None)
        require_numbers(self.weights, width, len(self.rho))


@stored
@dataclass(frozen=True)
class KernelExpansion:
    kernel: Kernel
    basis: Matrix
    coefficients: Matrix  # machines by rows of the basis
    rho: Array

    def __call__(self, x: Matrix) -> Array:
        x = _precise(x)
        sums = sum(coefficients @ basis(x, single=True).T for basis, coefficients in self._parts)
        return (np.transpose(sums) - self.rho).astype(np.float32, order="C")

    def check(self, width: int) -> None:
        require_numbers(self.rho, None)
        require_numbers(self.basis, None, width)
        require_numbers(self.coefficients, len(self.rho), self.basis.shape[0])

    @cached_property
    def _parts(self) -> list[tuple[Basis, Matrix]]:
        """Dense rows go in parts whose kernel values stay in the processor's cache. Sparse ones share one index."""
        count = self.basis.shape[0] or 1
        size = count if sparse.issparse(self.basis) else _PART
        parts = (slice(start, start + size) for start in range(0, count, size))
        return [(Basis(self.kernel, _precise(self.basis[part])), self.coefficients[:, part]) for part in parts]


@dataclass(frozen=True)
class Estimators:
    """Fitted scikit-learn classifiers. They are code, so they can be pickled but not archived."""

    estimators: Sequence[Any]

    def __call__(self, x: Matrix) -> Array:
        return np.column_stack([estimator_scores(estimator, x) for estimator in self.estimators]).astype(np.float32)


Machines: TypeAlias = WeightMatrix | KernelExpansion | Estimators


def estimator_scores(estimator: Any, x: Matrix) -> Array:
    if hasattr(estimator, "decision_function"):
        return (1 + estimator.decision_function(x)) / 2
    return estimator.predict_proba(x)[:, 1] if hasattr(estimator, "predict_proba") else estimator.predict(x)


def stack(machines: Sequence[Machine], width: int) -> tuple[Matrix, Array]:
    """A line of coefficients for each machine, in the order of its support, and their rhos."""
    support, coefficients, rho = zip(*machines, strict=True)
    starts = np.cumsum([0, *map(len, support)])
    columns = np.concatenate(support).astype(np.int32)
    lines = (np.concatenate(coefficients), columns, starts.astype(np.int32) if starts[-1] < 2**31 else starts)
    return sparse.csr_array(lines, (len(machines), width)), np.array(rho)


def over_features(machines: Sequence[Machine], width: int) -> WeightMatrix:
    """Pack machines whose support is features."""
    weights, rho = stack(machines, width)
    return WeightMatrix(weights.astype(np.float32).T.tocsr(), rho.astype(np.float32))


def over_rows(machines: Sequence[Machine], kernel: Kernel, x: Matrix) -> WeightMatrix | KernelExpansion:
    """Pack machines whose support is rows of `x`. Linear ones become weights."""
    coefficients, rho = stack(machines, x.shape[0])
    coefficients, rho = coefficients.astype(np.float32), rho.astype(np.float32)
    if kernel.kind != "linear":
        used = np.unique(coefficients.indices)
        return KernelExpansion(kernel, x[used], coefficients[:, used], rho)
    if not sparse.issparse(x):
        return WeightMatrix(dense(coefficients @ x).T, rho)
    weights = (
        line for start in range(0, len(rho), _BLOCK) for line in product(coefficients[start : start + _BLOCK], x)
    )
    return over_features(list(map(_nonzero, weights, rho)), x.shape[1])


def _precise(x: Matrix) -> Matrix:
    """In single precision, a dense product would round differently with the number of rows asked about."""
    return x if sparse.issparse(x) else x.astype(np.double)


def _nonzero(weights: Array, rho: float) -> Machine:
    features = weighty(weights, len(weights))
    return Machine(features, weights[features], rho)


@jit()
def weighty(weights: Array, most: int) -> Array:
    """The features whose weights are large enough to matter, but only about the `most` largest."""
    features = np.flatnonzero(weights).astype(np.int32)
    squares = weights[features] ** 2
    least = _NEGLIGIBLE**2 * squares.sum() / max(len(squares), 1)
    if len(squares) > most:
        least = max(least, np.partition(squares, len(squares) - most)[-most])
    return features[squares >= least]
