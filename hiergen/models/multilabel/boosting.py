"""Boosted trees for tables: one model with an output for each node, which learns from the rows that have its parent."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from hiergen.arrays import Array, Matrix
from hiergen.models.examples import Examples
from hiergen.models.multilabel.calibration import TYPICAL_SLOPE
from hiergen.models.multilabel.forest import Forest
from hiergen.models.multilabel.held_out import CrossValidation
from hiergen.models.sampling import folds
from hiergen.solvers.decision_trees import FOLDS, DecisionTrees, boost
from hiergen.storage.checks import require_numbers
from hiergen.storage.schema import stored


@stored("boosted-margins")
@dataclass(frozen=True)
class BoostedMargins(DecisionTrees):
    """Log odds, on the scale of an SVM's margins."""

    rho: Array

    def __call__(self, x: Matrix) -> Array:
        return (self.sums(x, len(self.rho)) - self.rho) / TYPICAL_SLOPE

    def check(self, width: int) -> None:
        super().check(width)
        require_numbers(self.rho, None)


def train_boosted(
    forest: Forest, examples: Examples, threads: int, sample: Array
) -> tuple[BoostedMargins, CrossValidation]:
    labels, numbers = examples.labels, np.arange(len(examples))
    weights = (forest.of_parent(labels) * examples.weights[:, None]).astype(np.float32)
    rho = np.log((0.5 + (weights * ~labels).sum(axis=0, dtype=float)) / (0.5 + (weights * labels).sum(axis=0)))

    def own(sums: Array, data: Any) -> tuple[Array, Array, Array]:
        """LightGBM takes one target a row, so it is given the row's number."""
        rows = data.get_label().astype(int)
        return sums.reshape(len(rows), -1) - rho, labels[rows], weights[rows]

    def derivatives(sums: Array, data: Any) -> tuple[Array, Array]:
        log_odds, is_on, weight = own(sums, data)
        p = scipy.special.expit(log_odds)
        return (weight * (p - is_on)).reshape(sums.shape), (weight * p * (1 - p)).reshape(sums.shape)

    def log_loss(sums: Array, data: Any) -> tuple[str, float, bool]:
        log_odds, is_on, weight = own(sums, data)
        return "log loss", float((weight * (np.logaddexp(0, log_odds) - is_on * log_odds)).sum()), False

    task = {"objective": derivatives, "num_class": len(forest), "metric": "None"}
    parts = folds(np.zeros_like(numbers), FOLDS, examples.groups)
    booster, sums = boost(examples.x, numbers, examples.weights, parts, task, threads, log_loss)
    held_out = CrossValidation.of(forest, examples, (sums - rho) / TYPICAL_SLOPE, sample)
    return BoostedMargins.of(booster, rho=rho), held_out
