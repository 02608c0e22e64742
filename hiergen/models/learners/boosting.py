"""Gradient-boosted decision trees, for tables. One model predicts the classes, and a child gets the sum of its own."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from hiergen.arrays import Array, Matrix
from hiergen.models.examples import Examples
from hiergen.models.learners import Learner, Trained, Trainer
from hiergen.models.sampling import folds
from hiergen.solvers.decision_trees import FOLDS, DecisionTrees, boost
from hiergen.solvers.softmax import log_softmax
from hiergen.storage.checks import require, require_numbers
from hiergen.storage.schema import stored

_FLOOR = 1e-5  # of a probability, so that no view can rule a class out alone


@stored("boosting")
@dataclass(frozen=True)
class Boosting(Learner):
    is_calibrated = True

    def bind(self, examples: Examples, threads: int) -> Trainer:
        return _Trainer(examples, threads)

    def __str__(self) -> str:
        return "boosted decision trees"


@stored("boosted-trees")
@dataclass(frozen=True)
class BoostedTrees(DecisionTrees):
    """The trees give each class a logit."""

    members: Matrix  # classes by machines

    @property
    def rho(self) -> Array:
        return np.zeros(self.members.shape[1], np.float32)

    def __call__(self, x: Matrix) -> Array:
        logits = self.sums(x, self.members.shape[0])
        return np.log(np.exp(log_softmax(logits)) @ self.members + _FLOOR).astype(np.float32, order="C")

    def check(self, width: int) -> None:
        super().check(width)
        require_numbers(self.members, None, None)
        require(self.members.shape[0])


class _Trainer(Trainer):
    def __init__(self, examples: Examples, threads: int) -> None:
        self._examples, self._classes = examples, examples.labels.max() + 1
        task = {"objective": "multiclass", "num_class": self._classes}
        parts = folds(examples.labels, FOLDS, examples.groups)
        self._booster, self._out_of_fold = boost(examples.x, examples.labels, examples.weights, parts, task, threads)

    def fit(self, rows: Array, targets: Array, children: Sequence[int], threads: int) -> list[Trained]:
        classes = (np.unique(self._examples.labels[rows[targets == child]]) for child in children)
        return [Trained(own, np.log(self._out_of_fold[np.ix_(rows, own)].sum(axis=1) + _FLOOR)) for own in classes]

    def pack(self, trained: Sequence[Array]) -> BoostedTrees:
        starts = np.cumsum([0, *map(len, trained)])
        members = sparse.csr_array(
            (np.ones(starts[-1]), np.concatenate(trained), starts), (len(trained), self._classes)
        )
        return BoostedTrees.of(self._booster, members=members.T.tocsr())
