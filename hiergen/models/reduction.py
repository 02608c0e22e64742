"""Making machines small for keeping: weights in half precision, and kernel machines over a fixed number of points.

With those, a model is no slower for having learnt from more rows. They are the means of neighbouring support rows.
Each machine becomes the one over them that is nearest to it in the kernel's space, which is the one that gives them
the same scores (Schölkopf et al.'s reduced set).
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from hiergen.arrays import Array, class_means, in_half_precision, squared_norms
from hiergen.models.machines import KernelExpansion, Machines, WeightMatrix
from hiergen.parallel import in_chunks, one_library_thread
from hiergen.solvers.kernels import Basis

POINTS = 10_000

_RIDGE = 1e-4
_SPARSE_COST = 4  # of a coefficient in a sparse matrix, against one in a dense matrix


def reduced(machines: Machines, threads: int) -> Machines:
    if isinstance(machines, WeightMatrix) and sparse.issparse(machines.weights):
        return _halved(machines)
    if isinstance(machines, KernelExpansion) and not sparse.issparse(machines.basis):
        return _over_points(machines, threads)
    return machines


def _halved(machines: WeightMatrix) -> WeightMatrix:
    """The same ones, unless every weight keeps two digits. The archive stores such weights in half the room."""
    weights, halves = machines.weights, in_half_precision(machines.weights.data)
    if (abs(halves - weights.data) > 0.01 * abs(weights.data)).any():
        return machines
    return replace(machines, weights=sparse.csr_array((halves, weights.indices, weights.indptr), weights.shape))


def _over_points(machines: KernelExpansion, threads: int) -> KernelExpansion:
    """The same ones, unless these would be at least twice as fast."""
    (count, width), lines = machines.basis.shape, machines.coefficients
    if count <= 2 * POINTS or count * width + _SPARSE_COST * lines.nnz <= 2 * POINTS * (width + lines.shape[0]):
        return machines
    from scipy.linalg import cho_factor, cho_solve

    points = _means_of_neighbours(machines.basis, threads)
    scores = in_chunks(machines, points, threads) + machines.rho
    gram = Basis(machines.kernel, points.astype(float)).gram(threads)
    gram[np.diag_indices(len(gram))] += _RIDGE
    with one_library_thread():
        coefficients = cho_solve(cho_factor(gram.T, overwrite_a=True), scores).T
    return replace(machines, basis=points, coefficients=np.ascontiguousarray(coefficients, np.float32))


def _means_of_neighbours(rows: Array, threads: int) -> Array:
    """One round of k-means."""
    seeds = rows[np.random.default_rng(0).choice(len(rows), POINTS, replace=False)]
    halves = squared_norms(seeds) / 2
    nearest = in_chunks(lambda own: (own @ seeds.T - halves).argmax(axis=1), rows, threads)
    return class_means(rows, np.unique(nearest, return_inverse=True)[1])
