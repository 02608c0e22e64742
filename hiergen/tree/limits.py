"""Limits on the shape of a tree, and how to bring a tree within them."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from math import ceil

from hiergen.errors import InputError
from hiergen.storage.schema import stored
from hiergen.tree.formats.notation import CLOSE, OPEN
from hiergen.tree.hierarchy import NO_PARENT, Hierarchy


@stored("limits")
@dataclass(frozen=True)
class Limits:
    max_children: int | None = None
    max_depth: int | None = None
    pins: tuple[tuple[int, ...], ...] = ()  # the tokens of each subtree that must stay as it is

    def check(self, classes: tuple[str, ...]) -> None:
        """Raise an error that gives the reason, if no tree over `classes` is within the limits."""
        tree = self._with_pins(Hierarchy.flat(classes))
        heights = self._pinned_heights(tree)
        for pin, height in heights.items():
            name = f"the pinned subtree that holds {classes[tree.leaves(pin)[0]]!r}"
            widest = max(len(tree.children[node]) for node in tree.inner_nodes if tree.contains(pin, node))
            if self.max_children and widest > self.max_children:
                raise InputError(f"{name} has a node with {widest} children, more than --max-children")
            if self.max_depth and height + (pin != tree.root) > self.max_depth:
                raise InputError(f"{name} is {height} levels deep itself, too deep for --max-depth")
        if self.max_children and self.max_depth:
            room = self.max_children ** min(self.max_depth, len(classes))
            if (needed := self._loads(tree, heights)[tree.root]) > room:
                raise InputError(
                    f"--max-children {self.max_children} and --max-depth {self.max_depth} have room for {room:,}"
                    f" classes, but {'with the pinned subtrees ' * bool(heights)}{needed:,} places are needed"
                )

    def allows(self, tree: Hierarchy) -> bool:
        return self._fits(tree) and self._with_pins(tree) == tree

    def enforce(self, tree: Hierarchy) -> Hierarchy:
        """`tree` itself, if it is within the limits."""
        tree = self._with_pins(tree)
        return tree if self._fits(tree) else self._reshaped(tree)

    def _fits(self, tree: Hierarchy) -> bool:
        is_too_wide = self.max_children and tree.degree > self.max_children
        return not (is_too_wide or (self.max_depth and tree.depth > self.max_depth))

    def _with_pins(self, tree: Hierarchy) -> Hierarchy:
        """Each pinned subtree takes the place of its first class."""
        if not self.pins:
            return tree
        tokens = [new for token in tree.tokens() for new in self._replacements.get(token, (token,))]
        return Hierarchy.from_tokens(tokens, tree.classes)

    @cached_property
    def _replacements(self) -> dict[int, tuple[int, ...]]:
        removed: dict[int, tuple[int, ...]] = {token: () for pin in self.pins for token in pin if token >= 0}
        return removed | {min(token for token in pin if token >= 0): (OPEN, *pin, CLOSE) for pin in self.pins}

    def _pinned_heights(self, tree: Hierarchy) -> dict[int, int]:
        sizes, heights = tree.totals([1] * len(tree.classes)), {}
        for pin in self.pins:
            leaves = [token for token in pin if token >= 0]
            top = next(node for node in tree.path(leaves[0]) if sizes[node] == len(leaves))
            heights[top] = max(tree.depths[leaf] for leaf in leaves) - tree.depths[top]
        return heights

    def _loads(self, tree: Hierarchy, heights: dict[int, int]) -> list[int]:
        """How many leaves of a full tree each node would use up, however it was rearranged around the pins."""
        loads = [1] * len(tree.classes)
        for node in tree.inner_nodes:
            pinned = node in heights and self._width(tree) ** heights[node]
            loads.append(pinned or sum(loads[child] for child in tree.children[node]))
        return loads

    def _width(self, tree: Hierarchy) -> int:
        return self.max_children or len(tree.classes)

    def _reshaped(self, tree: Hierarchy) -> Hierarchy:
        """From the top down: open up nodes that cannot fit below, and bundle siblings that are too many."""
        heights, width = self._pinned_heights(tree), self._width(tree)
        loads, parents = self._loads(tree, heights), list(tree.parents)
        levels = min(self.max_depth or len(tree.classes), len(tree.classes))

        def opened(nodes: list[int], room: int) -> list[int]:
            kept, pending = [], nodes[::-1]
            while pending:
                if loads[node := pending.pop()] > room and node not in heights and tree.children[node]:
                    pending += tree.children[node][::-1]
                else:
                    kept.append(node)
            return kept

        pending = [([tree.root], NO_PARENT, width**levels)]
        while pending:
            bundle, parent, room = pending.pop()
            if len(bundle) > 1:
                parents.append(parent)
                parent = len(parents) - 1
            else:
                parents[bundle[0]] = parent
                parent, bundle = bundle[0], [] if bundle[0] in heights else tree.children[bundle[0]]
            room //= width
            bundles = _even_bundles(opened(bundle, room), width)
            if any(sum(loads[node] for node in bundle) > room for bundle in bundles):
                bundles = _full_bundles(opened(bundle, 0), loads, room)
            pending += [(bundle, parent, room) for bundle in bundles]
        return Hierarchy.from_parents(parents, tree.classes)


def _even_bundles(nodes: list[int], width: int) -> list[list[int]]:
    count = len(nodes) if len(nodes) <= width else min(width, max(ceil(len(nodes) / width), ceil(len(nodes) ** 0.5)))
    return [
        nodes[start:end] for start, end in pairwise(len(nodes) * part // max(count, 1) for part in range(count + 1))
    ]


def _full_bundles(nodes: list[int], loads: list[int], room: int) -> list[list[int]]:
    """Loads and room are all powers of one number, so packing the largest first leaves no gaps."""
    bundles: dict[int, list[int]] = {}
    used = 0
    for node in sorted(nodes, key=lambda node: -loads[node]):
        bundles.setdefault(used // room, []).append(node)
        used += loads[node]
    return list(bundles.values())
