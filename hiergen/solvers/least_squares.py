"""Regularised least squares that takes rows as they come, in primal and in dual form.

With A = I + sum(x x') and b = sum(v x) over the rows stored, both forms give x'A^-1 b and x'A^-1 x. Both keep
a Cholesky factor and extend it, so that a new row costs the square of its size, and never the cube.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from hiergen.arrays import Array, Matrix, dense, stack_rows
from hiergen.errors import InputError
from hiergen.solvers.binary import Machine
from hiergen.solvers.kernels import Kernel


@dataclass(frozen=True)
class Space:
    """Where x lives: the kernel's features and perhaps a constant 1, all times the root of `cost`."""

    kernel: Kernel
    cost: float = 1.0
    intercept: bool = True

    def products(self, rows: Matrix, others: Matrix) -> Array:
        return self.cost * (self.kernel(rows, others) + self.intercept)

    def coordinates(self, rows: Matrix) -> Array:
        """Of a linear kernel."""
        return np.sqrt(self.cost) * np.column_stack([dense(rows), np.full(rows.shape[0], self.intercept)])


class Primal:
    """Memory is the square of the features, however many rows have come."""

    def __init__(self, space: Space, width: int, outputs: int) -> None:
        self.space, self.count = space, 0
        self._factor = np.eye(width + 1, order="F")  # A = factor' factor
        self._b = np.zeros((width + 1, outputs))

    def estimate(self, rows: Matrix) -> tuple[Array, Array]:
        """X A^-1 b and X A^-1 X'."""
        whitened = _forward(self._factor, self.space.coordinates(rows).T)
        return whitened.T @ _forward(self._factor, self._b), whitened.T @ whitened

    def store(self, rows: Matrix, targets: Array, times: Array) -> None:
        x = self.space.coordinates(rows)
        block = min(32, x.shape[1])
        self._factor = scipy.linalg.lapack.dtpqrt(0, block, self._factor, x)[0]  # rotates the rows into it
        self._b = self._b + x.T @ targets
        self.count += len(x)

    def machines(self) -> list[Machine]:
        """Over the features."""
        weights = np.sqrt(self.space.cost) * _backward(self._factor, _forward(self._factor, self._b))
        return [Machine(np.arange(len(w) - 1), w[:-1], -w[-1]) for w in weights.T]


class Dual:
    """Memory is the square of the rows stored, however many features they have."""

    def __init__(self, space: Space, width: int, outputs: int) -> None:
        self.space = space
        self.rows: Matrix = np.empty((0, width))
        self.targets, self.times = np.empty((0, outputs)), np.empty(0, int)
        self._factor = np.empty((0, 0))  # I + K = factor' factor

    @property
    def count(self) -> int:
        return len(self.times)

    def estimate(self, rows: Matrix) -> tuple[Array, Array]:
        """X A^-1 b and X A^-1 X', by the Woodbury identity."""
        border, remainder = self._border(rows)
        return border.T @ _forward(self._factor, self.targets), remainder

    def store(self, rows: Matrix, targets: Array, times: Array) -> None:
        border, remainder = self._border(rows)
        try:
            corner = scipy.linalg.cholesky(remainder + np.eye(len(times)))
        except np.linalg.LinAlgError as error:
            raise InputError("H-RLS ran out of precision: scale the features down, or lower C") from error
        old, size = self.count, self.count + len(times)
        factor = np.zeros((size, size), order="F")
        factor[:old, :old], factor[:old, old:], factor[old:, old:] = self._factor, border, corner
        self._factor, self.rows = factor, stack_rows([self.rows, rows])
        self.targets, self.times = np.vstack([self.targets, targets]), np.append(self.times, times)

    def machines(self) -> list[Machine]:
        """Over the features if the kernel is linear, and else over the rows, each named by its time."""
        alphas = self.space.cost * _backward(self._factor, _forward(self._factor, self.targets))
        rhos = -alphas.sum(axis=0) * self.space.intercept
        if self.space.kernel.kind != "linear":
            return [Machine(self.times, alpha, rho) for alpha, rho in zip(alphas.T, rhos, strict=True)]
        weights = self.rows.T @ alphas
        support = np.flatnonzero(weights.any(axis=1))
        return [Machine(support, w, rho) for w, rho in zip(weights[support].T, rhos, strict=True)]

    def as_primal(self) -> Primal:
        primal = Primal(self.space, self.rows.shape[1], self.targets.shape[1])
        primal.store(self.rows, self.targets, self.times)
        return primal

    def _border(self, rows: Matrix) -> tuple[Array, Array]:
        border = _forward(self._factor, self.space.products(rows, self.rows).T)
        return border, self.space.products(rows, rows) - border.T @ border


def _forward(factor: Array, values: Array) -> Array:
    return scipy.linalg.solve_triangular(factor, values, trans="T", check_finite=False)


def _backward(factor: Array, values: Array) -> Array:
    return scipy.linalg.solve_triangular(factor, values, check_finite=False)
