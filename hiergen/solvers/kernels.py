"""LibSVM's kernels, computed for whole blocks of rows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from hiergen.arrays import Array, Matrix, blocks, dense, squared_norms
from hiergen.parallel import parallel_map
from hiergen.solvers.native import jit
from hiergen.storage.checks import require
from hiergen.storage.schema import stored

KINDS = ("linear", "polynomial", "rbf", "sigmoid", "precomputed")  # in the order of LibSVM's -t

_BLOCK, _TILE = 256, 512
_COMMON = 0.1  # the share of rows with a feature, from which dense multiplication is the faster
_MOST_LISTED = 2**24
FEW_ROWS = 16  # not worth loading numba for


@stored("kernel")
@dataclass(frozen=True)
class Kernel:
    kind: str = "linear"
    gamma: float = 1.0
    degree: int = 3
    coef0: float = 0.0

    def check_stored(self) -> None:
        require(self.kind in KINDS and np.isfinite([self.gamma, self.coef0]).all() and 0 <= self.degree < 2**31)

    def __str__(self) -> str:
        return f"{self.kind} kernel" + f", gamma {self.gamma:.3g}" * (self.kind not in ("linear", "precomputed"))

    def __call__(self, rows: Matrix, basis: Matrix) -> Array:
        """The dense (rows, basis) matrix, in the precision of its arguments."""
        return Basis(self, basis)(rows)

    def of_products(self, products: Array, row_squares: Array, basis_squares: Array, single: bool = False) -> Array:
        """Turn inner products into kernel values, in place, given each side's squared norms.

        `single` allows single precision once the distances are known, where it is several times faster.
        """
        if self.kind == "linear":
            return products
        if self.kind == "rbf":
            products *= 2
            products -= np.add.outer(row_squares, basis_squares)
            products *= self.gamma
            products = products.astype(np.float32, copy=False) if single else products
            np.minimum(products, 0, out=products)  # rounding may leave a distance below 0
            return np.exp(products, out=products)
        products *= self.gamma
        products += self.coef0
        if self.kind == "sigmoid":
            return np.tanh(products, out=products)
        return np.power(products, self.degree, out=products)


class Basis:
    """Rows laid out once, so that any number of other rows can be compared with them."""

    def __init__(self, kernel: Kernel, rows: Matrix) -> None:
        self.kernel = kernel
        self._rows = rows
        self._squares = squared_norms(rows)
        self._columns = rows.T.tocsr() if sparse.issparse(rows) else rows.T

    def __call__(self, rows: Matrix, single: bool = False) -> Array:
        if self.kernel.kind == "precomputed":  # as in LibSVM, feature 0 of a basis row names its column
            return dense(rows[:, dense(self._columns[[0]]).ravel().astype(int)])
        return self.kernel.of_products(product(rows, self._columns), squared_norms(rows), self._squares, single)

    def gram(self, threads: int, out: Array | None = None) -> Array:
        """The basis compared with itself."""
        count = self._rows.shape[0]
        gram = np.empty((count, count), self._rows.dtype) if out is None else out

        def fill(start: int) -> None:
            gram[start : start + _BLOCK] = self(self._rows[start : start + _BLOCK])

        parallel_map(fill, range(0, count, _BLOCK), threads)
        if self.kernel.kind == "rbf":  # exactly 1, as in LibSVM: rounding here would break tied votes
            np.fill_diagonal(gram, 1)
        return gram


def quick_gram(kernel: Kernel, x: Matrix, threads: int) -> Array:
    """`Basis.gram` in single precision, without LibSVM's order of rounding, and so faster.

    Each pair of tiles is computed once. A few common features make most products of sparse rows, so they go densely.
    """
    count, squares = x.shape[0], squared_norms(x)
    common, rare = x, None
    if sparse.issparse(x):
        is_common = np.bincount(x.indices, minlength=x.shape[1]) > max(_COMMON * count, _BLOCK)
        common, rare = x[:, is_common].toarray(), x[:, ~is_common]
    gram, tiles = np.empty((count, count), np.float32), blocks(count, _TILE)

    def fill(place: int) -> None:
        columns, across = tiles[place], None if rare is None else rare[tiles[place]].T.tocsr()
        for rows in tiles[place:]:
            products = common[rows] @ common[columns].T
            products += 0 if rare is None else product(rare[rows], across)
            gram[rows, columns] = values = kernel.of_products(products, squares[rows], squares[columns])
            gram[columns, rows] = values.T

    parallel_map(fill, range(len(tiles)), threads)
    if kernel.kind == "rbf":
        np.fill_diagonal(gram, 1)
    return gram


class KernelRows(NamedTuple):
    """A table of kernel values. Short texts leave most at zero, and then the others are also listed line by line."""

    dense: Array
    starts: Array
    columns: Array
    values: Array

    @staticmethod
    def of(table: Array) -> "KernelRows":
        is_worth_listing = np.count_nonzero(table) < min(table.size // 3, _MOST_LISTED)
        listed = sparse.csr_array(table if is_worth_listing else table[:0])
        return KernelRows(table, listed.indptr.astype(np.uint64), listed.indices.astype(np.uint32), listed.data)


def product(left: Matrix, right: Matrix) -> Array:
    """`left @ right` as a dense array. Sparse terms add up in LibSVM's order, so they round as its do."""
    if not (sparse.issparse(left) and sparse.issparse(right)):
        return left @ right
    if left.shape[1] != right.shape[0]:  # compiled code would read past the end
        raise ValueError(f"cannot multiply {left.shape} by {right.shape}")
    if left.shape[0] <= FEW_ROWS:
        return (left @ right).toarray()
    out = np.zeros((left.shape[0], right.shape[1]), np.result_type(left.dtype, right.dtype))
    _add_product(left.indptr, left.indices, left.data, right.indptr, right.indices, right.data, out)
    return out


@jit()
def _add_product(
    starts: Array,
    columns: Array,
    values: Array,
    right_starts: Array,
    right_columns: Array,
    right: Array,
    out: Array,
) -> None:
    for row in range(len(out)):
        target = out[row]
        for entry in range(starts[row], starts[row + 1]):
            value, column = values[entry], columns[entry]
            for other in range(np.uint64(right_starts[column]), np.uint64(right_starts[column + 1])):
                target[np.uint32(right_columns[other])] += value * right[other]  # unsigned: no wrap-around test
