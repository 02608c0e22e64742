"""From each node's opinion to a legal multilabel. The loops run over families; rows go all at once."""

import numpy as np

from hiergen.arrays import Array
from hiergen.models.multilabel.forest import Forest


def top_down(forest: Forest, margins: Array) -> Array:
    """A node is on if its margin is at least 0 and its parent is on."""
    return forest.through_other_parents(forest.path_products(margins >= 0))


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
    return forest.through_other_parents(forest.path_products(on))


def above_threshold(forest: Forest, conditionals: Array, threshold: float, always_labels: bool) -> Array:
    """The nodes that are at least this probable. With `always_labels`, a row gets at least its likeliest root."""
    probabilities, roots = forest.path_products(conditionals), forest.families[0].children
    on = probabilities >= threshold
    on[np.arange(len(on)), roots[probabilities[:, roots].argmax(axis=1)]] |= always_labels
    return forest.through_other_parents(on)


def best_threshold(probabilities: Array, truth: Array) -> float:
    """The one with the highest hierarchical F1, on held-out rows.

    With calibrated probabilities that is half the F1 which it reaches, which is
    steadier than the peak of the curve, which is flat.
    """
    order = np.argsort(-probabilities, axis=None)[: 20 * truth.sum() + 1]
    f1 = 2 * np.cumsum(truth.ravel()[order]) / (np.arange(1, len(order) + 1) + truth.sum())
    return float(f1.max()) / 2 or 0.5
