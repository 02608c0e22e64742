"""What H-SVM, B-SVM and H-RLS all become once they are trained."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import expit

from hiergen.archive import stored
from hiergen.arrays import Array, Matrix
from hiergen.checks import require_numbers
from hiergen.learn.kernels import squared_norms
from hiergen.learn.multilabel.calibration import NodeCalibration
from hiergen.learn.multilabel.decoders import above_threshold, bottom_up, top_down
from hiergen.learn.multilabel.forest import Forest, blocks
from hiergen.learn.multilabel.machines import BLOCK, NodeMachines
from hiergen.parallel import each
from hiergen.tree.taxonomy import Taxonomy


@stored
@dataclass(frozen=True)
class MultilabelClassifier:
    """Its arrays are (rows, nodes), with the nodes in the order of `taxonomy.names`."""

    taxonomy: Taxonomy
    machines: NodeMachines
    calibration: NodeCalibration
    costs: Array | None  # decode bottom-up for these; with neither them nor a threshold, top-down
    description: str
    lists_ancestors: bool = True  # or `predict` names only the end of each path
    unit_rows: bool = False  # scale every row to length 1 first
    threshold: float | None = None  # predict the nodes that are at least this probable
    always_labels: bool = False  # and at least one root

    @cached_property
    def forest(self) -> Forest:
        return Forest(self.taxonomy)

    def check(self, width: int) -> None:
        machines, nodes = self.machines, len(self.forest)
        if machines.kernel:
            require_numbers(machines.basis, None, width)
        require_numbers(machines.weights, machines.basis.shape[0] if machines.kernel else width, nodes)
        require_numbers(machines.intercepts, nodes)
        require_numbers(self.calibration.coefficients, nodes, 3, finite=False)
        if self.costs is not None:
            require_numbers(self.costs, nodes)

    def predict(self, x: Matrix, threads: int = 1) -> list[tuple[str, ...]]:
        on = self.multilabels(x, threads)
        return self.forest.names(on if self.lists_ancestors else self.forest.path_ends(on))

    def multilabels(self, x: Matrix, threads: int = 1) -> Array:
        return self._apply(self._decode, x, threads)

    def margins(self, x: Matrix, threads: int = 1) -> Array:
        return self.machines.margins(unit_rows(x) if self.unit_rows else x, threads)

    def conditionals(self, x: Matrix, threads: int = 1) -> Array:
        """P(node on | parent on)."""
        return self._apply(expit, x, threads)

    def probabilities(self, x: Matrix, threads: int = 1) -> Array:
        """P(node on), which is never above that of its parent."""
        return self.forest.path_products(self.conditionals(x, threads))

    def _decode(self, log_odds: Array) -> Array:
        if self.threshold is not None:
            return above_threshold(self.forest, expit(log_odds), self.threshold, self.always_labels)
        if self.costs is None:
            return top_down(self.forest, log_odds)
        return bottom_up(self.forest, expit(log_odds), self.costs)

    def _apply(self, finish: Callable[[Array], Array], x: Matrix, threads: int) -> Array:
        def work(rows: slice) -> Array:
            return finish(self.calibration.log_odds(self.forest, self.margins(x[rows])))

        return np.concatenate(each(work, blocks(x.shape[0] or 1, 2 * BLOCK), threads))


def unit_rows(x: Matrix) -> Matrix:
    lengths = np.sqrt(squared_norms(x))
    return sparse.diags_array(1 / np.where(lengths > 0, lengths, 1)) @ x
