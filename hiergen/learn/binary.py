"""The binary problem, "these rows against those", solved by LibSVM.

LibSVM takes a problem as an array of row pointers. So the rows are laid out once, as rows of the kernel
matrix where that fits in memory and as features where not, and every problem points into the same block.
"""

import ctypes
from typing import NamedTuple

import numpy as np
from libsvm import svm
from numba import cfunc
from scipy import sparse

from hiergen.arrays import Array, Matrix
from hiergen.errors import InputError
from hiergen.learn.kernels import KINDS, Basis
from hiergen.learn.svm_options import SvmOptions

KERNEL_BUDGET = 2 * 2**30  # bytes

_NODE = np.dtype([("index", np.intc), ("value", np.double)], align=True)


class Machine(NamedTuple):
    """Decides for the positive side where `coefficients @ kernel(support, row) - rho` is above 0."""

    support: Array
    coefficients: Array
    rho: float


class BinarySolver:
    """Solves any binary problem over the rows of `x`. Threads may share one."""

    def __init__(self, x: Matrix, options: SvmOptions, threads: int = 1, budget: int = KERNEL_BUDGET) -> None:
        self.options = options
        self.is_precomputed = (
            options.kernel.kind == "precomputed" or x.shape[0] ** 2 * _NODE.itemsize <= budget
        )
        self._nodes, starts = _kernel_rows(x, options, threads) if self.is_precomputed else _feature_rows(x)
        self._addresses = self._nodes.ctypes.data + starts.astype(np.uintp) * _NODE.itemsize
        self._parameters: dict[tuple[float, float], svm.svm_parameter] = {}

    def solve(self, positive: Array, negative: Array, weights: tuple[float, float] = (1, 1)) -> Machine:
        """Both sides are row numbers, and neither is empty. `weights` scale the cost of each side."""
        rows = np.concatenate([positive, negative])
        labels = np.ones(len(rows))
        labels[: len(positive)] = 0
        addresses = self._addresses[rows]
        problem = ctypes.byref(_Problem(len(rows), labels.ctypes.data, addresses.ctypes.data))
        parameter = self._parameter(weights)
        if self.options.nu and (complaint := _check(problem, parameter)):
            raise InputError(f"--svm: {complaint.decode()} for {len(positive)} rows against {len(negative)}")
        pointer = _train(problem, parameter)
        model = pointer.contents
        places = np.frombuffer(ctypes.string_at(model.sv_indices, 4 * model.l), np.intc)
        coefficients = np.frombuffer(ctypes.string_at(model.sv_coef[0], 8 * model.l))
        machine = Machine(rows[places - 1], coefficients, model.rho[0])
        svm.libsvm.svm_free_and_destroy_model(ctypes.byref(pointer))
        return machine

    def _parameter(self, weights: tuple[float, float]) -> svm.svm_parameter:
        if weights not in self._parameters:
            options, kernel = self.options, self.options.kernel
            parameter = svm.svm_parameter(
                f"-q -s {int(bool(options.nu))} -n {options.nu or 0} -c {options.cost} -e {options.tolerance}"
                f" -t {KINDS.index('precomputed' if self.is_precomputed else kernel.kind)}"
                f" -g {kernel.gamma} -d {kernel.degree} -r {kernel.coef0} -h {int(options.shrinking)}"
                f" -m {options.cache_megabytes} -w0 {weights[0]} -w1 {weights[1]}"
            )
            svm.libsvm.svm_set_print_string_function(svm.PRINT_STRING_FUN(_say_nothing.address))
            self._parameters.setdefault(weights, parameter)
        return self._parameters[weights]


def _kernel_rows(x: Matrix, options: SvmOptions, threads: int) -> tuple[Array, Array]:
    """In precomputed mode a row is its own number, from 1, and then its kernel values."""
    count = x.shape[0]
    nodes = np.zeros((count, count + 1), _NODE)
    nodes["value"][:, 0] = np.arange(1, count + 1)
    Basis(options.kernel, x.astype(np.double, copy=False)).gram(threads, out=nodes["value"][:, 1:])
    return nodes, np.arange(count) * (count + 1)


def _feature_rows(x: Matrix) -> tuple[Array, Array]:
    """A row is its non-zero features, and then index -1."""
    x = sparse.csr_array(x)
    nodes = np.empty(x.nnz + x.shape[0], _NODE)
    nodes["index"] = np.insert(x.indices, x.indptr[1:], -1)
    nodes["value"] = np.insert(x.data, x.indptr[1:], 0)
    return nodes, x.indptr[:-1] + np.arange(x.shape[0])


class _Problem(ctypes.Structure):
    _fields_ = (("l", ctypes.c_int), ("y", ctypes.c_void_p), ("x", ctypes.c_void_p))


_ARGUMENTS = (ctypes.c_void_p, ctypes.POINTER(svm.svm_parameter))
_train = ctypes.CFUNCTYPE(ctypes.POINTER(svm.svm_model), *_ARGUMENTS)(("svm_train", svm.libsvm))
_check = ctypes.CFUNCTYPE(ctypes.c_char_p, *_ARGUMENTS)(("svm_check_parameter", svm.libsvm))


@cfunc("void(voidptr)", cache=True)
def _say_nothing(message: object) -> None:
    """Compiled, because a Python callback would take the interpreter lock several times a problem."""
