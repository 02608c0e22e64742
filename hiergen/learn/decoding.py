"""Walking a tree from the root: from its machines' scores to the probability of each node."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import njit

from hiergen.archive import stored
from hiergen.arrays import Array
from hiergen.learn.calibration import cues
from hiergen.tree.hierarchy import Hierarchy


@stored
@dataclass(frozen=True)
class CalibratedTree:
    """A tree whose every node but the root has a machine. Arrays have an entry for each of those nodes."""

    tree: Hierarchy
    columns: Array  # which machine
    sizes: Array  # how many training rows
    weights: Array  # of the cues; siblings have the same

    def logits(self, scores: Array) -> Array:
        """(rows, nodes) from (rows, machines). A softmax over siblings makes them probabilities."""
        return _logits(scores, self.columns, self.sizes, self.weights)

    def descend(self, logits: Array, beam: int | None = None) -> Array:
        """The log-probability of reaching each node, the root included.

        Only the `beam` most probable nodes of each level are kept, and all others get minus infinity.
        A beam of 1 is greedy decoding; None is exact.
        """
        return _descend(logits, *self._families, beam or len(self.tree.parents))

    @cached_property
    def _families(self) -> tuple[Array, Array]:
        children = self.tree.children
        return np.cumsum([0, *map(len, children)]), np.array([child for family in children for child in family])


@njit(nogil=True, cache=True, fastmath=True)
def _logits(scores: Array, columns: Array, sizes: Array, weights: Array) -> Array:
    roots, logs = np.sqrt(sizes), np.log(sizes)
    logits = np.empty((len(scores), len(columns)), np.float32)
    for row in range(len(scores)):
        for node in range(len(columns)):
            first, second, third = cues(scores[row, columns[node]], roots[node], logs[node])
            logits[row, node] = weights[node, 0] * first + weights[node, 1] * second + weights[node, 2] * third
    return logits


@njit(nogil=True, cache=True)
def _descend(logits: Array, starts: Array, children: Array, beam: int) -> Array:
    reached = np.full((len(logits), len(starts) - 1), -np.inf, np.float32)
    queue = np.empty(reached.shape[1], np.int64)
    for row, own in enumerate(reached):
        own[-1], queue[0] = 0, len(own) - 1
        first, last = 0, 1  # the current level's place in the queue
        while first < last:
            end = last
            for node in queue[first:last]:
                family = children[starts[node] : starts[node + 1]]
                _share_out(own[node], family, logits[row], own)
                queue[end : end + len(family)] = family
                end += len(family)
            if end - last > beam:
                queue[last:end] = queue[last:end][np.argsort(-own[queue[last:end]], kind="mergesort")]
                own[queue[last + beam : end]] = -np.inf
            first, last = last, min(end, last + beam)
    return reached


@njit(nogil=True, cache=True, inline="always")
def _share_out(log_probability: float, family: Array, logits: Array, reached: Array) -> None:
    if len(family):
        top, total = np.float32(-np.inf), np.float32(0)
        for child in family:
            top = max(top, logits[child])
        for child in family:
            total += np.exp(logits[child] - top)
        for child in family:
            reached[child] = log_probability + (logits[child] - top - np.log(total))
