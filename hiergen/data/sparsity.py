"""What the columns of sparse rows hold: counts, measurements, or counts beside a few amounts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hiergen.arrays import Array, Matrix

FULL = 0.2  # the share of values that are not zero, above which features are measurements

_HEAVY = 2  # the least mean square of an amount
_RARE = 0.01  # a share of rows that is too small to count
_FEWEST_ROWS = 10


@dataclass(frozen=True)
class Sparsity:
    rows: Matrix

    @cached_property
    def used_ids(self) -> Array:
        """The columns that have values. Sorting finds them several times faster than `np.unique`."""
        ids = np.sort(self.rows.indices)
        return np.append(ids[:1], ids[1:][ids[1:] != ids[:-1]])

    @property
    def is_full(self) -> bool:
        """Whether the rows hold measurements, and not counts."""
        return bool(self.rows.nnz > FULL * self.rows.shape[0] * len(self.used_ids))

    @cached_property
    def amount_ids(self) -> Array:
        """The few columns that hold amounts, such as prices or years, among counts, weights or indicators.

        Such a column outweighs a row of length one. A common word's count does too, but is often 1.
        """
        rows, count, sizes = self.rows, self.rows.shape[0], np.abs(self.rows.data)
        ids, places, large = np.unique(rows.indices[sizes > 1], return_inverse=True, return_counts=True)
        squares = np.bincount(places, np.square(sizes[sizes > 1], dtype=float))
        is_heavy = (squares > _HEAVY * count) & (large >= max(_RARE * count, _FEWEST_ROWS))
        if not is_heavy.any():
            return ids[:0]
        ones = np.sort(rows.indices[sizes == 1])
        ids = ids[is_heavy & (np.searchsorted(ones, ids, "right") - np.searchsorted(ones, ids) <= _RARE * large)]
        return ids if FULL * count * len(ids) <= rows.nnz else ids[:0]
