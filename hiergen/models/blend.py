"""The calibrated top-down classifier: one tree, or a blend of several that share their machines."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import Self

import numpy as np
from scipy import sparse

from hiergen.arrays import Array, Matrix, dense
from hiergen.models.decoding import CalibratedTree
from hiergen.models.machines import Machines, WeightMatrix
from hiergen.parallel import in_chunks
from hiergen.solvers.softmax import log_softmax
from hiergen.storage.checks import require, require_numbers
from hiergen.storage.schema import stored
from hiergen.tree.hierarchy import Hierarchy

_CELLS = 100_000_000


@stored("blend")
@dataclass(frozen=True)
class Blend:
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

    def check(self, width: int) -> None:
        self.machines.check(width)
        require_numbers(self.weights, len(self.trees))
        require_numbers(self.offsets, len(self.classes))
        require(0 < (1 if self.beam is None else self.beam) < 2**31)
        for own in self.trees:
            own.check(len(self.machines.rho))
            require(own.tree.classes == self.classes)
        first = self.trees[0]
        require((first.columns[first.tree.siblings] == np.arange(first.tree.root)).all())

    def weighted(self, class_weights: Array) -> Self:
        """With each class's probability scaled by its weight, which gives the least weighted error."""
        return replace(self, offsets=self.offsets + np.log(np.maximum(class_weights, 1e-30), dtype=np.float32))

    def predict(self, x: Matrix, threads: int = 1) -> Array:
        return in_chunks(self._best_classes, x, threads)

    def probabilities(self, x: Matrix, threads: int = 1) -> Array:
        return in_chunks(lambda rows: np.exp(log_softmax(self._logits(rows).astype(float))), x, threads)

    def _best_classes(self, x: Matrix) -> Array:
        if self._linear_tree and sparse.issparse(x):
            return self.trees[0].best_classes(x, *self._linear_tree)
        return self._logits(x).argmax(axis=1)

    @cached_property
    def _linear_tree(self) -> tuple[Array, Array] | None:
        """The dense weights and rho, if this is one linear tree whose weights are few enough to spread out."""
        is_one_tree = len(self.trees) == 1 and not (self.beam or self.offsets.any())
        if is_one_tree and isinstance(self.machines, WeightMatrix) and prod(self.machines.weights.shape) <= _CELLS:
            return dense(self.machines.weights), self.machines.rho
        return None

    def _logits(self, x: Matrix) -> Array:
        scores = self.machines(x)
        logits = self.offsets
        for tree, weight in zip(self.trees, self.weights, strict=True):
            logits = logits + weight * tree.descend(tree.logits(scores), self.beam)[:, : len(self.offsets)]
        return logits
