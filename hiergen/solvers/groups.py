"""Rows that are left out together."""

from typing import NamedTuple

import numpy as np

from hiergen.arrays import Array


class Groups(NamedTuple):
    """As compiled code reads them. Most groups are one row."""

    of_row: Array
    rows: Array  # group after group
    starts: Array

    @staticmethod
    def of(groups: Array) -> "Groups":
        _, of_row, sizes = np.unique(groups, return_inverse=True, return_counts=True)
        return Groups(of_row, np.argsort(of_row, kind="stable"), np.append(0, np.cumsum(sizes)))
