"""From each node's opinion to a legal multilabel. The loops run over families; rows go all at once."""

import numpy as np

from hiergen.arrays import Array
from hiergen.learn.multilabel.forest import Forest


def top_down(forest: Forest, margins: Array) -> Array:
    """A node is on if its margin is at least 0 and its parent is on."""
    return forest.path_products(margins >= 0)


def bottom_up(forest: Forest, conditionals: Array, costs: Array) -> Array:
    """The multilabel of least expected H-loss, given each P(node on | parent on).

    A node's children can be charged only if it is predicted on and is truly on, so their loss counts in
    `if_on` alone, and with weight p. Gentile's slides print it without either condition.
    """
    conditionals = np.asfortranarray(conditionals)
    on = np.empty_like(conditionals, bool)
    below: dict[int, Array] = {}  # the least expected loss of all that lies under a node
    for parent, children in reversed(forest.families):
        below[parent] = np.zeros(len(on))
        for node in children:
            p, c = conditionals[:, node], costs[node]
            if_on = c * (1 - p) + p * below.pop(node, 0)
            if_off = c * p
            on[:, node] = (if_on <= if_off) & (p > 0)
            below[parent] += np.minimum(if_on, if_off)
    return forest.path_products(on)
