"""Binary problems handed to LibSVM itself.

LibSVM takes a problem as an array of row pointers. So the rows are laid out once, as rows of the kernel
matrix where that fits in memory and as features where not, and every problem points into the same block.
"""

import ctypes

import numpy as np
from libsvm import svm
from numpy.ctypeslib import as_array
from scipy import sparse
from threadpoolctl import ThreadpoolController

from hiergen.arrays import Array, Matrix
from hiergen.errors import InputError
from hiergen.solvers.kernels import KINDS, Basis
from hiergen.solvers.svm_options import SvmOptions

_OPENMP = ThreadpoolController().select(user_api="openmp")  # whose threads would compete with ours
_NODE = np.dtype([("index", np.intc), ("value", np.double)], align=True)


class _Problem(ctypes.Structure):
    _fields_ = (("rows", ctypes.c_int), ("labels", ctypes.c_void_p), ("addresses", ctypes.c_void_p))


class LibSvmRows:
    def __init__(self, x: Matrix, options: SvmOptions, threads: int, budget: int) -> None:
        self._options, self._kind = options, options.kernel.kind
        if self._kind == "precomputed" or x.shape[0] ** 2 * _NODE.itemsize <= budget:
            self._kind = "precomputed"
            self._nodes, starts = _kernel_rows(Basis(options.kernel, x), x.shape[0], threads)
        else:
            self._nodes, starts = _feature_rows(x)
        self._addresses = (self._nodes.ctypes.data + starts * self._nodes.strides[0]).astype(np.uintp)

    def solve(self, rows: Array, ends: Array, weights: Array, pairs: Array) -> tuple[Array, Array, Array, Array]:
        """See `BinarySolver.solve_pairs`."""
        sides = np.split(rows, ends[1:-1])
        if 2 * len(pairs) == len(sides) * (len(sides) - 1):
            return self._train(sides, weights)
        solutions = (self._train([sides[side] for side in pair], weights[pair]) for pair in pairs)
        _, support, coefficients, rho = zip(*solutions, strict=True)
        starts = np.cumsum([0, *map(len, support)])
        return starts, np.concatenate(support), np.concatenate(coefficients), np.concatenate(rho)

    def _train(self, sides: list[Array], weights: Array) -> tuple[Array, Array, Array, Array]:
        """One call of `svm_train`, which solves every pair of the sides."""
        sizes, count = list(map(len, sides)), len(sides)
        rows, labels = np.concatenate(sides), np.repeat(np.arange(count, dtype=float), sizes)
        addresses, parameter = self._addresses[rows], self._parameter(weights)
        fields = _Problem(len(rows), labels.ctypes.data, addresses.ctypes.data)
        problem = svm.svm_problem.from_buffer(fields)
        if svm.libsvm.svm_check_parameter(problem, parameter):
            raise InputError(f"--svm: -n {self._options.nu} is infeasible for {min(sizes)} rows against {max(sizes)}")
        with _OPENMP.limit(limits=1):
            model = svm.toPyModel(svm.libsvm.svm_train(problem, parameter))
        places = np.array(model.sv_indices[: model.l], int) - 1
        table = np.array([as_array(model.sv_coef[line], (model.l,)) for line in range(count - 1)])
        lines, vectors = np.nonzero(table)  # a support vector has a line for each side but its own
        own = labels[places[vectors]].astype(int)
        first, second = np.minimum(own, lines), np.maximum(own, lines + 1)
        pair = first * (2 * count - first - 1) // 2 + second - first - 1
        order, rho = np.lexsort((vectors, pair)), as_array(model.rho, (count * (count - 1) // 2,)).copy()
        starts = np.searchsorted(pair[order], np.arange(len(rho) + 1))
        return starts, rows[places[vectors[order]]], table[lines, vectors][order], rho

    def _parameter(self, weights: Array) -> svm.svm_parameter:
        options, kernel = self._options, self._options.kernel
        return svm.svm_parameter(
            f"-q -s {int(bool(options.nu))} -n {options.nu or 0} -c {options.cost} -e {options.tolerance}"
            f" -t {KINDS.index(self._kind)} -g {kernel.gamma} -d {kernel.degree} -r {kernel.coef0}"
            f" -h {int(options.shrinking)} -m {options.cache_megabytes}"
            + "".join(f" -w{side} {weight}" for side, weight in enumerate(weights) if weight != 1)
        )


def _kernel_rows(basis: Basis, count: int, threads: int) -> tuple[Array, Array]:
    """A row is its own number, from 1, and then its kernel values."""
    nodes = np.empty((count, count + 1), _NODE)
    nodes["value"][:, 0] = np.arange(count) + 1
    basis.gram(threads, out=nodes["value"][:, 1:])
    return nodes, np.arange(count)


def _feature_rows(x: Matrix) -> tuple[Array, Array]:
    """A row is its non-zero features, and then index -1."""
    x = sparse.csr_array(x)
    nodes = np.empty(x.nnz + x.shape[0], _NODE)
    nodes["index"] = np.insert(x.indices, x.indptr[1:], -1)
    nodes["value"] = np.insert(x.data, x.indptr[1:], 0)
    return nodes, x.indptr[:-1] + np.arange(x.shape[0])
