"""What a search is given."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from math import ceil, sqrt
from typing import Any, Self

import numpy as np

from hiergen.arrays import Array, Matrix
from hiergen.errors import InputError
from hiergen.models.examples import MOST_CELLS, Examples
from hiergen.models.multilabel.forest import Forest
from hiergen.models.sampling import hold_out, hold_out_multilabel
from hiergen.options.settings import Search, Settings
from hiergen.solvers.binary import libsvm_rows
from hiergen.solvers.svm_options import read_flags
from hiergen.storage.schema import stored
from hiergen.tree.hierarchy import Hierarchy
from hiergen.tree.limits import Limits
from hiergen.tree.taxonomy import Taxonomy

MOST_CLASSES = 20_000
MOST_ROWS = 5_000_000
BROWSABLE = 12  # children of a node that a person can take in

_HELD_OUT_SHARE, _MOST_HELD_OUT = 0.2, 3_000
_MOST_EXHAUSTIVE = 8
_BYTES_A_PAIR = 30  # of classes, which clustering compares
_BYTES_A_ROW = 2_500  # with ten terms


@stored("split")
@dataclass(frozen=True)
class Split:
    """Labelled rows, as one feature matrix for each way of making features that the search may choose."""

    views: dict[str, Matrix]
    labels: Array
    groups: Any = None  # as in Examples, numbered alike in the training, validation and test rows
    weights: Array | None = None
    duplicates: int = 0  # rows that copy an earlier one of these
    shared: dict[str, int] = field(
        default_factory=dict
    )  # rows with a copy, or their group, among "training" or "validation" rows
    names: int = 0  # the last rows, which are the classes' names and descriptions
    taxonomy: Taxonomy | None = None  # if rows may have several labels: `labels` has a column for each of its nodes

    def __post_init__(self) -> None:
        if self.groups is None:
            object.__setattr__(self, "groups", np.arange(len(self.labels)))

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def real(self) -> int:
        return len(self) - self.names

    def __getitem__(self, view: str | Collection[str]) -> Examples:
        """Under one view, or under several."""
        names = [view] if isinstance(view, str) else list(view)
        x = {name: self.views[name] for name in names} if len(names) > 1 else self.views[names[0]]
        return Examples(x, self.labels, self.groups, self.weights, np.arange(len(self)) >= self.real)

    @property
    def forest(self) -> Forest:
        assert self.taxonomy
        return Forest(self.taxonomy)

    def in_all_views(self) -> Examples:
        """With a mapping from view to matrix, even if there is one view."""
        return replace(self[next(iter(self.views))], x=self.views)

    def with_name_weight(self, weight: float) -> Self:
        weights = np.ones(len(self)) if self.weights is None else self.weights
        return (
            replace(self, weights=np.where(np.arange(len(self)) < self.real, weights, weight)) if self.names else self
        )


@stored("study")
@dataclass(frozen=True)
class Study:
    settings: Settings
    classes: tuple[str, ...]
    train: Split
    valid: Split | None = None
    test: Split | None = None
    given: Hierarchy | None = None  # the user's taxonomy
    pins: tuple[tuple[int, ...], ...] = ()  # the tokens of each subtree of `given` that must stay as it is
    width: int | None = None  # the largest feature index in the training file, if not the number of columns
    estimator: Any = None  # a scikit-learn classifier to use at every node
    times: Array | None = None  # the rank of each training row, if the latest are to be held out
    partners: tuple[str, ...] = ()  # the views that blend with the best of the others, and do not compete with them

    @property
    def limits(self) -> Limits:
        return Limits(self.settings.max_children, self.settings.max_depth, self.pins)

    @property
    def is_multilabel(self) -> bool:
        """Then the classes are the labels at which the rows' paths end."""
        return self.train.taxonomy is not None

    def by_class(self, examples: Examples) -> Examples:
        """Training rows with one class each. A row with several is there once for each."""
        if not self.is_multilabel:
            return examples
        forest = self.train.forest
        rows, leaves = np.nonzero(forest.path_ends(examples.labels)[:, list(map(forest.node, self.classes))])
        return replace(examples.take(rows), labels=leaves)

    @property
    def method(self) -> Search:
        """There is nothing to revise in a taxonomy that breaks the limits, and no need to browse a few classes."""
        if self.given:
            can_revise = self.limits.allows(self.given)
        else:
            can_revise = len(self.classes) > BROWSABLE and not (self.settings.single_tree or self.settings.beam)
        return "guided" if self.settings.method == "revise" and not can_revise else self.settings.method

    @property
    def affordable(self) -> int:
        """The most children for which a node's table of rows by children fits the memory budget."""
        return max(MOST_CELLS // len(self.train), 16)

    @property
    def widest(self) -> int:
        """The most children that a seed's node should have. Past the budget, time asks for far fewer still."""
        count = len(self.classes)
        return min(
            self.settings.max_children or count,
            count if count <= self.affordable else min(self.affordable, ceil(sqrt(count))),
        )

    def hold_out(self, rng: np.random.Generator) -> tuple[Array, int]:
        """The training rows that the search never sees; see `sampling.hold_out`.

        A class's last row may go only if the taxonomy has classes with no rows. Otherwise its name is known
        only because of that row, and a new row of such a class would find no name.
        """
        labels, real = self.train.labels, self.train.real
        count = 0 if self.valid else min(round(_HELD_OUT_SHARE * real + 0.5), _MOST_HELD_OUT)
        if self.is_multilabel:
            return hold_out_multilabel(
                self.train.forest.path_ends(labels), self.train.groups, count, rng, self.times, real
            ), 0
        labels = labels if len(np.unique(labels[:real])) < len(self.classes) else labels[:real]
        return hold_out(labels, self.train.groups, count, rng, self.times, real)

    def only(self, *views: str) -> Self:
        return self._with_views(lambda own, _: {view: own.views[view] for view in views})

    def with_view(self, view: str, x: Matrix) -> Self:
        """`x` has the training, validation and test rows, end to end."""
        return self._with_views(lambda own, start: own.views | {view: x[start : start + len(own)]})

    def _with_views(self, views_of: Callable[[Split, int], dict[str, Matrix]]) -> Self:
        parts: dict[str, Any] = {}
        for part in ("train", "valid", "test"):
            if own := getattr(self, part):
                parts[part] = replace(own, views=views_of(own, sum(map(len, parts.values()))))
        return replace(self, **parts)

    def check(self) -> None:
        """Refuse at once what could only fail later."""
        read_flags(self.settings.svm or "")
        if self.settings.preset == "paper":
            libsvm_rows()
        if len(self.classes) < 2:
            raise InputError(f"the training rows have one class, {self.classes[0]!r}; at least two are needed")
        if len(self.classes) > MOST_CLASSES:
            raise InputError(
                f"the training rows have {len(self.classes):,} classes, and the limit is {MOST_CLASSES:,}; they would"
                f" need about {_BYTES_A_PAIR * len(self.classes) ** 2 / 1e9:,.0f} GB. Label them at a coarser level,"
                " or check that --label names the right column"
            )
        if len(self.train) > MOST_ROWS:
            raise InputError(
                f"there are {len(self.train):,} training rows, and the limit is {MOST_ROWS:,}; they would need"
                f" at least {_BYTES_A_ROW * len(self.train) / 1e9:,.0f} GB. Train on a sample that keeps every class"
            )
        if self.settings.exhaustive and len(self.classes) > _MOST_EXHAUSTIVE:
            raise InputError(
                f"--exhaustive reaches {_MOST_EXHAUSTIVE} classes (660,032 trees), and there are"
                f" {len(self.classes):,}; nine already make 12,818,912 trees"
            )
        if "given" in self.settings.start and not self.given:
            raise InputError("--start given needs a taxonomy")
        if "confusion" in self.settings.start and self.affordable < len(self.classes):
            raise InputError("--start confusion needs a flat classifier, which is too large here; try centroids")
        self.limits.check(self.classes)
        if self.is_multilabel and (self.settings.preset == "paper" or self.settings.beam):
            raise InputError("--preset paper and --beam are for rows with one label each")
        if self.settings.costs and not self.is_multilabel:
            raise InputError("--costs is for rows with several labels")
        if self.settings.max_changes is not None and not (self.given and self.method == "revise"):
            raise InputError(
                "--max-changes needs a taxonomy that is within --max-children and --max-depth, and the default search"
            )
