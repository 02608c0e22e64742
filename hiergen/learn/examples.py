"""Labelled rows as a feature matrix."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from hiergen.archive import stored
from hiergen.arrays import Array, Matrix

UNSEEN = -1  # the label of a row whose class has no training row


@stored
@dataclass(frozen=True)
class Examples:
    x: Matrix
    labels: Array
    groups: Any = None  # rows with the same number are never parted; by default each row has its own

    def __post_init__(self) -> None:
        if self.groups is None:
            object.__setattr__(self, "groups", np.arange(len(self.labels)))

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: Array) -> Self:
        return type(self)(self.x[rows], self.labels[rows], self.groups[rows])

    def of_known_classes(self) -> Self:
        return self.take(np.flatnonzero(self.labels != UNSEEN))

    def joined(self, other: Self) -> Self:
        both = [self.x, other.x]
        x = sparse.vstack(both, format="csr") if sparse.issparse(self.x) else np.vstack(both)
        return type(self)(x, np.append(self.labels, other.labels), np.append(self.groups, other.groups))
