"""How much each row counts, by `--weight` and `--balanced`."""

from dataclasses import replace

import numpy as np

from hiergen.data.dataset import Dataset
from hiergen.data.numbers import read_numbers
from hiergen.errors import InputError


def weighted(rows: Dataset) -> Dataset:
    """The weights have a mean of 1, so their unit does not matter."""
    column, weights = rows.options.weight, np.ones(len(rows))
    if not (column or rows.options.balanced):
        return rows
    if column:
        if not rows.has_column(column):
            raise InputError(f"{rows.source}: has no input column {column!r}")
        weights = read_numbers(rows, [column])[:, 0].astype(float)
        if len(bad := np.flatnonzero(~(weights > 0))):
            raise InputError(f"{rows.where(bad[0])}: its weight in column {column!r} must be a number above 0")
    if rows.options.balanced:
        if rows.options.multilabel:
            raise InputError("--balanced is for rows with one label each")
        classes = np.unique(rows.single_labels(), return_inverse=True)[1]
        weights /= np.bincount(classes, weights)[classes]
    return replace(rows, weights=weights / weights.mean())
