"""Walking a tree from the root: from its machines' scores to the probability of each node."""

from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from hiergen.arrays import Array, Matrix
from hiergen.models import calibration
from hiergen.solvers.native import jit
from hiergen.solvers.softmax import log_softmax
from hiergen.storage.checks import require, require_indices, require_numbers
from hiergen.storage.schema import stored
from hiergen.tree.hierarchy import Hierarchy

_covariates: Any = jit(error_model="numpy")(calibration.covariates)


class _Nodes(NamedTuple):
    """A calibrated tree, as compiled code reads it."""

    columns: Array
    sizes: Array
    weights: Array
    starts: Array  # of each node's children in the next
    children: Array


@stored("calibrated-tree")
@dataclass(frozen=True)
class CalibratedTree:
    """A tree whose every node but the root has a machine. Arrays have an entry for each of those nodes.

    Its (rows, nodes) tables are laid out node by node, so that each step works on whole lines of rows.
    """

    tree: Hierarchy
    columns: Array  # which machine; in a member's first tree, siblings' machines are neighbours
    sizes: Array  # how many training rows
    weights: Array  # of the covariates; siblings have the same

    def check(self, machines: int) -> None:
        require_indices(self.columns, self.tree.root, machines)
        require_numbers(self.sizes, self.tree.root)
        require_numbers(self.weights, self.tree.root, calibration.COVARIATES)
        require((self.sizes >= 1).all())

    def logits(self, scores: Array) -> Array:
        """(rows, nodes) from (rows, machines). A softmax over siblings makes them probabilities."""
        return calibration.logits(scores.T[self.columns].astype(np.float32, copy=False), self.sizes, self.weights).T

    def descend(self, logits: Array, beam: int | None = None) -> Array:
        """The log-probability of reaching each node, the root included.

        Only the `beam` most probable nodes of each level are kept, and all others get minus infinity.
        A beam of 1 is greedy decoding; None is exact.
        """
        reached = np.zeros((self.tree.root + 1, len(logits)), np.float32)
        for families in self._families:
            reached[families] = log_softmax(logits.T[families])
        for nodes, parents in self._levels:
            level = reached[nodes] + reached[parents]
            if beam:
                np.put_along_axis(level, np.argsort(-level, axis=0, kind="stable")[beam:], -np.inf, axis=0)
            reached[nodes] = level
        return reached.T

    def best_classes(self, x: Matrix, table: Array, rho: Array) -> Array:
        """The most probable class of each sparse row, scoring as few of the linear machines in `table` as it can.

        A path only loses probability on its way down. So entering nodes in order of probability, the first class
        to come up is the most probable of all.
        """
        return _best_first(x.indptr, x.indices, x.data, table, rho, self._nodes)

    @cached_property
    def _families(self) -> list[Array]:
        """The children of the inner nodes, as a table for each number of children."""
        return [np.array(list(own)) for _, own in groupby(sorted(filter(None, self.tree.children), key=len), len)]

    @cached_property
    def _levels(self) -> list[tuple[Array, Array]]:
        """From the top, the nodes of each depth and their parents."""
        depths, parents = np.array(self.tree.depths), np.array(self.tree.parents)
        return [(nodes := np.flatnonzero(depths == depth + 1), parents[nodes]) for depth in range(depths.max())]

    @cached_property
    def _nodes(self) -> _Nodes:
        starts, children = np.cumsum([0, *map(len, self.tree.children)]), np.array(self.tree.siblings)
        return _Nodes(self.columns, self.sizes, self.weights, starts, children)


@jit()
def _best_first(starts: Array, features: Array, values: Array, table: Array, rho: Array, nodes: _Nodes) -> Array:
    root, best = len(nodes.columns), np.empty(len(starts) - 1, np.int64)
    frontier, reached = np.empty(root, np.int64), np.empty(root, np.float32)
    for row in range(len(best)):
        node, here, waiting, own = root, np.float32(0), 0, slice(starts[row], starts[row + 1])
        while nodes.starts[node] < nodes.starts[node + 1]:
            family = nodes.children[nodes.starts[node] : nodes.starts[node + 1]]
            steps = _steps(features[own], values[own], table, rho, nodes, family)
            for place in range(len(family)):
                frontier[waiting + place], reached[waiting + place] = family[place], here + steps[place]
            waiting += len(family) - 1
            pick = reached[: waiting + 1].argmax()
            node, here = frontier[pick], reached[pick]
            frontier[pick], reached[pick] = frontier[waiting], reached[waiting]
        best[row] = node
    return best


@jit()
def _steps(features: Array, values: Array, table: Array, rho: Array, nodes: _Nodes, family: Array) -> Array:
    """One row's log-probability of going to each of these siblings."""
    first, logits, top, total = nodes.columns[family[0]], np.zeros(len(family), np.float32), -np.inf, 0.0
    for entry in range(len(values)):
        for place in range(len(family)):
            logits[place] += values[entry] * table[np.uint32(features[entry]), np.uint32(first + place)]
    for place, child in enumerate(family):
        a, b, c = _covariates(logits[place] - rho[first + place], nodes.sizes[child])
        logits[place] = nodes.weights[child, 0] * a + nodes.weights[child, 1] * b + nodes.weights[child, 2] * c
        top = max(top, logits[place])
    for logit in logits:
        total += np.exp(logit - top)
    for place in range(len(family)):
        logits[place] -= top + np.log(total)
    return logits
