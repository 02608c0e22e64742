"""Qi and Davison's random trees and their five genetic operators."""

from collections.abc import Callable, Sequence
from random import Random

from hiergen.tree.edits import Edit, apply
from hiergen.tree.formats.notation import CLOSE, OPEN
from hiergen.tree.hierarchy import Hierarchy


def random_tree(classes: Sequence[str], rng: Random) -> Hierarchy:
    """Algorithm 1: shuffle the classes, then insert up to n - 1 pairs of brackets anywhere."""
    tokens = list(range(len(classes)))
    rng.shuffle(tokens)
    for _ in range(rng.randrange(len(classes))):
        left, right = sorted(rng.sample(range(len(tokens) + 1), 2))
        tokens.insert(left, OPEN)
        tokens.insert(right, CLOSE)
    return Hierarchy.from_tokens(tokens, classes)


def promotion(tree: Hierarchy, rng: Random) -> Hierarchy:
    """A node becomes a sibling of its parent."""
    nodes = [node for node in range(tree.root) if tree.parents[node] != tree.root]
    if not nodes:
        return tree
    node = rng.choice(nodes)
    return apply(tree, [Edit("move", node, tree.parents[tree.parents[node]])])


def grouping(tree: Hierarchy, rng: Random) -> Hierarchy:
    """Two siblings get a parent of their own."""
    families = [children for children in tree.children if len(children) > 2]
    if not families:
        return tree
    (siblings,) = rng.choices(families, weights=[len(children) for children in families])
    node, host = rng.sample(siblings, 2)
    return apply(tree, [Edit("pair", node, host)])


def switching(tree: Hierarchy, rng: Random) -> Hierarchy:
    """Two nodes change places, with all that is under them."""
    while True:
        first, second = sorted(rng.sample(range(tree.root), 2))
        if not tree.contains(second, first):
            return apply(tree, [Edit("switch", first, second)])


def swap_crossover(first: Hierarchy, second: Hierarchy, rng: Random) -> Hierarchy:
    """The start of one parent's notation, then the other parent without those classes."""
    tokens = first.tokens()
    head = tokens[: rng.randrange(1, len(tokens))]
    head += [CLOSE] * (head.count(OPEN) - head.count(CLOSE))
    taken = set(head) - {OPEN, CLOSE}
    tail = [token for token in second.tokens() if token not in taken]
    return Hierarchy.from_tokens(head + tail, first.classes)


def structural_crossover(first: Hierarchy, second: Hierarchy, rng: Random) -> Hierarchy:
    """One parent's brackets around the other parent's order of classes."""
    leaves = iter(second.leaves(second.root))
    tokens = [token if token in (OPEN, CLOSE) else next(leaves) for token in first.tokens()]
    return Hierarchy.from_tokens(tokens, first.classes)


MUTATIONS: dict[str, Callable[[Hierarchy, Random], Hierarchy]] = {
    "promotion": promotion,
    "grouping": grouping,
    "switching": switching,
}
CROSSOVERS: dict[str, Callable[[Hierarchy, Hierarchy, Random], Hierarchy]] = {
    "swap": swap_crossover,
    "structural": structural_crossover,
}


OPERATORS = (*MUTATIONS, *CROSSOVERS)
