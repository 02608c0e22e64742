"""From margins to P(node on | parent on), by logistic regression on held-out margins (Platt's method)."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hiergen.arrays import Array
from hiergen.models.multilabel.forest import Forest
from hiergen.models.multilabel.held_out import HeldOut
from hiergen.solvers.softmax import Prior, fit_binary
from hiergen.storage.schema import stored

TYPICAL_SLOPE = 3.0  # a row on an SVM's margin is right 19 times in 20

_TYPICAL = np.array([TYPICAL_SLOPE, 0.0, 0.0])
_POOLING_ROUNDS = 10

Problems = dict[int, tuple[Array, Array, Array]]  # by node: terms, targets and row weights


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
    prior: Prior | None = None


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
    coefficients, problems = _problems(forest, held_out, map(_terms, held_out), _TYPICAL)
    loss = 0.0
    for node, (terms, is_on, weights) in problems.items():
        targets = np.where(is_on, 1 - 1 / (is_on.sum() + 2), 1 / (len(is_on) - is_on.sum() + 2))
        vague = Prior(_TYPICAL[:1], np.array([[1e-6]]))
        coefficients[node, :1], _, node_loss = fit_binary(terms[:, :1].copy(), targets, weights, vague, vague.mean)
        loss += node_loss
    return Calibrated(NodeCalibration(coefficients), loss)


def pooled_platt(forest: Forest, held_out: list[HeldOut], prior: Prior | None = None) -> Calibrated:
    """All three coefficients, under a normal prior that by default is itself fitted to the nodes (empirical Bayes).

    So a rare node borrows from the others, and siblings compete only as far as the data show that they do.
    """
    coefficients, problems = _problems(forest, held_out, map(_terms, held_out), _TYPICAL)
    prior, loss = _fit_pooled(coefficients, problems, _TYPICAL, prior)
    return Calibrated(NodeCalibration(coefficients), loss, prior)


def view_shares(forest: Forest, views: Sequence[list[HeldOut]]) -> tuple[Array, float]:
    """(views, nodes): how much each view's margin counts at each node. And the log loss that they reach."""
    typical = np.append(np.full(len(views), TYPICAL_SLOPE / len(views)), 0)
    terms = (_stacked(*(own.margins for own in family)) for family in zip(*views, strict=True))
    coefficients, problems = _problems(forest, views[0], terms, typical)
    _, loss = _fit_pooled(coefficients, problems, typical)
    slopes = np.maximum(coefficients[:, :-1].T, 1e-6)
    return slopes / slopes.sum(axis=0), loss


def _fit_pooled(
    coefficients: Array, problems: Problems, typical: Array, fixed: Prior | None = None
) -> tuple[Prior, float]:
    """Fills in the coefficients, and returns the prior and the log loss."""
    nodes, one = list(problems), np.eye(len(typical))
    prior, losses = fixed or Prior(typical, one / 4), np.zeros(0)
    for _ in range((1 if fixed else _POOLING_ROUNDS) if nodes else 0):
        fits = [fit_binary(*problems[node], prior, coefficients[node]) for node in nodes]
        found, precisions, losses = map(np.array, zip(*fits, strict=True))
        coefficients[nodes] = found
        mean = (found.sum(axis=0) + typical) / (len(nodes) + 1)  # one imagined node steadies a tiny forest
        spread = ((found - mean).T @ (found - mean) + np.linalg.inv(precisions).sum(axis=0) + one) / (len(nodes) + 1)
        prior = Prior(mean, np.linalg.inv(spread))
    return prior, float(losses.sum())


def _problems(
    forest: Forest, held_out: list[HeldOut], terms: Iterable[Array], typical: Array
) -> tuple[Array, Problems]:
    """Coefficients that settle the one-sided nodes, and a problem for each other node."""
    coefficients, problems = np.tile(typical, (len(forest), 1)), {}
    for family, (_, labels, weights), by_child in zip(forest.families, held_out, terms, strict=True):
        for node, own, is_on in zip(family.children, by_child, labels.T, strict=True):
            if not is_on.any() or is_on.all():
                coefficients[node, -1] = np.inf if is_on.any() else -np.inf
            else:  # with a side's only row held out, the machine never saw that side, and its margin says nothing
                has_company = np.where(is_on, is_on.sum(), (~is_on).sum()) > 1
                problems[node] = own[has_company], is_on[has_company].astype(float), weights[has_company]
    return coefficients, problems


def _terms(family: HeldOut) -> Array:
    return _stacked(family.margins, best_sibling(family.margins))


def _stacked(*margins: Array) -> Array:
    """(children, rows, terms), where the last term is 1."""
    return np.stack([*(own.T for own in margins), np.ones_like(margins[0].T)], axis=-1, dtype=float)
