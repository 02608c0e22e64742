"""The calibrated top-down classifier: one tree, or a blend of several that share their machines."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hiergen.archive import stored
from hiergen.arrays import Array, Matrix
from hiergen.learn.decoding import CalibratedTree
from hiergen.learn.machines import Machines
from hiergen.learn.softmax import log_softmax
from hiergen.parallel import in_chunks
from hiergen.tree.hierarchy import Hierarchy


@stored
@dataclass(frozen=True)
class Forest:
    """A class's logit is the weighted sum of its log-probability in each tree, plus its offset."""

    machines: Machines
    trees: Sequence[CalibratedTree]
    weights: Array
    offsets: Array
    beam: int | None = None  # for a single tree: see CalibratedTree.descend

    @property
    def classes(self) -> tuple[str, ...]:
        return self.trees[0].tree.classes

    @property
    def tree(self) -> Hierarchy:
        """The tree that weighs most."""
        return self.trees[int(self.weights.argmax())].tree

    def predict(self, x: Matrix, threads: int = 1) -> Array:
        return in_chunks(lambda rows: self._logits(rows).argmax(axis=1), x, threads)

    def probabilities(self, x: Matrix, threads: int = 1) -> Array:
        return in_chunks(lambda rows: np.exp(log_softmax(self._logits(rows).astype(float))), x, threads)

    def _logits(self, x: Matrix) -> Array:
        scores = self.machines(x)
        logits = self.offsets
        for tree, weight in zip(self.trees, self.weights, strict=True):
            logits = logits + weight * tree.descend(tree.logits(scores), self.beam)[:, : len(self.offsets)]
        return logits
