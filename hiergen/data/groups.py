"""Rows that must stay on one side of every split: copies of each other, and those of one customer or product."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hiergen.arrays import Array
from hiergen.data.columns import categories, column_roles
from hiergen.data.dataset import Dataset
from hiergen.data.duplicates import connected, copies
from hiergen.data.leaks import codes
from hiergen.errors import InputError


class Grouping(NamedTuple):
    groups: Array  # a number for each row
    duplicates: int  # rows that copy an earlier one of the same data set
    shared: list[int]  # for each earlier data set, the rows that have a copy or their group in it


def group_rows(datasets: Sequence[Dataset]) -> list[Grouping]:
    """Groups are numbered alike in all data sets, but a later one never changes those of an earlier one."""
    found: list[Grouping] = []
    for end in range(1, len(datasets) + 1):
        own_copies = copies(datasets[:end], column_roles(datasets[0]))
        together = connected(np.concatenate(own_copies), _given(datasets[:end]))
        *before, own = np.split(together, np.cumsum([len(part) for part in own_copies[:-1]], dtype=int))
        numbers = np.arange(together.max() + 1) + sum(map(len, before)) * end  # above any that is in use
        for earlier, grouping in zip(before, found, strict=True):
            numbers[earlier] = grouping.groups
        shared = [int(np.isin(own, earlier).sum()) for earlier in before]
        found.append(Grouping(numbers[own], len(own) - len(np.unique(own_copies[-1])), shared))
    if datasets[0].options.group and not found[0].groups.any():
        raise InputError(f"{datasets[0].source}: all rows are in one group, so none can be held out; see --group")
    return found


def _given(datasets: Sequence[Dataset]) -> Array:
    """The user's groups. A row that names none is its own."""
    column, cells = datasets[0].options.group, []
    for dataset in datasets:
        if dataset.groups is not None:
            cells += dataset.groups.tolist()
        else:
            cells += categories(dataset, column) if column and dataset.has_column(column) else [""] * len(dataset)
    return codes((row,) if cell == "" else cell for row, cell in enumerate(cells))
