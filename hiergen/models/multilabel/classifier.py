"""What H-SVM, B-SVM and H-RLS all become once they are trained."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import scipy
from scipy import sparse

from hiergen.arrays import Array, Features, squared_norms
from hiergen.models import cascade
from hiergen.models.assurance import Assurance
from hiergen.models.learners import Recipe
from hiergen.models.machines import Machines
from hiergen.models.multilabel.calibration import NodeCalibration
from hiergen.models.multilabel.decoders import above_threshold, bottom_up, top_down
from hiergen.models.multilabel.forest import Forest
from hiergen.models.multilabel.members import BlendedMargins
from hiergen.models.multilabel.routing import Routing
from hiergen.parallel import in_chunks
from hiergen.storage.checks import require, require_numbers
from hiergen.storage.schema import stored
from hiergen.tree.hierarchy import Hierarchy
from hiergen.tree.taxonomy import Taxonomy

_CHUNK = 1024  # rows; decoding loops over the nodes, so it wants many


@stored("multilabel")
@dataclass(frozen=True)
class MultilabelClassifier:
    """Its arrays are (rows, nodes), with the nodes in the order of `taxonomy.names`."""

    taxonomy: Taxonomy
    machines: Machines | BlendedMargins
    calibration: NodeCalibration
    costs: Array | None  # decode bottom-up for these; with neither them nor a threshold, top-down
    description: str
    lists_ancestors: bool = True  # or `predict` names only the end of each path
    unit_rows: bool = False  # scale every row of the first view to length 1
    threshold: float | None = None  # predict the nodes that are at least this probable
    always_labels: bool = False  # and at least one root
    options: dict[str, Any] | None = None  # with the recipe, what trains it again
    recipe: Recipe | None = None
    assurance: Assurance | None = None
    tree: Hierarchy | None = None  # if the machines and the calibration are this tree's, and not the taxonomy's
    first_calibration: NodeCalibration | None = None  # of the first view's margins alone
    sure: float | None = None  # with this confidence from those, the other views are not asked

    @cached_property
    def forest(self) -> Forest:
        return Forest(self.taxonomy)

    @cached_property
    def routing(self) -> Routing | None:
        return Routing(self.tree, self.forest) if self.tree else None

    @property
    def classes(self) -> tuple[str, ...]:
        return self.taxonomy.names

    def check(self, width: Any) -> None:
        self.machines.check(width)
        require_numbers(self.machines.rho, nodes := self.tree.root if self.tree else len(self.forest))
        for calibration in filter(None, [self.calibration, self.first_calibration]):
            require_numbers(calibration.coefficients, nodes, 3, finite=False)
        if self.costs is not None:
            require_numbers(self.costs, len(self.forest))
        require(not self.tree or self.taxonomy.index.keys() >= set(self.tree.classes))
        require(self.sure is None or (self.first_calibration and isinstance(self.machines, BlendedMargins)))

    def predict(self, x: Features, threads: int = 1, least: float | None = None) -> list[tuple[str, ...]]:
        """With `least`, every label that is at least that probable."""
        return self.names(self.probabilities(x, threads) >= least if least else self.multilabels(x, threads))

    def names(self, on: Array) -> list[tuple[str, ...]]:
        return self.forest.names(on if self.lists_ancestors else self.forest.path_ends(on))

    def multilabels(self, x: Features, threads: int = 1) -> Array:
        return self._apply(self.decode, x, threads).astype(bool, copy=False)

    def margins(self, x: Features, threads: int = 1) -> Array:
        return in_chunks(self.machines, unit_rows(x) if self.unit_rows else x, threads)

    def conditionals(self, x: Features, threads: int = 1) -> Array:
        """P(node on | parent on)."""
        return self._apply(scipy.special.expit, x, threads)

    def probabilities(self, x: Features, threads: int = 1) -> Array:
        """P(node on), which is never above that of a parent."""
        return self.forest.through_other_parents(self.forest.path_products(self.conditionals(x, threads)))

    def confidences(self, x: Features, threads: int = 1) -> Array:
        """The probability that each row's whole multilabel is right."""
        return self._apply(lambda log_odds: self.confidences_of(log_odds)[:, None], x, threads)[:, 0]

    def log_odds(self, margins: Array) -> Array:
        """Of each node being on if its parent is."""
        if self.routing:
            return self.routing.log_odds(self.calibration.log_odds(self.routing.forest, margins))
        return self.calibration.log_odds(self.forest, margins)

    def confidences_of(self, log_odds: Array, on: Array | None = None) -> Array:
        """In these multilabels, by default its own."""
        on = self.decode(log_odds) if on is None else on
        chances = np.where(on, scipy.special.expit(log_odds), scipy.special.expit(-log_odds))
        return np.where(self.forest.of_parent(on), chances, 1).prod(axis=1)

    def decode(self, log_odds: Array) -> Array:
        if self.threshold is not None:
            return above_threshold(self.forest, scipy.special.expit(log_odds), self.threshold, self.always_labels)
        if self.costs is None:
            return top_down(self.forest, log_odds)
        return bottom_up(self.forest, scipy.special.expit(log_odds), self.costs)

    @cached_property
    def first_alone(self) -> Self:
        assert isinstance(self.machines, BlendedMargins) and self.first_calibration
        first = next(iter(self.machines.members.values()))
        return replace(self, machines=first, calibration=self.first_calibration, sure=None)

    def _apply(self, finish: Callable[[Array], Array], x: Features, threads: int) -> Array:
        if self.sure is None:
            return in_chunks(lambda rows: finish(self.log_odds(self.margins(rows))), x, threads, _CHUNK)
        first = self.first_alone._apply(
            lambda log_odds: np.column_stack([finish(log_odds), self.confidences_of(log_odds)]),
            next(iter(x.values())),
            threads,
        )
        return cascade.completed(first, self.sure, x, partial(replace(self, sure=None)._apply, finish, threads=threads))


def unit_rows(x: Features) -> Features:
    """Of the first view."""
    if isinstance(x, Mapping):
        return {view: own if place else unit_rows(own) for place, (view, own) in enumerate(x.items())}
    lengths = np.sqrt(squared_norms(x))
    return sparse.diags_array(1 / np.where(lengths > 0, lengths, 1)) @ x
