"""Columns that give the label away.

A column that is plainly another form of the label is left out. But a product may fix the team that gets a ticket,
and be known for every new ticket. The rows cannot tell such a feature from a leak, so the user is asked.
"""

import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np

from hiergen.arrays import Array
from hiergen.data.dataset import Dataset
from hiergen.errors import InputError
from hiergen.options.reading import column_key

_LEVEL_NAME = re.compile(r"label|class|categ|level|parent|target|domain|^(l|cat) ?\d$")
_CODE_NAME = re.compile(r"(id|code|key|no|nr)$")
_FLAGS = {"true", "false", "yes", "no", "y", "n", "t", "f", ""}
_ENOUGH_ROWS = 10  # that repeat a pattern, to tell it from chance


@dataclass(frozen=True)
class Column:
    name: str
    values: Array  # numbers, or text
    option: str  # the one that makes it a feature
    is_settled: bool  # it is a feature, whatever it says of the label

    @cached_property
    def codes(self) -> Array:
        return np.unique(self.values, return_inverse=True)[1] if self.is_numeric else codes(self.values)

    @property
    def is_numeric(self) -> bool:
        return self.values.dtype != object

    @cached_property
    def count(self) -> int:
        return len(np.unique(self.values if self.is_numeric else self.codes))

    @property
    def is_flag(self) -> bool:
        return self.count <= 2 if self.is_numeric else set(self.values) <= _FLAGS

    @property
    def is_named_like_a_level(self) -> bool:
        return bool(_LEVEL_NAME.search(column_key(self.name)))

    @property
    def is_code(self) -> bool:
        """Numbers that stand for names: called so, or counting up from 0 or 1."""
        if not self.is_numeric or (self.values != np.round(self.values)).any():
            return False
        counts_up = self.values.min() in (0, 1) and np.ptp(self.values) == self.count - 1
        return bool(counts_up or _CODE_NAME.search(column_key(self.name)))


def levels(dataset: Dataset, columns: list[Column], classes: Array) -> list[str]:
    """The columns that are another level, or a copy, of the label. Raises an error if one may be either."""
    unsettled = [column for column in columns if not column.is_settled] if classes.any() else []
    fixed = [column for column in unsettled if _is_fixed_by_label(column, classes)]
    has_copy = any(column.is_code and column.count == classes.max() + 1 > 2 for column in fixed)
    found = {c.name for c in fixed if c.is_named_like_a_level or (has_copy and c.is_code) or _is_in_label(c, dataset)}
    finer = _fixing_the_label(unsettled, columns, classes)
    found |= {column.name for column in finer if _is_named_like_the_label(column, dataset)}
    flags = [column for column in fixed if column.is_flag]
    doubtful = [
        *(column for column in fixed if not column.is_flag and (len(columns) > 1 or column.option != "--text")),
        *(flags if _single_out_classes(flags, classes) else []),
        *finer,
        *(c for c in unsettled if c.is_numeric and is_counter(c.values) and sorts_classes(c.values, classes)),
    ]
    if asked := list({column.name: column for column in doubtful if column.name not in found}.values()):
        raise _question(dataset, asked)
    return list(found)


def is_counter(values: Array) -> bool:
    """Distinct whole numbers, with few gaps between them."""
    is_dense = len(values) >= 2 * _ENOUGH_ROWS and values.max() < values.min() + 2 * len(values)
    return bool(is_dense and (values == np.round(values)).all() and len(np.unique(values)) == len(values))


def sorts_classes(values: Array, classes: Array) -> bool:
    """Whether rows in the order of `values` mostly have their neighbour's class, beyond what chance gives."""
    ordered, chance = classes[np.argsort(values)], np.square(np.bincount(classes) / len(classes)).sum()
    return bool(np.mean(ordered[1:] == ordered[:-1]) > (1 + chance) / 2)


def codes(cells: Iterable[Any]) -> Array:
    index: dict[Any, int] = {}
    return np.array([index.setdefault(cell, len(index)) for cell in cells])


def _is_fixed_by_label(column: Column, classes: Array) -> bool:
    """A column named like a level needs fewer rows, and may have exceptions, such as "other" under two parents."""
    count, is_named = classes.max() + 1, column.is_named_like_a_level
    exceptions = min(count // 4, column.count - 1) if is_named and not column.is_flag else 0
    if not 1 < column.count <= count or (pairs := _pairs(column.codes, classes)) > count + exceptions:
        return False
    is_rare = column.codes != np.bincount(column.codes).argmax()  # the commonest value repeats by chance
    repeats, rare_repeats = len(classes) - pairs, is_rare.sum() - _pairs(column.codes[is_rare], classes[is_rare])
    rows_needed = 2 if is_named else _ENOUGH_ROWS
    return bool(repeats >= max(rows_needed, pairs / 2) and rare_repeats >= rows_needed / 2)


def _fixing_the_label(unsettled: list[Column], columns: list[Column], classes: Array) -> list[Column]:
    """Those whose every value has one class, in rows that are not mere copies. Sentences and amounts may well."""
    finer = [
        column
        for column in unsettled
        if classes.max() + 1 < column.count <= len(classes) / 1.5
        and (column.is_named_like_a_level or not _is_free_form(column))
        and _pairs(column.codes, classes) == column.count
    ]
    if not finer:
        return []
    distinct = reduce(
        lambda rows, own: np.unique(rows * own.count + own.codes, return_inverse=True)[1], columns, classes
    )
    return [column for column in finer if distinct.max() + 1 - column.count >= max(_ENOUGH_ROWS, column.count / 2)]


def _is_free_form(column: Column) -> bool:
    if column.is_numeric:
        return not _CODE_NAME.search(column_key(column.name))
    return bool(np.mean([len(cell.split()) for cell in column.values[:1000]]) >= 4)


def _is_in_label(column: Column, dataset: Dataset) -> bool:
    """Whether each value is the label itself, or a step of its path."""
    pairs = () if column.is_numeric else set(zip(column.values, dataset.labels or [], strict=True))
    steps = ((value.casefold(), re.split(r"\s*(?:/|::|>)\s*", "/".join(names).casefold())) for value, names in pairs)
    return bool(pairs) and all(value in own or value == "/".join(own) for value, own in steps)


def _is_named_like_the_label(column: Column, dataset: Dataset) -> bool:
    """As "cat3" is like "cat2", and "subcategory" like "category"."""
    stems = (column_key(name).rstrip("0123456789 ") for name in dataset.options.label or ("label",))
    return any(len(stem) > 2 and stem in column_key(column.name) for stem in stems)


def _single_out_classes(flags: list[Column], classes: Array) -> bool:
    """Whether they spell out the label, one indicator a class."""
    sides = (set(classes[flag.codes == side].tolist()) for flag in flags for side in (0, 1))
    return len({side.pop() for side in sides if len(side) == 1}) >= max(classes.max(), 1)


def _pairs(values: Array, classes: Array) -> int:
    return len(np.unique(values * (classes.max(initial=0) + 1) + classes))


def _question(dataset: Dataset, columns: list[Column]) -> InputError:
    name, others = shlex.quote(columns[0].name), ", ".join(repr(column.name) for column in columns[1:9])
    return InputError(
        f"{dataset.source}: column {columns[0].name!r} and the label go together exactly, so it is either a leak or"
        f" a strong feature. If new rows will have it, add {columns[0].option} {name}; if not, add --ignore {name}"
        + (f". The same goes for {others}" if others else "")
    )
