"""A forest of named categories, as people draw it. Unlike a hierarchy, it is never trimmed."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from hiergen.errors import InputError
from hiergen.storage.checks import require
from hiergen.storage.schema import stored
from hiergen.tree.hierarchy import NO_PARENT, Hierarchy

PATH_SEPARATORS = (" > ", "/", "::", ">")
MAX_DEPTH = 2000

_WHOLE = re.compile(r"^\+?(\d+)(\.0+)?$")
_STEP = re.compile(r"\s*(?:/|::|>)\s*")


@stored("taxonomy")
@dataclass(frozen=True)
class Taxonomy:
    """Categories in an order that puts each after its parent.

    `names` are unique, and spelled as the labels spell them: where labels are paths, a name is a whole path.
    `titles` are the last steps of those paths, and may repeat. By default they are the names.
    """

    names: tuple[str, ...]
    parents: tuple[int, ...]  # NO_PARENT for a root
    titles: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not self.names:
            raise InputError("the taxonomy is empty")
        object.__setattr__(self, "titles", self.titles or self.names)

    @classmethod
    def from_edges(cls, edges: Iterable[tuple[str | None, str]]) -> Self:
        """From (parent, child) pairs in any order. A root has the parent None, or is never a child."""
        parent_of: dict[str, str | None] = {}
        for parent, child in edges:
            if parent_of.setdefault(child, parent) != parent:
                both = " and ".join(repr(name or "the root") for name in (parent_of[child], parent))
                raise InputError(f"{child!r} has two parents, {both}")
        index: dict[str | None, int] = {None: NO_PARENT}
        for name in parent_of:
            for ancestor in _unplaced_ancestry(name, parent_of, index):
                index[ancestor] = len(index) - 1
        names = tuple(name for name in index if name is not None)
        return cls(names, tuple(index[parent_of.get(name)] for name in names))

    @classmethod
    def from_paths(cls, paths: Iterable[Sequence[str]], separator: str = "/") -> Self:
        """From paths of titles. Each category is named by its whole path."""
        index: dict[tuple[int, str], int] = {}
        for path in paths:
            if len(path) > MAX_DEPTH:
                raise InputError(f"the path that starts at {path[0]!r} has more than {MAX_DEPTH} steps")
            node = NO_PARENT
            for title in path:
                node = index.setdefault((node, title), len(index))
        names: list[str] = []
        for parent, title in index:
            names.append(title if parent == NO_PARENT else names[parent] + separator + title)
        return cls(_unique(names), tuple(parent for parent, _ in index), tuple(title for _, title in index))

    def check_stored(self) -> None:
        require(len(self.index) == len(self.names) == len(self.parents) == len(self.titles))
        require(all(NO_PARENT <= parent < node for node, parent in enumerate(self.parents)))

    @cached_property
    def index(self) -> dict[str, int]:
        return {name: node for node, name in enumerate(self.names)}

    def node(self, label: str) -> int:
        if label not in self.index:
            raise InputError(f"the label {label!r} is not in the taxonomy")
        return self.index[label]

    def path(self, node: int) -> list[int]:
        """The nodes from a root down to `node`, both included."""
        path = [node]
        while (node := self.parents[node]) != NO_PARENT:
            path.append(node)
        return path[::-1]

    def hierarchy(self, classes: Sequence[str]) -> Hierarchy:
        """The tree over `classes`. A class that is also a category becomes a leaf beside its own children."""
        shift = len(classes)
        leaves = [self.node(name) + shift for name in classes]
        inner = [parent if parent == NO_PARENT else parent + shift for parent in self.parents]
        return Hierarchy.from_parents(leaves + inner, classes)

    def find(self, label: str) -> int | None:
        """The category that a label means: by its name, or else by the end of its path."""
        if label in self.index:
            return self.index[label]
        steps = _steps(label)
        namesakes = self._by_last_step.get(steps[-1], [])
        found = [node for node in namesakes if self.titles[node] == label] or [
            node for node in namesakes if self._ends_with(node, steps)
        ]
        if len(found) > 1:
            one, other = (self.names[node] for node in found[:2])
            raise InputError(f"the label {label!r} may be {one!r} or {other!r}; give its whole path")
        return found[0] if found else None

    def spelled_like(self, labels: Mapping[int, str]) -> Self:
        """Name some nodes by their labels, and the rest in the same manner: by titles or by whole paths.

        A lone root that is not a label says nothing about a row, and is dropped.
        """
        paths = [label for node, label in labels.items() if label != self.titles[node]]
        separator, uses = path_separator(paths), Counter([*self.titles, *set(paths)])
        start = int(self.parents.count(NO_PARENT) == 1 and 0 not in labels and len(self.names) > 1)
        parents = [max(parent - start, NO_PARENT) for parent in self.parents[start:]]
        names: list[str] = []
        for node, parent in enumerate(parents, start):
            if node in labels:
                names.append(labels[node])
            elif separator and parent != NO_PARENT:
                names.append(names[parent] + separator + self.titles[node])
            else:
                names.append(self.titles[node] if uses[self.titles[node]] == 1 else self.names[node])
        return type(self)(_unique(names), tuple(parents), self.titles[start:])

    def _ends_with(self, node: int, steps: list[str]) -> bool:
        """A title counts whole or not at all: "IP" is not the end of "TCP/IP"."""
        ending: list[str] = []
        while len(ending) < len(steps) and node != NO_PARENT:
            ending, node = _steps(self.titles[node]) + ending, self.parents[node]
        return ending == steps

    @cached_property
    def _by_last_step(self) -> dict[str, list[int]]:
        nodes = defaultdict(list)
        for node, title in enumerate(self.titles):
            nodes[_steps(title)[-1]].append(node)
        return nodes


def path_separator(labels: Sequence[str]) -> str | None:
    """The separator that occurs in the most labels, if any does."""
    counts = {mark: sum(mark in label for label in labels) for mark in PATH_SEPARATORS}
    return max(counts, key=counts.__getitem__) if any(counts.values()) else None


def shown_separator(labels: Sequence[str]) -> str | None:
    """The separator that makes these distinct labels paths, if they show that it does by sharing first steps.

    A slash or a bare ">" also occurs in names, such as "I/O error", so then most of the labels must share theirs.
    """
    if not (separator := path_separator(labels)):
        return None
    tops = Counter(label.split(separator)[0] for label in labels)
    sharing = sum(count for count in tops.values() if count > 1)
    return separator if sharing > (len(labels) / 2 if len(separator) == 1 else 0) else None


def plain(name: str) -> str:
    """One form for names that look the same: accents composed, and every kind of space an ordinary one."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def _steps(label: str) -> list[str]:
    """The steps of a path. As in LibSVM, "+1" and "1.0" are both 1."""
    return [_WHOLE.sub(r"\1", step) for step in _STEP.split(plain(label).strip("/ "))]


def _unique(names: list[str]) -> tuple[str, ...]:
    if len(set(names)) < len(names):
        raise InputError(f"two categories are both spelled {Counter(names).most_common(1)[0][0]!r}")
    return tuple(names)


def _unplaced_ancestry(
    name: str | None, parent_of: Mapping[str, str | None], placed: Mapping[str | None, int]
) -> list[str | None]:
    chain: dict[str | None, None] = {}
    while name is not None and name not in placed:
        if name in chain:
            raise InputError(f"{name!r} is its own ancestor: the taxonomy has a cycle")
        chain[name] = None
        name = parent_of.get(name)
    return list(reversed(chain))
