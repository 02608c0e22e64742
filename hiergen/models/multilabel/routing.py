"""Predicting a taxonomy's labels through another tree, whose leaves are the labels at which rows' paths end.

A group of that tree is on if any of its leaves is. A label is on if any leaf that implies it is.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from hiergen.arrays import Array
from hiergen.models.multilabel.forest import Forest
from hiergen.tree.hierarchy import NO_PARENT, Hierarchy
from hiergen.tree.taxonomy import Taxonomy


@dataclass(frozen=True)
class Routing:
    tree: Hierarchy
    labels: Forest

    @cached_property
    def forest(self) -> Forest:
        """The tree without its root. Parents come first in a forest, so the nodes are in reverse."""
        last = self.tree.root - 1
        parents = tuple(last - parent if parent <= last else NO_PARENT for parent in self.tree.parents[last::-1])
        return Forest(Taxonomy(tuple(map(str, range(len(parents)))), parents))

    def encode(self, on: Array) -> Array:
        """From multilabels over the taxonomy to multilabels over `forest`."""
        ends = self.labels.path_ends(on)[:, self._leaves]
        return self.forest.with_ancestors(np.pad(ends, ((0, 0), (0, self.tree.root - ends.shape[1])))[:, ::-1])

    def log_odds(self, own: Array) -> Array:
        """Of each label given its parent, from those of each node of `forest` given its parent."""
        conditionals, on = scipy.special.expit(own.T[::-1], order="C"), np.zeros((len(self.labels), len(own)))
        for label, nodes in enumerate(self._ways_up):
            misses: dict[int, Array] = {}  # the chance, given a group, that nothing under it implies the label
            for node in nodes:
                parent = self.tree.parents[node]
                misses[parent] = misses.get(parent, 1) * (1 - conditionals[node] * (1 - misses.get(node, 0)))
            on[label] = 1 - misses.get(self.tree.root, 1)
        return scipy.special.logit(np.minimum(on.T / np.maximum(self.labels.of_parent(on.T), 1e-300), 1))

    @cached_property
    def _leaves(self) -> list[int]:
        return list(map(self.labels.taxonomy.node, self.tree.classes))

    @cached_property
    def _ways_up(self) -> list[list[int]]:
        """For each label, the highest nodes whose every leaf implies it, and all above them, children first."""
        tree, implying = self.tree, [0] * len(self.labels)
        for leaf, node in enumerate(self._leaves):
            for label in (node, *self.labels.taxonomy.ancestors(node)):
                implying[label] |= 1 << leaf
        under = tree.totals(1 << leaf for leaf in range(len(tree.classes)))

        def way_up(wanted: int) -> list[int]:
            nodes = [tree.root]
            for node in nodes:
                if node == tree.root or under[node] & ~wanted:
                    nodes += [child for child in tree.children[node] if under[child] & wanted]
            return sorted(nodes[1:])

        return list(map(way_up, implying))
