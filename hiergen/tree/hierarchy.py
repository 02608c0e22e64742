"""The immutable, canonical hierarchy. Nothing here recurses, so a tree may be as deep as it has classes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

from hiergen.errors import InputError
from hiergen.storage.checks import require
from hiergen.storage.schema import stored
from hiergen.tree.formats import notation
from hiergen.tree.formats.notation import CLOSE, OPEN

NO_PARENT = -1


@stored("hierarchy")
@dataclass(frozen=True, repr=False)
class Hierarchy:
    """A tree whose leaves are classes. Two hierarchies are equal when they group the classes alike.

    Nodes are numbers: the classes come first, then the inner nodes, each after all that it contains, so the
    root is last. No inner node has one child, and siblings are ordered by their smallest class.
    The class methods build this form from any other.

    >>> str(Hierarchy.parse("(4 (6 3)) ((2 1 5))"))
    '(1 2 5) ((3 6) 4)'
    """

    parents: tuple[int, ...]
    classes: tuple[str, ...] = field(hash=False)

    @classmethod
    def parse(cls, text: str, classes: Sequence[str] | None = None) -> Self:
        return cls.from_tokens(*notation.read(text, classes))

    @classmethod
    def flat(cls, classes: Sequence[str]) -> Self:
        return cls.from_tokens(range(len(classes)), classes)

    @classmethod
    def from_tokens(cls, tokens: Iterable[int], classes: Sequence[str]) -> Self:
        current = root = len(classes)
        parents = [NO_PARENT] * (root + 1)
        for token in tokens:
            if token == OPEN:
                parents.append(current)
                current = len(parents) - 1
            elif token != CLOSE:
                parents[token] = current
            elif (current := parents[current]) == NO_PARENT:
                raise InputError("the tree closes a bracket that it never opened")
        if current != root:
            raise InputError("the tree leaves a bracket open")
        return cls.from_parents(parents, classes)

    @classmethod
    def from_parents(cls, parents: Sequence[int], classes: Sequence[str]) -> Self:
        """Canonicalize a tree or forest whose first nodes are the classes; the rest may be in any order."""
        leaves = len(classes)
        children = _ordered_children(parents, leaves)
        canonical = [NO_PARENT] * leaves
        finished: list[int] = []
        pending = [len(parents)]
        while pending:
            node = pending.pop()
            if node < 0:  # marks that the last -node finished subtrees are siblings
                for child in finished[node:]:
                    canonical[child] = len(canonical)
                finished[node:] = [len(canonical)]
                canonical.append(NO_PARENT)
            elif node < leaves:
                finished.append(node)
            else:
                if len(children[node]) > 1:
                    pending.append(-len(children[node]))
                pending.extend(reversed(children[node]))
        return cls(tuple(canonical), tuple(classes))

    def check_stored(self) -> None:
        require(all(node < parent <= self.root for node, parent in enumerate(self.parents[:-1])))
        require(self.parents[-1] == NO_PARENT and len(set(self.classes)) == len(self.classes) > 1)
        require(self == self.from_parents(self.parents, self.classes))

    @property
    def root(self) -> int:
        return len(self.parents) - 1

    @property
    def inner_nodes(self) -> range:
        return range(len(self.classes), len(self.parents))

    @cached_property
    def children(self) -> list[list[int]]:
        return _ordered_children(self.parents, len(self.classes))[:-1]

    @property
    def siblings(self) -> list[int]:
        """Every node but the root, family by family."""
        return [child for family in self.children for child in family]

    @cached_property
    def depths(self) -> list[int]:
        """The edges between the root and each node."""
        depths = [0] * len(self.parents)
        for node in reversed(range(self.root)):
            depths[node] = depths[self.parents[node]] + 1
        return depths

    @property
    def depth(self) -> int:
        return max(self.depths)

    @property
    def degree(self) -> int:
        """The most children that any node has."""
        return max(map(len, self.children))

    def path(self, node: int) -> list[int]:
        """The nodes from the root down to `node`, both included."""
        return path_to(node, self.parents)

    def contains(self, outer: int, inner: int) -> bool:
        while inner < outer:
            inner = self.parents[inner]
        return inner == outer

    def totals(self, values: Iterable[int]) -> list[int]:
        """For each node, the sum of the `values` of the classes under it."""
        totals = [*values] + [0] * len(self.inner_nodes)
        for node, parent in enumerate(self.parents[:-1]):
            totals[parent] += totals[node]
        return totals

    def leaves(self, node: int) -> list[int]:
        return [token for token in self.tokens(node) if token >= 0]

    def tokens(self, node: int | None = None) -> list[int]:
        """The notation of a subtree, by default the whole tree, without its outermost brackets."""
        tokens, pending = [], [self.root if node is None else node]
        while pending:
            node = pending.pop()
            if node < len(self.classes):
                tokens.append(node)
            else:
                tokens.append(OPEN)
                pending += [CLOSE, *reversed(self.children[node])]
        return tokens[1:-1] or tokens

    def __str__(self) -> str:
        return notation.write(self.tokens(), self.classes)

    def __repr__(self) -> str:
        return f"Hierarchy.parse({str(self)!r})"


def path_to(node: int, parents: Sequence[int]) -> list[int]:
    path = [node]
    while (node := parents[node]) != NO_PARENT:
        path.append(node)
    return path[::-1]


def _ordered_children(parents: Sequence[int], leaves: int) -> list[list[int]]:
    """Each node's children, and last the roots. Climbing from each class in turn meets siblings in order of
    their smallest class, and never meets a branch that has no class."""
    children: list[list[int]] = [[] for _ in range(len(parents) + 1)]
    for node in range(leaves):
        while node != NO_PARENT:
            siblings = children[parents[node]]
            siblings.append(node)
            node = parents[node] if len(siblings) == 1 else NO_PARENT
    return children
