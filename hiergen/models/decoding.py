"""Walking a tree from the root: from its machines' scores to the probability of each node."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hiergen.arrays import Array, Matrix
from hiergen.models.calibration import COVARIATES, covariates
from hiergen.solvers.native import borrowed, jit, keep_alive
from hiergen.storage.checks import require, require_indices, require_numbers
from hiergen.storage.schema import stored
from hiergen.tree.hierarchy import Hierarchy


class _Nodes(NamedTuple):
    """A calibrated tree, as compiled code reads it."""

    columns: Array
    root_sizes: Array
    log_sizes: Array
    weights: Array
    starts: Array  # of each node's children in the next
    children: Array


@stored("calibrated-tree")
@dataclass(frozen=True)
class CalibratedTree:
    """A tree whose every node but the root has a machine. Arrays have an entry for each of those nodes."""

    tree: Hierarchy
    columns: Array  # which machine; in a member's first tree, siblings' machines are neighbours
    sizes: Array  # how many training rows
    weights: Array  # of the covariates; siblings have the same

    def check(self, machines: int) -> None:
        require_indices(self.columns, self.tree.root, machines)
        require_numbers(self.sizes, self.tree.root)
        require_numbers(self.weights, self.tree.root, COVARIATES)
        require((self.sizes >= 1).all())

    def logits(self, scores: Array) -> Array:
        """(rows, nodes) from (rows, machines). A softmax over siblings makes them probabilities."""
        return _logits(scores, self._nodes)

    def descend(self, logits: Array, beam: int | None = None) -> Array:
        """The log-probability of reaching each node, the root included.

        Only the `beam` most probable nodes of each level are kept, and all others get minus infinity.
        A beam of 1 is greedy decoding; None is exact.
        """
        logits = np.ascontiguousarray(logits)
        return _descend_beam(logits, self._nodes, beam) if beam else _descend(logits, self._nodes)

    def best_classes(self, x: Matrix, table: Array, rho: Array) -> Array:
        """The most probable class of each sparse row, scoring as few of the linear machines in `table` as it can.

        A path only loses probability on its way down. So entering nodes in order of probability, the first class
        to come up is the most probable of all.
        """
        return _best_first(x.indptr, x.indices, x.data, table, rho, self._nodes)

    @cached_property
    def _nodes(self) -> _Nodes:
        starts, children = np.cumsum([0, *map(len, self.tree.children)]), np.array(self.tree.siblings)
        return _Nodes(self.columns, np.sqrt(self.sizes), np.log(self.sizes), self.weights, starts, children)


@jit()
def _logits(scores: Array, nodes: _Nodes) -> Array:
    logits = np.empty((len(scores), len(nodes.columns)), np.float32)
    for row in range(len(scores)):
        for node, column in enumerate(nodes.columns):
            logits[row, node] = _logit(scores[row, column], nodes, node)
    return logits


@jit()
def _logit(score: np.float32, nodes: _Nodes, node: int) -> np.float32:
    first, second, third = covariates(score, nodes.root_sizes[node], nodes.log_sizes[node])
    return nodes.weights[node, 0] * first + nodes.weights[node, 1] * second + nodes.weights[node, 2] * third


@jit()
def _best_first(starts: Array, features: Array, values: Array, table: Array, rho: Array, nodes: _Nodes) -> Array:
    root, best = len(nodes.columns), np.empty(len(starts) - 1, np.int64)
    logits, reached, frontier = np.empty(root, np.float32), np.zeros(root + 1, np.float32), np.empty(root, np.int64)
    for row in range(len(best)):
        node, waiting, own = root, 0, slice(starts[row], starts[row + 1])
        while nodes.starts[node] < nodes.starts[node + 1]:
            family = _family(nodes, node)
            first = nodes.columns[family[0]]
            scores = _scores(features[own], values[own], table, first, len(family))
            for place, child in enumerate(family):
                logits[child] = _logit(scores[place] - rho[first + place], nodes, child)
                frontier[waiting + place] = child
            _share_out(reached[node], family, logits, reached)
            waiting += len(family) - 1
            pick = reached[frontier[: waiting + 1]].argmax()
            node, frontier[pick] = frontier[pick], frontier[waiting]
        best[row] = node
    return best


@jit()
def _scores(features: Array, values: Array, table: Array, first: int, count: int) -> Array:
    scores = np.zeros(count, np.float32)
    for entry in range(len(values)):
        for place in range(count):
            scores[place] += values[entry] * table[np.uint32(features[entry]), np.uint32(first + place)]
    return scores


@jit()
def _family(nodes: _Nodes, node: int) -> Array:
    return nodes.children[nodes.starts[node] : nodes.starts[node + 1]]


@jit()
def _descend(logits: Array, nodes: _Nodes) -> Array:
    """A parent's number is above its children's."""
    starts, children = borrowed(nodes.starts), borrowed(nodes.children)
    reached = np.zeros((len(logits), len(starts) - 1), np.float32)
    for row in range(len(logits)):
        own, table = borrowed(reached[row]), borrowed(logits[row])
        for node in range(len(own) - 1, -1, -1):
            if starts[node] < starts[node + 1]:
                _share_out(own[node], children[starts[node] : starts[node + 1]], table, own)
    keep_alive((logits, nodes))
    return reached


@jit()
def _descend_beam(logits: Array, nodes: _Nodes, beam: int) -> Array:
    reached = np.full((len(logits), len(nodes.starts) - 1), -np.inf, np.float32)
    queue = np.empty(reached.shape[1], np.int64)
    for row, own in enumerate(reached):
        own[-1], queue[0] = 0, len(own) - 1
        first, last = 0, 1  # the current level's place in the queue
        while first < last:
            end = last
            for node in queue[first:last]:
                family = _family(nodes, node)
                _share_out(own[node], family, logits[row], own)
                queue[end : end + len(family)] = family
                end += len(family)
            if end - last > beam:
                queue[last:end] = queue[last:end][np.argsort(-own[queue[last:end]], kind="mergesort")]
                own[queue[last + beam : end]] = -np.inf
            first, last = last, min(end, last + beam)
    return reached


@jit()
def _share_out(log_probability: float, family: Array, logits: Array, reached: Array) -> None:
    if len(family):
        top, total = np.float32(-np.inf), np.float32(0)
        for child in family:
            top = max(top, logits[child])
        for child in family:
            total += np.exp(logits[child] - top)
        log_total = np.log(total)
        for child in family:
            reached[child] = log_probability + (logits[child] - top - log_total)
