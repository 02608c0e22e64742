"""Gradient-boosted decision trees: trained by LightGBM, and kept as arrays."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from hiergen.arrays import Array
from hiergen.parallel import parallel_map
from hiergen.solvers.kernels import FEW_ROWS
from hiergen.solvers.native import jit
from hiergen.storage.checks import require, require_indices, require_numbers

FOLDS = 4

_MOST_ROUNDS, _PATIENCE = 400, 10
_SETTINGS = {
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


@dataclass(frozen=True)
class DecisionTrees:
    """A node's left child follows it. The trees take turns by output."""

    roots: Array
    features: Array
    values: Array  # a threshold, or what a leaf adds to its output
    rights: Array  # 0 at a leaf

    @classmethod
    def of(cls, booster: Any, **more: Any) -> Self:
        """`more` are the fields of a subclass."""
        nodes: list[list[float]] = []
        roots = [_flatten(tree["tree_structure"], nodes) for tree in booster.dump_model()["tree_info"]]
        features, values, rights = np.array(nodes).T
        return cls(np.array(roots), features.astype(np.int32), values.copy(), rights.astype(np.int32), **more)

    def sums(self, x: Array, outputs: int) -> Array:
        if len(x) <= FEW_ROWS:
            return np.array([self._sums_of(row, outputs) for row in x]).reshape(len(x), outputs)
        ends = np.append(self.roots[1:], len(self.values))
        return _node_by_node(x.T.copy(), self.roots, ends, self.features, self.values, self.rights, outputs).T.copy()

    def _sums_of(self, row: Array, outputs: int) -> Array:
        """One row goes down all the trees at once."""
        nodes = self.roots
        while (rights := self.rights[nodes]).any():
            children = np.where(row[self.features[nodes]] <= self.values[nodes], nodes + 1, rights)
            nodes = np.where(rights, children, nodes)
        return np.bincount(np.arange(len(nodes)) % outputs, self.values[nodes], outputs)

    def check(self, width: int) -> None:
        require_numbers(self.values, count := len(self.values))
        require_indices(self.roots, len(self.roots), count)
        require_indices(self.features, count, width)
        require_indices(self.rights, count, count)
        require(((self.rights == 0) | (self.rights > np.arange(count))).all())


def boost(
    x: Array,
    targets: Array,
    weights: Array,
    folds: list[Array],
    task: dict[str, Any],
    threads: int,
    loss: Callable[[Array, Any], tuple[str, float, bool]] | None = None,
) -> tuple[Any, Array]:
    """A booster of all rows, and (rows, outputs) answers from boosters without each fold.

    `task` has LightGBM's `objective` and `num_class`. The first fold decides the number of rounds.
    """
    import lightgbm

    def train(left_out: Array, rounds: int, patience: int = 0) -> Any:
        rest = np.delete(np.arange(len(x)), left_out)
        data = lightgbm.Dataset(x[rest], targets[rest], weight=weights[rest])
        held = [data.create_valid(x[left_out], targets[left_out], weights[left_out])] if patience else None
        own = {"num_leaves": int(np.clip(len(x) // 250, 8, 31)), "early_stopping_round": patience}
        return lightgbm.train(_SETTINGS | task | own, data, rounds, held, feval=loss)

    folds = [fold for fold in folds if len(fold)]
    first = train(folds[0], _MOST_ROUNDS, _PATIENCE)
    rounds = first.best_iteration or _MOST_ROUNDS
    *others, whole = parallel_map(lambda fold: train(fold, rounds), [*folds[1:], folds[0][:0]], threads)
    answers = np.empty((len(x), task["num_class"]), np.float32)
    for fold, booster in zip(folds, (first, *others), strict=True):
        answers[fold] = booster.predict(x[fold], num_threads=1).reshape(len(fold), -1)
    return whole, answers


def _flatten(node: dict[str, Any], nodes: list[list[float]]) -> int:
    """Append a tree's nodes, and say where it begins."""
    start = len(nodes)
    nodes.append([node.get("split_feature", 0), node["threshold" if "left_child" in node else "leaf_value"], 0])
    if "left_child" in node:
        _flatten(node["left_child"], nodes)
        nodes[start][2] = _flatten(node["right_child"], nodes)
    return start


@jit()
def _node_by_node(
    columns: Array, roots: Array, ends: Array, features: Array, values: Array, rights: Array, outputs: int
) -> Array:
    """Every node looks at every row. That is more work than a walk, but has no branch to mispredict, and vectorises."""
    sums, reached = np.zeros((outputs, columns.shape[1])), np.empty(columns.shape[1], np.int32)
    for tree, root in enumerate(roots):
        line, reached[:] = sums[tree % outputs], root
        for node in range(root, ends[tree]):
            column, value, right = columns[features[node]], values[node], rights[node]
            if right:
                for row in range(len(reached)):
                    child = np.int32(node + 1) if column[row] <= value else right
                    reached[row] = child if reached[row] == node else reached[row]
            else:
                for row in range(len(reached)):
                    line[row] += value if reached[row] == node else 0.0
    return sums
