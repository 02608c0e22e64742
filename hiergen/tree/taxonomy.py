"""Named categories, as people draw them. Unlike a hierarchy, a taxonomy is never trimmed."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

from hiergen.errors import InputError
from hiergen.storage.checks import require
from hiergen.storage.schema import stored
from hiergen.tree.hierarchy import NO_PARENT, Hierarchy, path_to

PATH_SEPARATORS = (" > ", "/", "::", ">", "--", ";", "|")
MAX_DEPTH = 2000

URI = re.compile(r"<?(?:[a-z][a-z+]*://|urn:)[^\s<>]+>?")

_WHOLE = re.compile(r"^\+?(\d+)(\.0+)?$")
_STEP = re.compile(r"\s*(?:/|::|>|--|;|\|)\s*")


class Category(NamedTuple):
    name: str
    parents: tuple[str, ...] = ()  # by name; one that is not listed itself is a root
    title: str = ""
    id: str = ""
    description: str = ""
    aliases: tuple[str, ...] = ()


@stored("taxonomy")
@dataclass(frozen=True)
class Taxonomy:
    """Categories in an order that puts each after all its parents.

    `names` are unique, and spelled as the labels spell them: as ids, titles or whole paths. `titles` may repeat, and
    by default are the names. `parents` make a forest, and `other_parents` hold the edges that it leaves out.
    """

    names: tuple[str, ...]
    parents: tuple[int, ...]  # NO_PARENT for a root
    titles: tuple[str, ...] = ()
    ids: dict[int, str] = field(default_factory=dict, hash=False)
    descriptions: dict[int, str] = field(default_factory=dict, hash=False)
    aliases: dict[int, tuple[str, ...]] = field(default_factory=dict, hash=False)
    other_parents: dict[int, tuple[int, ...]] = field(default_factory=dict, hash=False)
    notation: str = field(default="", compare=False)  # of the file that it was read from

    def __post_init__(self) -> None:
        if not self.names:
            raise InputError("the taxonomy is empty")
        object.__setattr__(self, "titles", self.titles or self.names)

    @classmethod
    def from_categories(cls, categories: Iterable[Category]) -> Self:
        """In any order. A category that is listed again gains the parents that it has there."""
        by_name: dict[str, Category] = {}
        for own in categories:
            first = by_name.setdefault(own.name, own)
            by_name[own.name] = first._replace(parents=tuple(dict.fromkeys(first.parents + own.parents)))
        index = {name: node for node, name in enumerate(_parents_first(by_name))}
        listed = [by_name.get(name, Category(name)) for name in index]
        above = [tuple(index[parent] for parent in own.parents) or (NO_PARENT,) for own in listed]
        _, _, titles, *details = zip(*listed, strict=True) if listed else [()] * 6
        ids, descriptions, aliases, others = (
            {node: value for node, value in enumerate(values) if value}
            for values in (*details, [own[1:] for own in above])
        )
        titles = tuple(title or name for title, name in zip(titles, index, strict=True))
        return cls(tuple(index), tuple(own[0] for own in above), titles, ids, descriptions, aliases, others)

    @classmethod
    def from_edges(cls, edges: Iterable[tuple[str | None, str]]) -> Self:
        """From (parent, child) pairs in any order. A root has the parent None, or is never a child."""
        return cls.from_categories(Category(child, () if parent is None else (parent,)) for parent, child in edges)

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
        require(all(0 <= up < node < len(self.names) for node, ups in self.other_parents.items() for up in ups))
        require(all(0 <= node < len(self.names) for node in (*self.ids, *self.descriptions, *self.aliases)))

    @cached_property
    def index(self) -> dict[str, int]:
        return {name: node for node, name in enumerate(self.names)}

    @cached_property
    def title_counts(self) -> Counter[str]:
        return Counter(self.titles)

    def node(self, label: str) -> int:
        if label not in self.index:
            raise InputError(f"the label {label!r} is not in the taxonomy")
        return self.index[label]

    def path(self, node: int) -> list[int]:
        """The nodes from a root down to `node`, both included."""
        return path_to(node, self.parents)

    def all_parents(self, node: int) -> tuple[int, ...]:
        return () if self.parents[node] == NO_PARENT else (self.parents[node], *self.other_parents.get(node, ()))

    def ancestors(self, node: int) -> set[int]:
        """Through all parents."""
        found: set[int] = set()
        level = {node}
        while level := {parent for own in level for parent in self.all_parents(own)} - found:
            found |= level
        return found

    def with_parents(self, merit: Callable[[int, int], float]) -> Self:
        """Where a category has several parents, the forest gets the one with the highest `merit(node, parent)`."""
        parents, others = list(self.parents), {}
        for node in self.other_parents:
            parents[node], *rest = sorted(self.all_parents(node), key=lambda parent: -merit(node, parent))
            others[node] = tuple(rest)
        return replace(self, parents=tuple(parents), other_parents=others) if others else self

    @cached_property
    def shape(self) -> dict[str, int]:
        depths: list[int] = []
        for node in range(len(self.names)):
            depths.append(1 + max((depths[parent] for parent in self.all_parents(node)), default=0))
        inner = {parent for node in range(len(depths)) for parent in self.all_parents(node)}
        return {
            "roots": self.parents.count(NO_PARENT),
            "nodes": len(depths),
            "depth": max(depths),
            "leaves": len(depths) - len(inner),
            "several_parents": len(self.other_parents),
        }

    def category(self, node: int) -> Category:
        parents = tuple(self.names[parent] for parent in self.all_parents(node))
        details = self.ids.get(node, ""), self.descriptions.get(node, ""), self.aliases.get(node, ())
        return Category(self.names[node], parents, self.titles[node], *details)

    def with_categories(self, categories: Iterable[Category]) -> Self:
        """These are added, or take the place of their namesakes."""
        listed = {own.name: own for own in (*map(self.category, range(len(self.names))), *categories)}
        return replace(self.from_categories(listed.values()), notation=self.notation)

    def title_of(self, name: str) -> str:
        """The title to show beside a name that is a code; empty for any other name."""
        node = self.index.get(name)
        return self.titles[node] if node in self.ids and _loose(self.titles[node]) not in _loose(name) else ""

    def caption(self, name: str) -> str:
        return f"{name} - {title}" if (title := self.title_of(name)) else name

    def hierarchy(self, classes: Sequence[str]) -> Hierarchy:
        """The tree over `classes`. A class that is also a category becomes a leaf beside its own children."""
        shift = len(classes)
        leaves = [self.node(name) + shift for name in classes]
        inner = [parent if parent == NO_PARENT else parent + shift for parent in self.parents]
        return Hierarchy.from_parents(leaves + inner, classes)

    def find(self, label: str) -> int | None:
        """The category that a label means: by its name, its id, its title or the end of its path, or else loosely."""
        if label in self.index:
            return self.index[label]
        steps = _steps(label)
        namesakes = self._by_last_step.get(steps[-1], [])
        found = (
            self._by_id.get(label)
            or [node for node in namesakes if self.titles[node] == label]
            or [node for node in namesakes if self._ends_with(node, steps)]
            or self._by_alias.get(_loose(label), [])
        )
        if found and not set(found) <= set(self.path(found[-1])):  # a title may repeat down one path
            one, other = (self.names[node] for node in (found[0], found[-1]))
            raise InputError(f"the label {label!r} may be {one!r} or {other!r}; give its id or its whole path")
        return found[-1] if found else None

    def spelled_like(self, labels: Mapping[int, str]) -> Self:
        """Name some nodes by their labels, and the rest in the same manner: by ids, titles or whole paths.

        A lone root that is not a label says nothing about a row, and is dropped.
        """
        coded = [label for node, label in labels.items() if _loose(label) == _loose(self.ids.get(node, ""))]
        id_form = "" if 2 * len(coded) <= len(labels) else "<{}>" if coded[0].startswith("<") else "{}"
        paths = [label for node, label in labels.items() if label != self.titles[node] and not id_form]
        separator = path_separator(paths)
        uses = Counter([*self.titles, *set(paths)] if not id_form else [*self.ids.values()])
        start = int(self.parents.count(NO_PARENT) == 1 and 0 not in labels and len(self.names) > 1)
        names = list(self.names)
        for node in range(start, len(names)):
            own = self.ids.get(node, "") if id_form else self.titles[node]
            if node in labels:
                names[node] = labels[node]
            elif separator and self.parents[node] >= start:
                names[node] = names[self.parents[node]] + separator + own
            elif uses[own] == 1:
                names[node] = (id_form or "{}").format(own)
        _unique(names[start:])
        kept = (
            self.category(node)._replace(
                name=names[node], parents=tuple(names[up] for up in self.all_parents(node) if up >= start)
            )
            for node in range(start, len(names))
        )
        return replace(self.from_categories(kept), notation=self.notation)

    def _ends_with(self, node: int, steps: list[str]) -> bool:
        """A title counts whole or not at all: "IP" is not the end of "TCP/IP"."""
        ending: list[str] = []
        while len(ending) < len(steps) and node != NO_PARENT:
            ending, node = _steps(self.titles[node]) + ending, self.parents[node]
        return ending == steps

    @cached_property
    def _by_last_step(self) -> dict[str, list[int]]:
        return _nodes_by((_steps(title)[-1], node) for node, title in enumerate(self.titles))

    @cached_property
    def _by_id(self) -> dict[str, list[int]]:
        return _nodes_by((id, node) for node, id in self.ids.items())

    @cached_property
    def _by_alias(self) -> dict[str, list[int]]:
        def spellings(own: Category) -> set[str]:
            coded = (own.id, f"{own.id} {own.title}", f"{own.id} - {own.title}") if own.id else ()
            return set(map(_loose, (own.name, own.title, *coded, *own.aliases)))

        return _nodes_by((key, node) for node in range(len(self.names)) for key in spellings(self.category(node)))


def path_separator(labels: Sequence[str]) -> str | None:
    """The separator that occurs in the most labels, if any does."""
    labels = [label for label in labels if not URI.fullmatch(label)]
    counts = {mark: sum(mark in label for label in labels) for mark in PATH_SEPARATORS}
    return max(counts, key=counts.__getitem__) if any(counts.values()) else None


def shown_separator(labels: Sequence[str]) -> str | None:
    """The separator that makes these distinct labels paths, if they show that it does by sharing first steps.

    A single mark also occurs in names, such as "I/O error", so then most of the labels must share theirs.
    """
    if not (separator := path_separator(labels)):
        return None
    tops = Counter(label.split(separator)[0] for label in labels if not URI.fullmatch(label))
    sharing = sum(count for count in tops.values() if count > 1)
    return separator if sharing > (len(labels) / 2 if separator not in (" > ", "::") else 0) else None


def plain(name: str) -> str:
    """One form for names that look the same: accents composed, and every kind of space an ordinary one."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def _steps(label: str) -> list[str]:
    """The steps of a path. As in LibSVM, "+1" and "1.0" are both 1."""
    return [_WHOLE.sub(r"\1", step) for step in _STEP.split(plain(label).strip("/; "))]


def _loose(label: str) -> str:
    """Without what people vary as they type: letter case, underscores, and the brackets around a URI."""
    return "/".join(_steps(label.strip("<>").replace("_", " "))).casefold()


def _nodes_by(keyed: Iterable[tuple[str, int]]) -> dict[str, list[int]]:
    nodes = defaultdict(list)
    for key, node in keyed:
        nodes[key].append(node)
    return nodes


def _unique(names: list[str]) -> tuple[str, ...]:
    if len(set(names)) < len(names):
        raise InputError(f"two categories are both spelled {Counter(names).most_common(1)[0][0]!r}")
    return tuple(names)


def _parents_first(categories: Mapping[str, Category]) -> Iterator[str]:
    placed: set[str] = set()
    for start in categories:
        chain = {} if start in placed else {start: None}
        while chain:
            name = next(reversed(chain))
            parents = categories[name].parents if name in categories else ()
            if (parent := next((own for own in parents if own not in placed), None)) is None:
                placed.add(chain.popitem()[0])
                yield name
            elif parent in chain:
                raise InputError(f"{parent!r} is its own ancestor: the taxonomy has a cycle")
            else:
                chain[parent] = None
