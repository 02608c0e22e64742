"""From margins to P(node on | parent on), by logistic regression on held-out margins (Platt's method)."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hiergen.arrays import Array
from hiergen.models.multilabel.forest import Forest
from hiergen.models.multilabel.svm import HeldOut
from hiergen.solvers.softmax import fit_binary
from hiergen.storage.schema import stored

_TYPICAL = np.array([3.0, 0.0, 0.0])  # a row on an SVM's margin is right 19 times in 20
_POOLING_ROUNDS = 10


@stored("node-calibration")
@dataclass(frozen=True)
class NodeCalibration:
    """log odds = slope * margin + rivalry * (the best sibling's margin) + intercept."""

    coefficients: Array  # (nodes, 3). The intercept is infinite at a node that is always off, or always on.

    def log_odds(self, forest: Forest, margins: Array) -> Array:
        slopes, rivalries, intercepts = self.coefficients.T
        log_odds = np.asfortranarray(slopes * margins + intercepts)
        if rivalries.any():
            for _, children in forest.families:
                log_odds[:, children] += rivalries[children] * best_sibling(margins[:, children])
        return log_odds


class Calibrated(NamedTuple):
    calibration: NodeCalibration
    log_loss: float  # of the held-out margins


def best_sibling(margins: Array) -> Array:
    """For each column the largest of the others, or 0 for an only child."""
    if margins.shape[1] == 1:
        return np.zeros_like(margins)
    second, first = np.hsplit(np.partition(margins, -2, axis=1)[:, -2:], 2)
    return np.where(margins == first, second, first)


def uncalibrated(is_ever_on: Array) -> NodeCalibration:
    """One fixed sigmoid for all nodes, which keeps the sign of each margin."""
    coefficients = np.tile(_TYPICAL, (len(is_ever_on), 1))
    coefficients[~is_ever_on, 2] = -np.inf
    return NodeCalibration(coefficients)


def platt_slopes(forest: Forest, held_out: list[HeldOut]) -> Calibrated:
    """As published: a slope alone, at each node on its own, fitted to Platt's softened targets."""
    coefficients, problems = _problems(forest, held_out)
    loss = 0.0
    for node, (terms, is_on, weights) in problems.items():
        targets = np.where(is_on, 1 - 1 / (is_on.sum() + 2), 1 / (len(is_on) - is_on.sum() + 2))
        slope, vague = _TYPICAL[:1], np.array([[1e-6]])
        coefficients[node, :1], _, node_loss = fit_binary(terms[:, :1].copy(), targets, weights, slope, vague, slope)
        loss += node_loss
    return Calibrated(NodeCalibration(coefficients), loss)


def pooled_platt(forest: Forest, held_out: list[HeldOut]) -> Calibrated:
    """All three coefficients, under a normal prior that is itself fitted to the nodes (empirical Bayes).

    So a rare node borrows from the others, and siblings compete only as far as the data show that they do.
    """
    coefficients, problems = _problems(forest, held_out)
    if not problems:
        return Calibrated(NodeCalibration(coefficients), 0.0)
    nodes, mean, spread = list(problems), _TYPICAL, 4 * np.eye(3)
    for _ in range(_POOLING_ROUNDS):
        precision = np.linalg.inv(spread)
        fits = [fit_binary(*problems[node], mean, precision, coefficients[node]) for node in nodes]
        found, precisions, losses = map(np.array, zip(*fits, strict=True))
        coefficients[nodes] = found
        mean = (found.sum(axis=0) + _TYPICAL) / (len(nodes) + 1)  # one imagined node steadies a tiny forest
        spread = ((found - mean).T @ (found - mean) + np.linalg.inv(precisions).sum(axis=0) + np.eye(3)) / (
            len(nodes) + 1
        )
    return Calibrated(NodeCalibration(coefficients), float(losses.sum()))


def _problems(forest: Forest, held_out: list[HeldOut]) -> tuple[Array, dict[int, tuple[Array, Array, Array]]]:
    """Coefficients that settle the one-sided nodes, and for each other node its terms, targets and row weights."""
    coefficients = np.tile(_TYPICAL, (len(forest), 1))
    problems: dict[int, tuple[Array, Array, Array]] = {}
    for node, terms, is_on, weights in _nodes(forest, held_out):
        if not is_on.any() or is_on.all():
            coefficients[node, 2] = np.inf if is_on.any() else -np.inf
        else:  # with a side's only row held out, the machine never saw that side, and its margin says nothing
            has_company = np.where(is_on, is_on.sum(), (~is_on).sum()) > 1
            problems[node] = terms[has_company], is_on[has_company].astype(float), weights[has_company]
    return coefficients, problems


def _nodes(forest: Forest, held_out: list[HeldOut]) -> Iterator[tuple[int, Array, Array, Array]]:
    for family, (margins, labels, weights) in zip(forest.families, held_out, strict=True):
        terms = np.stack([margins.T, best_sibling(margins).T, np.ones_like(margins.T)], axis=-1)
        yield from zip(family.children, terms, labels.T, [weights] * len(terms), strict=True)
