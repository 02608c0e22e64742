"""Any scikit-learn classifier as the node learner. It is code, so its models can be pickled but not stored."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hiergen.arrays import Array, Matrix
from hiergen.models.examples import Examples
from hiergen.models.learners import FoldedTrainer, Learner, Trainer


@dataclass(frozen=True)
class ScikitLearn(Learner):
    estimator: Any

    def bind(self, examples: Examples, threads: int) -> Trainer:
        return _Trainer(examples, self.estimator)

    def __str__(self) -> str:
        return f"one-against-rest {type(self.estimator).__name__}"


@dataclass(frozen=True)
class Estimators:
    estimators: Sequence[Any]

    def __call__(self, x: Matrix) -> Array:
        return np.column_stack([_scores(estimator, x) for estimator in self.estimators]).astype(np.float32)


class _Trainer(FoldedTrainer):
    def __init__(self, examples: Examples, estimator: Any) -> None:
        super().__init__(examples)
        self._estimator, self._weights = estimator, examples.weights

    def _train(self, positive: Array, negative: Array) -> Any:
        from sklearn.base import clone

        rows, targets = np.concatenate([negative, positive]), np.repeat([0, 1], [len(negative), len(positive)])
        weights = {"sample_weight": self._weights[rows]} if (self._weights[rows] != 1).any() else {}
        return clone(self._estimator).fit(self._x[rows], targets, **weights)

    def _score(self, machine: Any, x: Matrix) -> Array:
        return _scores(machine, x)

    def pack(self, trained: Sequence[Any]) -> Any:
        return Estimators(trained)


def _scores(estimator: Any, x: Matrix) -> Array:
    if hasattr(estimator, "decision_function"):
        return (1 + estimator.decision_function(x)) / 2
    return estimator.predict_proba(x)[:, 1] if hasattr(estimator, "predict_proba") else estimator.predict(x)
