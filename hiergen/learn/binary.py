"""The binary problem, "these rows against those", solved by LibSVM.

LibSVM takes a problem as an array of row pointers. So the rows are laid out once, as rows of the kernel
matrix where that fits in memory and as features where not, and every problem points into the same block.
"""

import ctypes
from functools import cached_property
from typing import NamedTuple

import numpy as np
from libsvm import svm
from numba import cfunc, njit
from scipy import sparse

from hiergen.arrays import Array, Matrix
from hiergen.errors import InputError
from hiergen.learn import native
from hiergen.learn.kernels import KINDS, Basis
from hiergen.learn.scouting import rows_in_play
from hiergen.learn.svm_options import SvmOptions

KERNEL_BUDGET = 2 * 2**30  # bytes

_NODE = np.dtype([("index", np.intc), ("value", np.double)], align=True)
_FEW, _MANY = 100, 300  # rows on the two sides of a problem that is worth scouting
_COUNT, _PLACES, _COEFFICIENTS, _RHO = (
    np.uintp(getattr(svm.svm_model, field).offset) for field in ("l", "sv_indices", "sv_coef", "rho")
)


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
        self.options = options
        self.is_precomputed = options.kernel.kind == "precomputed" or x.shape[0] ** 2 * _NODE.itemsize <= budget
        if self.is_precomputed:
            self._nodes, starts = _numbered(np.empty((x.shape[0], x.shape[0] + 1), _NODE)), np.arange(x.shape[0])
            Basis(options.kernel, x.astype(np.double, copy=False)).gram(threads, out=self._nodes["value"][:, 1:])
        else:
            self._nodes, starts = _feature_rows(x)
        self._addresses = _addresses(self._nodes, starts)
        self._many = max(_MANY, x.shape[0] / 12) if self.is_precomputed and not options.nu else np.inf
        self._parameters: dict[tuple[tuple[float, float], bool], svm.svm_parameter] = {}

    def solve(self, positive: Array, negative: Array, weights: tuple[float, float] = (1, 1)) -> Machine:
        """Both sides are row numbers in rising order, and neither is empty. `weights` scale the cost of each side."""
        sides, options = (len(positive), len(negative)), self.options
        if min(sides) <= _FEW and max(sides) >= self._many:
            costs = options.cost * float(weights[0]), options.cost * float(weights[1])
            settings = self._parameter(weights, shrinking=False)
            machine = Machine(*_train_scouted(*self._gram, positive, negative, costs, options.tolerance, settings))
            if len(machine.support):
                return machine
        rows = np.concatenate((positive, negative))
        machine = Machine(*_train(rows, self._addresses[rows], sides[0], self._parameter(weights, options.shrinking)))
        if options.nu and not len(machine.support):
            raise InputError(f"--svm: -n {options.nu} is infeasible for {sides[0]} rows against {sides[1]}")
        return machine

    @cached_property
    def _gram(self) -> tuple[Array, Array]:
        """The kernel as LibSVM's solver holds it: in single precision, but for the diagonal."""
        values = self._nodes["value"][:, 1:]
        return values.astype(np.float32, order="C"), values.diagonal().copy()

    def _parameter(self, weights: tuple[float, float], shrinking: bool) -> int:
        """The address of LibSVM's settings."""
        if (weights, shrinking) not in self._parameters:
            options, kernel = self.options, self.options.kernel
            parameter = svm.svm_parameter(
                f"-q -s {int(bool(options.nu))} -n {options.nu or 0} -c {options.cost} -e {options.tolerance}"
                f" -t {KINDS.index('precomputed' if self.is_precomputed else kernel.kind)}"
                f" -g {kernel.gamma} -d {kernel.degree} -r {kernel.coef0} -h {int(shrinking)}"
                f" -m {options.cache_megabytes} -w0 {weights[0]} -w1 {weights[1]}"
            )
            svm.libsvm.svm_set_print_string_function(svm.PRINT_STRING_FUN(_say_nothing.address))
            self._parameters.setdefault((weights, shrinking), parameter)
        return ctypes.addressof(self._parameters[weights, shrinking])


@njit(nogil=True, cache=True)
def _train(rows: Array, addresses: Array, positives: int, parameter: int) -> tuple[Array, Array, float]:
    """The fields of a Machine; its support is empty if LibSVM refuses. The first `positives` rows are positive."""
    labels = np.ones(len(addresses))
    labels[:positives] = 0
    problem = np.array([np.uintp(len(labels)), labels.ctypes.data, addresses.ctypes.data])
    if native.svm_check_parameter(problem.ctypes.data, parameter):
        return rows[:0], np.empty(0), 0.0
    model = np.array([native.svm_train(problem.ctypes.data, parameter)])
    count = _read(model[0] + _COUNT, 1, np.intc)[0]
    places = _read(_follow(model[0] + _PLACES), count, np.intc) - np.intc(1)
    coefficients = _read(_follow(_follow(model[0] + _COEFFICIENTS)), count, np.double)
    rho = _read(_follow(model[0] + _RHO), 1, np.double)[0]
    native.svm_free_and_destroy_model(model.ctypes.data)
    native.keep_alive((labels, addresses, problem, model))
    return rows[places], coefficients, rho


@njit(nogil=True, cache=True)
def _read(address: int, count: int, dtype: type) -> Array:
    values: Array = np.empty(count, dtype)
    native.memmove(values.ctypes.data, address, values.nbytes)
    return values


@njit(nogil=True, cache=True)
def _follow(address: int) -> int:
    return _read(address, 1, np.uintp)[0]


@njit(nogil=True, cache=True)
def _train_scouted(
    gram: Array,
    diagonal: Array,
    positive: Array,
    negative: Array,
    costs: tuple[float, float],
    tolerance: float,
    parameter: int,
) -> tuple[Array, Array, float]:
    """The same from only the rows that matter, with a small kernel matrix of their own."""
    in_play = rows_in_play(gram, diagonal, positive, negative, costs, tolerance)
    positive, negative = positive[in_play[positive]], negative[in_play[negative]]
    if not (len(positive) and len(negative)):
        return positive[:0], np.empty(0), 0.0
    rows = np.concatenate((positive, negative))
    nodes = _numbered(np.empty((len(rows), len(rows) + 1), _NODE))
    for place, row in enumerate(rows):
        for other in range(len(rows)):
            nodes[place, other + 1].value = gram[row, rows[other]]
        nodes[place, place + 1].value = diagonal[row]
    machine = _train(rows, _addresses(nodes, np.arange(len(rows))), len(positive), parameter)
    native.keep_alive(nodes)
    return machine


@njit(nogil=True, cache=True)
def _numbered(nodes: Array) -> Array:
    """In precomputed mode a row is its own number, from 1, and then its kernel values."""
    for row in range(len(nodes)):
        nodes[row, 0].value = row + 1
    return nodes


@njit(nogil=True, cache=True)
def _addresses(nodes: Array, places: Array) -> Array:
    return nodes.ctypes.data + (places * nodes.strides[0]).astype(np.uintp)


def _feature_rows(x: Matrix) -> tuple[Array, Array]:
    """A row is its non-zero features, and then index -1."""
    x = sparse.csr_array(x)
    nodes = np.empty(x.nnz + x.shape[0], _NODE)
    nodes["index"] = np.insert(x.indices, x.indptr[1:], -1)
    nodes["value"] = np.insert(x.data, x.indptr[1:], 0)
    return nodes, x.indptr[:-1] + np.arange(x.shape[0])


@cfunc("void(voidptr)", cache=True)
def _say_nothing(message: object) -> None:
    """Compiled, because a Python callback would take the interpreter lock several times a problem."""
