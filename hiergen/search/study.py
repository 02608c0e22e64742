"""What a search is given."""

from dataclasses import dataclass
from typing import Self

from hiergen.archive import stored
from hiergen.arrays import Array, Matrix
from hiergen.search.settings import Settings
from hiergen.tree.hierarchy import Hierarchy

UNSEEN = -1  # the label of a row whose class has no training row


@stored
@dataclass(frozen=True)
class Rows:
    """Labelled rows, as one feature matrix for each way of making features that the search may choose."""

    views: dict[str, Matrix]
    labels: Array

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: Array) -> Self:
        return type(self)({name: view[rows] for name, view in self.views.items()}, self.labels[rows])


@stored
@dataclass(frozen=True)
class Study:
    settings: Settings
    classes: tuple[str, ...]
    train: Rows
    valid: Rows | None = None
    test: Rows | None = None
    given: Hierarchy | None = None  # the user's taxonomy
    pinned: tuple[tuple[int, ...], ...] = ()  # the classes of each subtree of `given` that must stay whole
    width: int | None = None  # the largest feature index in the training file, if not the number of columns
