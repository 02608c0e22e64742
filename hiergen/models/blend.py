"""The single-label classifier: a blend of trees, whose nodes each blend the members' views of a row."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np
from scipy import sparse

from hiergen.arrays import Array, Features, blocks, of_view, row_count, take_rows
from hiergen.models import cascade
from hiergen.models.assurance import Assurance
from hiergen.models.decoding import CalibratedTree
from hiergen.models.learners import Recipe
from hiergen.models.machines import Machines, dense_weights
from hiergen.models.reduction import reduced
from hiergen.parallel import in_chunks
from hiergen.solvers.softmax import log_softmax
from hiergen.storage.checks import require, require_numbers
from hiergen.storage.schema import stored
from hiergen.tree.hierarchy import Hierarchy

_ROWS_TOGETHER = 8192  # an encoder works best on many


@stored("member")
@dataclass(frozen=True)
class Member:
    """One view and one node learner, over all the trees. A node that trees share has its machines once."""

    machines: Machines
    trees: Sequence[CalibratedTree]
    shares: Sequence[Array] = ()  # for each tree and node, the weight of this member's logit, if there are others
    view: str = ""

    def check(self, width: int, trees: list[Hierarchy]) -> None:
        self.machines.check(width)
        require([own.tree for own in self.trees] == trees and len(self.shares) in (0, len(trees)))
        for own in self.trees:
            own.check(len(self.machines.rho))
        for tree, shares in zip(trees, self.shares, strict=False):
            require_numbers(shares, tree.root)
        require((self.trees[0].columns[trees[0].siblings] == np.arange(trees[0].root)).all())

    def logits(self, x: Features) -> Iterator[Array]:
        """Each tree's (rows, nodes) table."""
        scores = self.machines(of_view(x, self.view))
        for place, own in enumerate(self.trees):
            yield own.logits(scores) * self.shares[place].astype(np.float32) if self.shares else own.logits(scores)


