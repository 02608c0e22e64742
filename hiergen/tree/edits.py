"""The ways a hierarchy can change. Each returns a new, canonical tree; the operators choose the arguments."""

from collections.abc import Iterable

from hiergen.tree.hierarchy import Hierarchy


def move(tree: Hierarchy, nodes: Iterable[int], parent: int) -> Hierarchy:
    """Make `nodes` children of the inner node `parent`."""
    parents = list(tree.parents)
    for node in nodes:
        parents[node] = parent
    return Hierarchy.from_parents(parents, tree.classes)


def pair(tree: Hierarchy, node: int, host: int) -> Hierarchy:
    """Put `node` and `host` under a new node, in the place of `host`."""
    parents = [*tree.parents, tree.parents[host]]
    parents[node] = parents[host] = len(tree.parents)
    return Hierarchy.from_parents(parents, tree.classes)


def switch(tree: Hierarchy, first: int, second: int) -> Hierarchy:
    """Exchange two nodes, neither of which contains the other."""
    parents = list(tree.parents)
    parents[first], parents[second] = parents[second], parents[first]
    return Hierarchy.from_parents(parents, tree.classes)


def dissolve(tree: Hierarchy, nodes: Iterable[int]) -> Hierarchy:
    """Remove inner nodes; their children rise to take their place."""
    gone = set(nodes) - {tree.root}
    parents = list(tree.parents)
    for node in reversed(range(tree.root)):
        if parents[node] in gone:
            parents[node] = parents[parents[node]]
    return Hierarchy.from_parents(parents, tree.classes)
