"""Fitting a tree that was found earlier to today's classes."""

from collections.abc import Mapping, Sequence

import numpy as np

from hiergen.models.examples import Examples
from hiergen.search.likeness import class_cosines
from hiergen.tree.hierarchy import NO_PARENT, Hierarchy


def neighbours(
    classes: Sequence[str], old: Sequence[str], examples: Examples, given: Hierarchy | None
) -> dict[str, str]:
    """For each new class, the old one that it is most like, among its nearest kin in the taxonomy."""
    is_old = np.isin(classes, old)
    cosines, found = class_cosines(examples) if not is_old.all() else np.empty(0), {}
    for leaf in np.flatnonzero(~is_old).tolist():
        circles = map(given.leaves, reversed(given.path(leaf))) if given else [list(range(len(classes)))]
        kin = next(np.compress(is_old[circle], circle) for circle in circles if is_old[circle].any())
        found[classes[leaf]] = classes[kin[cosines[leaf, kin].argmax()]]
    return found


def grafted(tree: Hierarchy, classes: Sequence[str], beside: Mapping[str, str]) -> Hierarchy:
    """Each new class becomes a sibling of its neighbour, and classes that have gone leave the tree."""
    shift, parent_of = len(classes) - len(tree.classes), dict(zip(tree.classes, tree.parents, strict=False))
    parents = [parent_of[beside.get(name, name)] for name in classes] + list(tree.parents[len(tree.classes) : -1])
    return Hierarchy.from_parents([*(parent + shift for parent in parents), NO_PARENT], classes)
