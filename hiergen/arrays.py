"""The array types that pass between packages, and what treats dense and sparse ones alike."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Array: TypeAlias = NDArray[Any]

# Rows by features: a C-ordered NumPy array, or a SciPy CSR matrix with sorted indices.
Matrix: TypeAlias = Any

# The same rows as a matrix for each view, by its name. Where there is one view, its matrix will do.
Features: TypeAlias = Any


def of_view(features: Features, view: str) -> Any:
    return features[view] if isinstance(features, Mapping) else features


def row_count(features: Features) -> int:
    return int((next(iter(features.values())) if isinstance(features, Mapping) else features).shape[0])


def take_rows(features: Features, rows: slice | Array) -> Features:
    return {view: x[rows] for view, x in features.items()} if isinstance(features, Mapping) else features[rows]


def row_numbers(rows: Matrix) -> Array:
    """The row of each value that a sparse matrix stores."""
    return np.repeat(np.arange(rows.shape[0]), np.diff(rows.indptr))


def stack_rows(parts: Sequence[Features]) -> Features:
    if isinstance(parts[0], Mapping):
        return {view: stack_rows([part[view] for part in parts]) for view in parts[0]}
    if any(map(sparse.issparse, parts)):
        return sparse.vstack([sparse.csr_array(part) for part in parts], format="csr")
    return np.vstack(parts)


def dense(matrix: Matrix) -> Array:
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def in_half_precision(values: Array) -> Array:
    """Rounded to it, but of the same type."""
    return values.clip(-65504, 65504).astype(np.float16).astype(values.dtype)


def squared_norms(rows: Matrix) -> Array:
    if sparse.issparse(rows):
        squares = sparse.csr_array((rows.data**2, rows.indices, rows.indptr), rows.shape)
        return squares @ np.ones(rows.shape[1], rows.dtype)  # which adds them in LibSVM's order
    return np.einsum("ij,ij->i", rows, rows)


def class_means(x: Matrix, labels: Array, classes: int = 0) -> Matrix:
    sizes = np.bincount(labels, minlength=classes)
    shares = (1 / sizes[labels]).astype(np.float32)
    return sparse.csr_array((shares, (labels, np.arange(len(labels)))), (len(sizes), len(labels))) @ x


def blocks(count: int, size: int) -> list[slice]:
    return [slice(start, start + size) for start in range(0, count, size)]