@stored("blend")
@dataclass(frozen=True)
class Blend:
    """A class's logit is the weighted sum of its log-probability in each tree, plus its offset."""

    members: Sequence[Member]  # the cheapest first
    weights: Array  # of the trees
    offsets: Array
    beam: int | None = None  # for a single tree: see CalibratedTree.descend
    sure: float | None = None  # if the first member alone gives a class this probability, the others are not asked
    recipe: Recipe | None = None
    assurance: Assurance | None = None

    @property
    def trees(self) -> Sequence[CalibratedTree]:
        return self.members[0].trees

    @property
    def classes(self) -> tuple[str, ...]:
        return self.trees[0].tree.classes

    @property
    def tree(self) -> Hierarchy:
        """The tree that weighs most."""
        return self.trees[int(self.weights.argmax())].tree

    def check(self, width: int | Mapping[str, int]) -> None:
        require_numbers(self.weights, len(self.trees))
        require_numbers(self.offsets, len(self.classes))
        require(0 < (1 if self.beam is None else self.beam) < 2**31)
        require(all(own.tree.classes == self.classes for own in self.trees))
        for member in self.members:
            member.check(of_view(width, member.view), [own.tree for own in self.trees])

    def weighted(self, class_weights: Array) -> Self:
        """With each class's probability scaled by its weight, which gives the least weighted error."""
        offsets = self.offsets + np.log(np.maximum(class_weights, 1e-30), dtype=np.float32)
        return replace(self, offsets=offsets, assurance=None)

    def reduced(self, threads: int) -> Self:
        """For keeping: smaller, and with a bound on its time for a row, however many rows it learnt from."""
        return replace(self, members=[replace(own, machines=reduced(own.machines, threads)) for own in self.members])

    def predict(self, x: Features, threads: int = 1) -> Array:
        if sparse.issparse(x) and (linear := self._linear_tree):
            return in_chunks(lambda rows: self.trees[0].best_classes(rows, *linear), x, threads)
        return self.predict_once(x, threads)

    def predict_once(self, x: Features, threads: int = 1) -> Array:
        """Without the shortcut for one linear tree, which takes up to a second to set up."""
        return self._answers(lambda logits: logits.argmax(axis=1)[:, None], x, threads)[:, 0].astype(int)

    def probabilities(self, x: Features, threads: int = 1) -> Array:
        return self._answers(_softmax, x, threads)

    def familiarity(self, x: Features, threads: int = 1) -> Array:
        """The first member's best score at the root. A softmax hides that no child claims a row, and this shows it."""
        first, own = self.members[0], self.trees[0]
        columns = own.columns[own.tree.children[-1]]
        return in_chunks(lambda rows: first.machines(rows)[:, columns].max(axis=1), of_view(x, first.view), threads)

    def log_probabilities(self, x: Features) -> Iterator[Array]:
        """Each tree's (rows, classes) table."""
        for own, logits in zip(
            self.trees, zip(*(member.logits(x) for member in self.members), strict=True), strict=True
        ):
            yield own.descend(sum(logits[1:], logits[0]), self.beam)[:, : len(self.offsets)]

    def sure_from(self, x: Features, threads: int) -> float:
        """The lowest `sure` that costs next to no accuracy on these new rows, by the blend's own probabilities."""
        scored, x = self._with_first_scored(x, threads)
        first, whole = scored._first_alone.probabilities(x, threads), scored.probabilities(x, threads)
        loss = np.mean(whole.max(axis=1) - whole[np.arange(len(first)), first.argmax(axis=1)])
        return cascade.sure_from(first.max(axis=1), loss)

    def _answers(self, finish: Callable[[Array], Array], x: Features, threads: int) -> Array:
        if self.sure is None:
            return in_chunks(lambda rows: finish(self._logits(rows)), x, threads)
        parts = blocks(row_count(x), _ROWS_TOGETHER)
        return np.concatenate([self._cheap_first(finish, take_rows(x, part), self.sure, threads) for part in parts])

    def _cheap_first(self, finish: Callable[[Array], Array], x: Features, sure: float, threads: int) -> Array:
        scored, x = self._with_first_scored(x, threads)

        def with_confidence(rows: Array) -> Array:
            logits = scored._first_alone._logits(rows)
            return np.column_stack([finish(logits), _softmax(logits).max(axis=1)])

        scores, by_all_views = x[self.members[0].view], partial(scored._answers, finish, threads=threads)
        return cascade.completed(in_chunks(with_confidence, scores, threads), sure, x, by_all_views)

    def _with_first_scored(self, x: Features, threads: int) -> tuple[Self, Features]:
        """The first member's scores serve it alone and with the others, so they stand in for its view."""
        first, *others = self.members
        scores = in_chunks(first.machines, of_view(x, first.view), threads)
        scored = replace(self, members=[replace(first, machines=np.asarray), *others], sure=None)  # type: ignore[arg-type]
        return scored, {first.view: scores} | {own.view: of_view(x, own.view) for own in others}

    def _logits(self, x: Features) -> Array:
        logits = self.offsets
        for weight, table in zip(self.weights, self.log_probabilities(x), strict=True):
            logits = logits + weight * table
        return logits

    @cached_property
    def _first_alone(self) -> Self:
        return replace(self, members=[replace(self.members[0], shares=())], sure=None)

    @cached_property
    def _linear_tree(self) -> tuple[Array, Array] | None:
        """The dense weights and rho, if this is one linear tree whose weights are few enough to spread out."""
        machines = self.members[0].machines
        is_one_tree = len(self.trees) == len(self.members) == 1 and not (self.beam or self.offsets.any())
        return (weights, machines.rho) if is_one_tree and (weights := dense_weights(machines)) is not None else None


def _softmax(logits: Array) -> Array:
    return np.exp(log_softmax(logits.astype(float)))
