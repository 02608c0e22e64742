"""The single-label classifier: a blend of members, each with its trees, its view of the rows and its machines."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import Self

import numpy as np
from scipy import sparse

from hiergen.arrays import Array, Features, dense, of_view
from hiergen.models.decoding import CalibratedTree
from hiergen.models.machines import Machines, WeightMatrix
from hiergen.parallel import in_chunks
from hiergen.solvers.softmax import log_softmax
from hiergen.storage.checks import require, require_numbers
from hiergen.storage.schema import stored
from hiergen.tree.hierarchy import Hierarchy

_CELLS = 100_000_000


@stored("member")
@dataclass(frozen=True)
class Member:
    """Trees with the same view and node learner. They share the machines of the nodes that they have in common."""

    machines: Machines
    trees: Sequence[CalibratedTree]
    weights: Array  # of the trees
    view: str = ""

    def check(self, width: int, classes: tuple[str, ...]) -> None:
        self.machines.check(width)
        require_numbers(self.weights, len(self.trees))
        for own in self.trees:
            own.check(len(self.machines.rho))
            require(own.tree.classes == classes)
        first = self.trees[0]
        require((first.columns[first.tree.siblings] == np.arange(first.tree.root)).all())

    def log_probabilities(self, x: Features, beam: int | None) -> Iterator[Array]:
        """Each tree's (rows, classes) table."""
        scores = self.machines(of_view(x, self.view))
        return (own.descend(own.logits(scores), beam)[:, : len(own.tree.classes)] for own in self.trees)


@stored("blend")
@dataclass(frozen=True)
class Blend:
    """A class's logit is the weighted sum of its log-probability in each tree, plus its offset."""

    members: Sequence[Member]
    offsets: Array
    beam: int | None = None  # for a single tree: see CalibratedTree.descend

    @property
    def classes(self) -> tuple[str, ...]:
        return self.members[0].trees[0].tree.classes

    @property
    def tree(self) -> Hierarchy:
        """The tree that weighs most."""
        heaviest = max(self.members, key=lambda member: member.weights.max())
        return heaviest.trees[int(heaviest.weights.argmax())].tree

    def check(self, width: int | Mapping[str, int]) -> None:
        require_numbers(self.offsets, len(self.classes))
        require(0 < (1 if self.beam is None else self.beam) < 2**31)
        for member in self.members:
            member.check(of_view(width, member.view), self.classes)

    def weighted(self, class_weights: Array) -> Self:
        """With each class's probability scaled by its weight, which gives the least weighted error."""
        return replace(self, offsets=self.offsets + np.log(np.maximum(class_weights, 1e-30), dtype=np.float32))

    def predict(self, x: Features, threads: int = 1) -> Array:
        return in_chunks(self._best_classes, x, threads)

    def probabilities(self, x: Features, threads: int = 1) -> Array:
        return in_chunks(lambda rows: np.exp(log_softmax(self._logits(rows).astype(float))), x, threads)

    def _best_classes(self, x: Features) -> Array:
        if sparse.issparse(x) and self._linear_tree:
            return self.members[0].trees[0].best_classes(x, *self._linear_tree)
        return self._logits(x).argmax(axis=1)

    @cached_property
    def _linear_tree(self) -> tuple[Array, Array] | None:
        """The dense weights and rho, if this is one linear tree whose weights are few enough to spread out."""
        machines, trees = self.members[0].machines, sum(len(member.trees) for member in self.members)
        is_one_tree = trees == 1 and not (self.beam or self.offsets.any())
        if is_one_tree and isinstance(machines, WeightMatrix) and prod(machines.weights.shape) <= _CELLS:
            return dense(machines.weights), machines.rho
        return None

    def _logits(self, x: Features) -> Array:
        logits = self.offsets
        for member in self.members:
            for weight, table in zip(member.weights, member.log_probabilities(x, self.beam), strict=True):
                logits = logits + weight * table
        return logits
