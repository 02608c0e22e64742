"""Labelled rows as a feature matrix."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from hiergen.arrays import Array, Features, Matrix, of_view, stack_rows, take_rows
from hiergen.storage.schema import stored

UNSEEN = -1  # the label of a row whose class has no training row
MOST_CELLS = 50_000_000  # rows times children, for which a node's table of scores fits the memory budget

_BY_ROW = ("labels", "groups", "weights", "is_name")


@stored("examples")
@dataclass(frozen=True)
class Examples:
    x: Features
    labels: Array  # a class for each row, or (rows, nodes) booleans
    groups: Any = None  # rows with the same number are never parted; by default each row has its own
    weights: Any = None  # by default 1
    is_name: Any = None  # a class's name or description: learnt from, but never predicted or counted

    def __post_init__(self) -> None:
        if self.weights is None:
            object.__setattr__(self, "weights", np.ones(len(self.labels)))
        if self.is_name is None:
            object.__setattr__(self, "is_name", np.zeros(len(self.labels), bool))
        if self.groups is None:
            object.__setattr__(self, "groups", np.arange(len(self.labels)))

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def views(self) -> Mapping[str, Matrix]:
        return self.x if isinstance(self.x, Mapping) else {"": self.x}

    @property
    def name_weight(self) -> float:
        return float(self.weights[self.is_name].max(initial=0))

    def with_name_weight(self, weight: float) -> Self:
        return replace(self, weights=np.where(self.is_name, weight, self.weights))

    def under(self, view: str) -> Self:
        return replace(self, x=of_view(self.x, view))

    def take(self, rows: Array) -> Self:
        return type(self)(take_rows(self.x, rows), *(getattr(self, name)[rows] for name in _BY_ROW))

    def of_known_classes(self) -> Self:
        return self.take(np.flatnonzero(self.labels != UNSEEN))

    def joined(self, other: Self) -> Self:
        arrays = (np.concatenate([getattr(self, name), getattr(other, name)]) for name in _BY_ROW)
        return type(self)(stack_rows([self.x, other.x]), *arrays)
