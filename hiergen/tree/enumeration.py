"""Every hierarchy over a few classes."""

from collections.abc import Iterator, Sequence

from hiergen.tree.hierarchy import NO_PARENT, Hierarchy


def all_trees(classes: Sequence[str]) -> Iterator[Hierarchy]:
    """Each distinct tree once. A tree arises in exactly one way from a tree that lacks its last class: the
    class either joins an inner node's children, or pairs with a node under a new parent."""
    count = len(classes)

    def grow(parents: list[int], leaf: int) -> Iterator[Hierarchy]:
        if leaf == count:
            yield Hierarchy.from_parents(parents, classes)
            return
        inner = range(count, len(parents))
        for node in inner:
            yield from grow([*parents[:leaf], node, *parents[leaf + 1 :]], leaf + 1)
        for node in [*range(leaf), *inner]:
            paired = [*parents, parents[node]]
            paired[node] = paired[leaf] = len(parents)
            yield from grow(paired, leaf + 1)

    return grow([NO_PARENT] * count, 1)
