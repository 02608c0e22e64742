"""A forest of named categories, as people draw it. Unlike a hierarchy, it is never trimmed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from hiergen.archive import stored
from hiergen.errors import InputError
from hiergen.tree.hierarchy import NO_PARENT, Hierarchy


@stored
@dataclass(frozen=True)
class Taxonomy:
    """Categories in an order that puts each after its parent.

    `names` are unique, and spelled as the labels spell them: where labels are paths, a name is a whole path.
    """

    names: tuple[str, ...]
    parents: tuple[int, ...]  # NO_PARENT for a root

    @cached_property
    def index(self) -> dict[str, int]:
        return {name: node for node, name in enumerate(self.names)}

    def node(self, label: str) -> int:
        if label not in self.index:
            raise InputError(f"the label {label!r} is not in the taxonomy")
        return self.index[label]

    def hierarchy(self, classes: Sequence[str]) -> Hierarchy:
        """The tree over `classes`. A class that is also a category becomes a leaf beside its own children."""
        shift = len(classes)
        leaves = [self.node(name) + shift for name in classes]
        inner = [parent if parent == NO_PARENT else parent + shift for parent in self.parents]
        return Hierarchy.from_parents(leaves + inner, classes)
