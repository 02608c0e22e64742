"""Which rows belong under which node."""

import numpy as np

from hiergen.arrays import Array
from hiergen.tree.hierarchy import Hierarchy


class Membership:
    """Rows sorted by their class's place in the tree, so that each node owns one slice of them."""

    def __init__(self, tree: Hierarchy, labels: Array) -> None:
        self.tree = tree
        self.sizes = tree.totals(np.bincount(labels, minlength=len(tree.classes)).tolist())
        self._starts = [0] * len(tree.parents)
        for node in reversed(tree.inner_nodes):
            start = self._starts[node]
            for child in tree.children[node]:
                self._starts[child] = start
                start += self.sizes[child]
        self._order = np.argsort(np.take(self._starts, labels), kind="stable")

    def targets(self, node: int) -> tuple[Array, Array]:
        """The node's rows in file order, and the place among its children of the one that each belongs to."""
        sizes = [self.sizes[child] for child in self.tree.children[node]]
        rows = self.rows(node)
        order = np.argsort(rows, kind="stable")
        return rows[order], np.repeat(np.arange(len(sizes)), sizes)[order]

    def sides(self, node: int) -> tuple[Array, Array]:
        """The node's rows, child by child and then in file order, and where each child's start and end."""
        rows, targets = self.targets(node)
        ends = np.cumsum([0, *(self.sizes[child] for child in self.tree.children[node])])
        return rows[np.argsort(targets, kind="stable")], ends

    def rows(self, node: int) -> Array:
        """In no useful order."""
        return self._order[self._starts[node] : self._starts[node] + self.sizes[node]]
