"""Small changes to a hierarchy. They are values, so several that were found apart can be made together."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from hiergen.storage.schema import stored
from hiergen.tree.hierarchy import NO_PARENT, Hierarchy


@stored("edit")
@dataclass(frozen=True)
class Edit:
    """move: `node` becomes a child of the inner node `host`.
    pair: `node` and `host` get a new parent, in the place of `host`.
    switch: `node` and `host` change places.
    dissolve: the inner node `node` goes, and its children take its place.
    join: the inner node `node` goes, and its children become those of the inner node `host`.
    split: `leaving`, some children of `node`, become a new group beside it, or under it if it is the root.
    """

    kind: Literal["move", "pair", "switch", "dissolve", "join", "split"]
    node: int
    host: int = NO_PARENT
    leaving: tuple[int, ...] = ()


def apply(tree: Hierarchy, edits: Iterable[Edit]) -> Hierarchy:
    return Hierarchy.from_parents(edited_parents(tree, edits), tree.classes)


def edited_parents(tree: Hierarchy, edits: Iterable[Edit]) -> list[int]:
    """Make the edits in turn, but for those that would put a node under itself or move it a second time.

    Nodes keep their numbers. One that has gone is left without children, and new ones come after the root.
    """
    parents = list(tree.parents)
    moved: set[int] = set()
    dissolved: set[int] = set()
    for edit in edits:
        node, host = edit.node, edit.host
        is_circular = _is_above(parents, node, host) or (edit.kind == "switch" and _is_above(parents, host, node))
        if edit.kind == "dissolve":
            dissolved.add(node)
        elif edit.kind == "split":
            parents.append(node if node == tree.root else parents[node])
            for child in edit.leaving:
                if _survivor(parents, parents[child], dissolved) == node:
                    parents[child] = len(parents) - 1
        elif node not in moved and not is_circular:
            moved.add(node)
            if edit.kind in ("move", "join"):
                parents[node] = host
                dissolved.update([node] * (edit.kind == "join"))
            elif edit.kind == "switch":
                parents[node], parents[host] = parents[host], parents[node]
            else:
                parents.append(parents[host])
                parents[node] = parents[host] = len(parents) - 1
    return [_survivor(parents, parent, dissolved) for parent in parents] if dissolved else parents


def _is_above(parents: list[int], upper: int, node: int) -> bool:
    while node not in (upper, NO_PARENT):
        node = parents[node]
    return node == upper


def _survivor(parents: list[int], node: int, dissolved: set[int]) -> int:
    while node in dissolved:
        node = parents[node]
    return node
