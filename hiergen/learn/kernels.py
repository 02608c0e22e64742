"""LibSVM's kernels, computed for whole blocks of rows."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from hiergen.archive import stored
from hiergen.arrays import Array, Matrix

KINDS = ("linear", "polynomial", "rbf", "sigmoid", "precomputed")  # in the order of LibSVM's -t


@stored
@dataclass(frozen=True)
class Kernel:
    kind: str = "linear"
    gamma: float = 1.0
    degree: int = 3
    coef0: float = 0.0

    def __call__(self, rows: Matrix, basis: Matrix) -> Array:
        """The dense (rows, basis) matrix, in the precision of its arguments."""
        if self.kind == "precomputed":  # column 0 of a training row names its own column, as in LibSVM
            return dense(rows[:, dense(basis[:, [0]]).ravel().astype(int)])
        values = safe_sparse_dot(rows, basis.T, dense_output=True)
        if self.kind == "linear":
            return values
        if self.kind == "rbf":
            values *= 2
            values -= np.add.outer(row_norms(rows, squared=True), row_norms(basis, squared=True))
            values *= self.gamma
            return np.exp(values, out=values)
        values *= self.gamma
        values += self.coef0
        if self.kind == "sigmoid":
            return np.tanh(values, out=values)
        return np.power(values, self.degree, out=values)


def dense(matrix: Matrix) -> Array:
    return matrix.toarray() if sparse.issparse(matrix) else matrix
