"""Gradient-boosted decision trees, for tables. One model predicts the classes, and a child gets the sum of its own."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from hiergen.arrays import Array, Matrix
from hiergen.models.examples import Examples
from hiergen.models.learners import Learner, Trained, Trainer
from hiergen.models.sampling import folds
from hiergen.parallel import parallel_map
from hiergen.solvers.native import jit
from hiergen.solvers.softmax import log_softmax
from hiergen.storage.checks import require, require_indices, require_numbers
from hiergen.storage.schema import stored

_FOLDS, _MOST_ROUNDS, _PATIENCE = 4, 400, 10
_FLOOR = 1e-5  # of a probability, so that no view can rule a class out alone
_SETTINGS = {
    "objective": "multiclass",
    "learning_rate": 0.08,
    "min_data_in_leaf": 10,
    "min_sum_hessian_in_leaf": 0.05,
    "lambda_l2": 2,
    "max_delta_step": 2,  # rare classes would otherwise take steps that never settle
    "feature_fraction": 0.5,
    "use_missing": False,
    "num_threads": 1,
    "force_col_wise": True,
    "verbosity": -1,
}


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
class BoostedTrees:
    """LightGBM's trees as arrays, in which a node's left child follows it. The trees take turns by class."""

    roots: Array
    features: Array
    values: Array  # a threshold, or what a leaf adds to its class
    rights: Array  # 0 at a leaf
    members: Matrix  # classes by machines

    @property
    def rho(self) -> Array:
        return np.zeros(self.members.shape[1], np.float32)

    def __call__(self, x: Matrix) -> Array:
        logits = _sums(x, self.roots, self.features, self.values, self.rights, self.members.shape[0])
        return np.log(np.exp(log_softmax(logits)) @ self.members + _FLOOR).astype(np.float32, order="C")

    def check(self, width: int) -> None:
        require_numbers(self.values, count := len(self.values))
        require_numbers(self.members, None, None)
        require_indices(self.roots, len(self.roots), count)
        require_indices(self.features, count, width)
        require_indices(self.rights, count, count)
        require(self.members.shape[0] and ((self.rights == 0) | (self.rights > np.arange(count))).all())


class _Trainer(Trainer):
    """The first fold decides the number of rounds."""

    def __init__(self, examples: Examples, threads: int) -> None:
        self._examples, self._classes = examples, examples.labels.max() + 1
        parts = [fold for fold in folds(examples.labels, _FOLDS, examples.groups) if len(fold)]
        first = self._train(parts[0], _MOST_ROUNDS, stops_early=True)
        rounds = first.best_iteration or _MOST_ROUNDS
        *others, self._booster = parallel_map(
            lambda fold: self._train(fold, rounds), [*parts[1:], parts[0][:0]], threads
        )
        self._out_of_fold = np.empty((len(examples), self._classes), np.float32)
        for fold, booster in zip(parts, (first, *others), strict=True):
            self._out_of_fold[fold] = booster.predict(examples.x[fold], num_threads=1)

    def fit(self, rows: Array, targets: Array, children: Sequence[int], threads: int) -> list[Trained]:
        classes = (np.unique(self._examples.labels[rows[targets == child]]) for child in children)
        return [Trained(own, np.log(self._out_of_fold[np.ix_(rows, own)].sum(axis=1) + _FLOOR)) for own in classes]

    def pack(self, trained: Sequence[Array]) -> BoostedTrees:
        nodes: list[list[float]] = []
        roots = [_flatten(tree["tree_structure"], nodes) for tree in self._booster.dump_model()["tree_info"]]
        features, values, rights = np.array(nodes).T
        starts = np.cumsum([0, *map(len, trained)])
        members = sparse.csr_array(
            (np.ones(starts[-1]), np.concatenate(trained), starts), (len(trained), self._classes)
        )
        return BoostedTrees(
            np.array(roots), features.astype(np.int32), values.copy(), rights.astype(np.int32), members.T.tocsr()
        )

    def _train(self, left_out: Array, rounds: int, stops_early: bool = False) -> Any:
        import lightgbm

        rest, held = (
            self._examples.take(np.delete(np.arange(len(self._examples)), left_out)),
            self._examples.take(left_out),
        )
        leaves = int(np.clip(len(self._examples) // 250, 8, 31))
        settings = _SETTINGS | {
            "num_class": self._classes,
            "num_leaves": leaves,
            "early_stopping_round": _PATIENCE * stops_early,
        }
        data = lightgbm.Dataset(rest.x, rest.labels, weight=rest.weights)
        return lightgbm.train(
            settings, data, rounds, [data.create_valid(held.x, held.labels, held.weights)] if stops_early else None
        )


def _flatten(node: dict[str, Any], nodes: list[list[float]]) -> int:
    """Append a tree's nodes, and say where it begins."""
    start = len(nodes)
    nodes.append([node.get("split_feature", 0), node["threshold" if "left_child" in node else "leaf_value"], 0])
    if "left_child" in node:
        _flatten(node["left_child"], nodes)
        nodes[start][2] = _flatten(node["right_child"], nodes)
    return start


@jit()
def _sums(x: Array, roots: Array, features: Array, values: Array, rights: Array, classes: int) -> Array:
    sums = np.zeros((len(x), classes))
    for tree, root in enumerate(roots):
        for row in range(len(x)):
            node = root
            while rights[node]:
                node = node + 1 if x[row, features[node]] <= values[node] else rights[node]
            sums[row, tree % classes] += values[node]
    return sums
