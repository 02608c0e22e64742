"""A taxonomy as arrays. A multilabel is a row of booleans, one for each node, and many rows go at once."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from hiergen.arrays import Array
from hiergen.tree.hierarchy import NO_PARENT
from hiergen.tree.taxonomy import Taxonomy


class Family(NamedTuple):
    """Siblings. They learn from the same rows: those that have their parent."""

    parent: int  # NO_PARENT for the roots
    children: Array

    def rows(self, labels: Array) -> Array:
        return np.arange(len(labels)) if self.parent == NO_PARENT else np.flatnonzero(labels[:, self.parent])


@dataclass(frozen=True)
class Forest:
    taxonomy: Taxonomy

    @classmethod
    def of(cls, taxonomy: Taxonomy | None, labels: Sequence[Collection[str]]) -> Self:
        """With no taxonomy, every label is a root."""
        return cls(taxonomy or Taxonomy.from_edges((None, name) for row in labels for name in row))

    def __len__(self) -> int:
        return len(self.taxonomy.names)

    @cached_property
    def families(self) -> list[Family]:
        """The roots, and then every family after that of its parent."""
        children: dict[int, list[int]] = {}
        for node, parent in enumerate(self.taxonomy.parents):
            children.setdefault(parent, []).append(node)
        return [Family(parent, np.array(nodes)) for parent, nodes in children.items()]

    @cached_property
    def depths(self) -> Array:
        depths = np.zeros(len(self), int)
        for parent, children in self.families[1:]:
            depths[children] = depths[parent] + 1
        return depths

    def node(self, label: object) -> int:
        """The node that a label means, by its name or by the end of its path."""
        found = self.taxonomy.find(str(label))
        return self.taxonomy.node(str(label)) if found is None else found

    def subforest(self, nodes: Array) -> "Forest":
        """`nodes` are in order, and include all their ancestors."""
        places = {NO_PARENT: NO_PARENT} | {node: place for place, node in enumerate(nodes)}
        names, parents = self.taxonomy.names, self.taxonomy.parents
        return Forest(Taxonomy(tuple(names[i] for i in nodes), tuple(places[parents[i]] for i in nodes)))

    def encode(self, labels: Sequence[Collection[Any]]) -> Array:
        """The legal multilabels that these names stand for."""
        rows = np.repeat(np.arange(len(labels)), [len(names) for names in labels])
        on = np.zeros((len(labels), len(self)), bool, order="F")
        node = cache(self.node)
        on[rows, [node(name) for names in labels for name in names]] = True
        return self.with_ancestors(on)

    def names(self, on: Array) -> list[tuple[str, ...]]:
        rows, nodes = np.nonzero(on)
        names = [self.taxonomy.names[node] for node in nodes.tolist()]
        bounds = np.searchsorted(rows, np.arange(len(on) + 1)).tolist()
        return [tuple(names[start:stop]) for start, stop in pairwise(bounds)]

    def with_ancestors(self, on: Array) -> Array:
        on = np.array(on, bool, order="F")
        for parent, children in reversed(self.families[1:]):
            on[:, parent] |= on[:, children].any(axis=1)
        return self.through_other_parents(on)

    def through_other_parents(self, values: Array) -> Array:
        """Where nodes have several parents, raise every parent's value to its children's, in place."""
        for node in reversed(range(len(self))) if self.taxonomy.other_parents else ():
            for parent in self.taxonomy.all_parents(node):
                np.maximum(values[:, parent], values[:, node], out=values[:, parent])
        return values

    def fitted_to(self, on: Array) -> "Forest":
        """A node with several parents learns under the one with the fewest rows, which says most about it."""
        rows = on.sum(axis=0)
        return Forest(self.taxonomy.with_parents(lambda node, parent: -rows[parent]))

    def path_ends(self, on: Array) -> Array:
        """The nodes that are on while all their children are off."""
        ends = on.copy(order="F")
        for parent, children in self.families[1:]:
            ends[:, parent] &= ~on[:, children].any(axis=1)
        for node, parents in self.taxonomy.other_parents.items():
            ends[:, parents] &= ~on[:, [node]]
        return ends

    def path_products(self, values: Array) -> Array:
        """Each node's value times those of all its ancestors. For booleans, that is their `and`."""
        products = values.copy(order="F")
        for parent, children in self.families[1:]:
            products[:, children] *= products[:, [parent]]
        return products

    def of_parent(self, values: Array) -> Array:
        """Each node's parent's value, and 1 at a root."""
        parents = np.array(self.taxonomy.parents)
        return np.where(parents == NO_PARENT, True, values[:, parents])
