"""What H-SVM, B-SVM and H-RLS all become once they are trained."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit

from hiergen.arrays import Array, Matrix
from hiergen.models.assurance import Assurance
from hiergen.models.machines import Machines
from hiergen.models.multilabel.calibration import NodeCalibration
from hiergen.models.multilabel.decoders import above_threshold, bottom_up, top_down
from hiergen.models.multilabel.forest import Forest
from hiergen.parallel import in_chunks
from hiergen.solvers.kernels import squared_norms
from hiergen.storage.checks import require_numbers
from hiergen.storage.schema import stored
from hiergen.tree.taxonomy import Taxonomy

_CHUNK = 1024  # rows; decoding loops over the nodes, so it wants many


@stored("multilabel")
@dataclass(frozen=True)
class MultilabelClassifier:
    """Its arrays are (rows, nodes), with the nodes in the order of `taxonomy.names`."""

    taxonomy: Taxonomy
    machines: Machines
    calibration: NodeCalibration
    costs: Array | None  # decode bottom-up for these; with neither them nor a threshold, top-down
    description: str
    lists_ancestors: bool = True  # or `predict` names only the end of each path
    unit_rows: bool = False  # scale every row to length 1 first
    threshold: float | None = None  # predict the nodes that are at least this probable
    always_labels: bool = False  # and at least one root
    recipe: dict[str, Any] | None = None  # the options that train it again, with nothing left to choose
    assurance: Assurance | None = None

    @cached_property
    def forest(self) -> Forest:
        return Forest(self.taxonomy)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.taxonomy.names

    def check(self, width: int) -> None:
        self.machines.check(width)
        require_numbers(self.machines.rho, nodes := len(self.forest))
        require_numbers(self.calibration.coefficients, nodes, 3, finite=False)
        if self.costs is not None:
            require_numbers(self.costs, nodes)

    def predict(self, x: Matrix, threads: int = 1, least: float | None = None) -> list[tuple[str, ...]]:
        """With `least`, every label that is at least that probable."""
        on = self.probabilities(x, threads) >= least if least else self.multilabels(x, threads)
        return self.forest.names(on if self.lists_ancestors else self.forest.path_ends(on))

    def multilabels(self, x: Matrix, threads: int = 1) -> Array:
        return self._apply(self.decode, x, threads)

    def margins(self, x: Matrix, threads: int = 1) -> Array:
        return in_chunks(self.machines, unit_rows(x) if self.unit_rows else x, threads)

    def conditionals(self, x: Matrix, threads: int = 1) -> Array:
        """P(node on | parent on)."""
        return self._apply(expit, x, threads)

    def probabilities(self, x: Matrix, threads: int = 1) -> Array:
        """P(node on), which is never above that of a parent."""
        return self.forest.through_other_parents(self.forest.path_products(self.conditionals(x, threads)))

    def confidences(self, x: Matrix, threads: int = 1) -> Array:
        """The probability that each row's whole multilabel is right."""
        return self._apply(self.confidences_of, x, threads)

    def confidences_of(self, log_odds: Array) -> Array:
        on = self.decode(log_odds)
        chances = np.where(on, expit(log_odds), expit(-log_odds))
        return np.where(self.forest.of_parent(on), chances, 1).prod(axis=1)

    def decode(self, log_odds: Array) -> Array:
        if self.threshold is not None:
            return above_threshold(self.forest, expit(log_odds), self.threshold, self.always_labels)
        if self.costs is None:
            return top_down(self.forest, log_odds)
        return bottom_up(self.forest, expit(log_odds), self.costs)

    def _apply(self, finish: Callable[[Array], Array], x: Matrix, threads: int) -> Array:
        return in_chunks(
            lambda rows: finish(self.calibration.log_odds(self.forest, self.margins(rows))), x, threads, _CHUNK
        )


def unit_rows(x: Matrix) -> Matrix:
    lengths = np.sqrt(squared_norms(x))
    return sparse.diags_array(1 / np.where(lengths > 0, lengths, 1)) @ x
