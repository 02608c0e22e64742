"""The H-loss, its costs, and the measures to read beside it. All take legal (rows, nodes) multilabels."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from hiergen.arrays import Array
from hiergen.errors import InputError
from hiergen.models.multilabel.forest import Forest

# "unit", "normalised", or costs by node name, where a node that is left out costs 1.
Costs: TypeAlias = str | Mapping[Any, float]


def node_costs(forest: Forest, costs: Costs) -> Array:
    if isinstance(costs, Mapping):
        return given_costs(forest, costs)
    if not isinstance(costs, str) or costs not in ("unit", "normalised"):
        raise InputError(f"costs must be 'unit', 'normalised' or a cost for each node name, not {costs!r}")
    return np.ones(len(forest)) if costs == "unit" else normalised_costs(forest)


def normalised_costs(forest: Forest) -> Array:
    """The roots share a cost of 1, and a node's cost is split equally among its children."""
    shares = np.empty((1, len(forest)))
    for _, children in forest.families:
        shares[:, children] = 1 / len(children)
    return forest.path_products(shares)[0]


def given_costs(forest: Forest, by_name: Mapping[Any, float]) -> Array:
    costs = np.ones(len(forest))
    for name, cost in by_name.items():
        if not (isinstance(cost, Real) and 0 <= cost < math.inf):
            raise InputError(f"the cost of {name!r} must be a number, at least 0, not {cost!r}")
        costs[forest.node(name)] = cost
    return costs


def first_mistakes(forest: Forest, truth: Array, predicted: Array) -> Array:
    """The nodes that are wrong while all their ancestors are right."""
    right = truth == predicted
    return ~right & forest.of_parent(forest.path_products(right))


def h_loss(forest: Forest, truth: Array, predicted: Array, costs: Array) -> float:
    return float(first_mistakes(forest, truth, predicted).sum(axis=0) @ costs / len(truth))


def h_loss_by_depth(forest: Forest, truth: Array, predicted: Array, costs: Array) -> Array:
    """The parts of the H-loss, from the roots down. They add up to it."""
    return np.bincount(forest.depths, first_mistakes(forest, truth, predicted).sum(axis=0) * costs) / len(truth)


def expected_h_loss(forest: Forest, conditionals: Array, predicted: Array, costs: Array) -> Array:
    """Each row's mean H-loss when a node whose parent is on is itself on with probability `conditionals`."""
    ancestors_agree = forest.of_parent(forest.path_products(conditionals * predicted))
    wrong = np.where(predicted, 1 - conditionals, conditionals)
    return (ancestors_agree * wrong) @ costs


def hierarchical_precision(truth: Array, predicted: Array) -> float:
    return float((truth & predicted).sum() / max(predicted.sum(), 1))


def hierarchical_recall(truth: Array, predicted: Array) -> float:
    return float((truth & predicted).sum() / max(truth.sum(), 1))


def hierarchical_f1(truth: Array, predicted: Array) -> float:
    return float(2 * (truth & predicted).sum() / max(truth.sum() + predicted.sum(), 1))


def pooled_au_prc(truth: Array, probabilities: Array) -> float:
    """The area under one precision-recall curve over every pair of a row and a node, as average precision."""
    from sklearn.metrics import average_precision_score

    return float(average_precision_score(truth.ravel(), probabilities.ravel())) if truth.any() else 0.0


def row_merits(forest: Forest, truth: Array, predicted: Array, costs: Array | None) -> Array:
    """A figure for each row, so that trees can be compared with a standard error.

    Their mean is the hierarchical F1 or, given costs, the share that is avoided of the H-loss of predicting nothing.
    """
    if costs is not None:
        nothing = h_loss(forest, truth, np.zeros_like(truth), costs)
        return 1 - first_mistakes(forest, truth, predicted) @ costs / (nothing or 1)
    f1, sizes = hierarchical_f1(truth, predicted), truth.sum(axis=1) + predicted.sum(axis=1)
    return f1 + (2 * (truth & predicted).sum(axis=1) - f1 * sizes) / (sizes.mean() or 1)  # the delta method
