"""Choosing a tree, or a blend of trees, from their log-probabilities on rows that played no part in making them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hiergen.arrays import Array
from hiergen.models.examples import UNSEEN, Examples
from hiergen.models.metrics import mean_and_variance
from hiergen.models.sampling import folds
from hiergen.parallel import parallel_map
from hiergen.solvers import softmax

FOLDS = 4  # for cross-fitting the choice

_WORTH_A_TREE = 0.002  # of the log loss
_CONTENDERS = 32  # of each row's classes, the likeliest; the others have next to no part in weighing trees
_FLOOR = -30.0
_CLEAR = 1.645  # standard errors
_WORTH_CHANGING = 0.003  # the accuracy that changes must gain together
_ENOUGH = 0.8  # of the best tree's gain


class Choice(NamedTuple):
    winner: int  # the best single tree
    weights: Array  # of each tree in the model, and last of the log of class size


class Figures(NamedTuple):
    """How some trees do on some rows."""

    losses: Array  # (trees, rows), like the next
    errors: Array
    weights: Array  # of the rows
    groups: Array

    def joined(self, more: "Figures") -> "Figures":
        return Figures(
            *map(np.hstack, zip(self, more._replace(groups=more.groups + self.groups.max() + 1), strict=True))
        )


class Front(NamedTuple):
    """Says that the finalists are one tree with more and more changes."""

    is_corrected: bool  # the second only corrects misfiled classes
    more: Figures | None = None  # on other rows that had no part in finding the changes


class Chooser:
    """`tables` are each tree's (rows, classes) log-probabilities. One of the first `finalists` must be the winner."""

    def __init__(
        self,
        tables: Sequence[Array],
        finalists: int,
        log_sizes: Array,
        rows: Examples,
        may_blend: bool,
        front: Front | None = None,
    ) -> None:
        sizes = np.broadcast_to(log_sizes, tables[0].shape)
        self._covariates = np.stack([*(np.maximum(table, _FLOOR) for table in tables), sizes], axis=1, dtype=np.float32)
        self._contenders = _contenders(self._covariates, rows.labels)
        self._losses, self._errors = losses_and_errors(tables[:finalists], rows.labels)
        self._rows, self._truth, self._may_blend, self._front = rows, rows.labels, may_blend, front

    def cross_fit(self, threads: int) -> tuple[Choice, Array, Array]:
        """The choice on all rows, and the classes that the winner and the model give each row.

        For those, each fold gets a choice of its own, made on the other folds. So no row's label has a part in its
        prediction, and the accuracy is not flattered by the choice.
        """
        groups = self._rows.groups
        parts = folds(np.zeros_like(groups), FOLDS, groups)
        final, *choices = parallel_map(self._choose_without, [groups[:0], *parts], threads)
        by_winner, by_model = np.empty((2, len(groups)), int)
        for rows, (winner, weights) in zip(parts, choices, strict=True):
            by_winner[rows] = self._covariates[rows, winner].argmax(axis=1)
            by_model[rows] = _weighted(weights, self._covariates[rows]).argmax(axis=1)
        return final, by_winner, by_model

    def _choose_without(self, left_out: Array) -> Choice:
        row_weights = (self._truth != UNSEEN) * self._rows.weights
        row_weights[left_out] = 0
        winner = best_tree(Figures(self._losses, self._errors, row_weights, self._rows.groups), self._front)
        if self._may_blend:
            between = range(1, len(self._losses) - 1) if self._front else ()  # they add nothing to the front's two ends
            trees = [tree for tree in range(self._covariates.shape[1] - 1) if tree not in between]
            if (weights := blend(self._contenders, row_weights, trees))[:-1].any():
                return Choice(winner, weights)
        return Choice(winner, np.eye(self._covariates.shape[1])[winner])


def best_tree(figures: Figures, front: Front | None) -> int:
    """On a front, the first tree that is as good as the best.

    Corrections must not clearly harm, and other changes must help.
    """
    losses, errors, row_weights, groups = figures.joined(front.more) if front and front.more else figures
    if not front:
        return int((losses @ row_weights).argmin())

    def gain(table: Array, before: int, after: int) -> tuple[float, float]:
        mean, variance = mean_and_variance(table[before] - table[after], row_weights, groups)
        return mean, variance**0.5

    mean, noise = gain(losses, 0, int(front.is_corrected))
    first = int(front.is_corrected and mean >= -_CLEAR * noise)
    best = first + int((losses[first:] @ row_weights).argmin())
    mean, noise = gain(errors, first, best)
    if mean < max(_CLEAR * noise, _WORTH_CHANGING):
        return first
    slack = (1 - _ENOUGH) * gain(losses, first, best)[0]
    shortfalls = (gain(losses, place, best) for place in range(first, best + 1))
    return first + next(place for place, (mean, noise) in enumerate(shortfalls) if mean <= min(noise, slack))


def losses_and_errors(tables: Sequence[Array], truth: Array) -> Array:
    """(2, trees, rows), from each tree's (rows, classes) log-probabilities."""
    return np.array([[brier(own, truth) for own in tables], [own.argmax(axis=1) != truth for own in tables]], float)


def brier(log_probabilities: Array, truth: Array) -> Array:
    """Each row's squared error of the probabilities. It tracks accuracy, with less noise."""
    errors = np.exp(log_probabilities)
    errors[np.arange(len(truth)), truth] -= 1
    return np.square(errors).sum(axis=1)


def blend(covariates: Array, row_weights: Array, trees: Sequence[int]) -> Array:
    """The weight of each covariate: the trees' log-probabilities, and last the log of class size.

    Each row's true class comes first. The trees join one by one, each time the one that adds most, while that pays.
    """
    members: list[int] = []
    weights, loss = np.zeros(len(covariates)), np.inf
    while fits := {tree: _fit(covariates, row_weights, [*members, tree]) for tree in trees if tree not in members}:
        best = min(fits, key=lambda tree: fits[tree].log_loss)
        if fits[best].log_loss >= (1 - _WORTH_A_TREE) * loss:
            break
        members.append(best)
        weights[[*members, -1]], loss = fits[best].weights, fits[best].log_loss
    return weights


def _fit(covariates: Array, row_weights: Array, trees: list[int]) -> softmax.Posterior:
    count = len(trees)
    prior = softmax.Prior(
        mean=np.array([1 / count] * count + [0]),
        precision=np.diag(np.array([0.5 / count] * count + [0.3]) ** -2),
        low=np.array([0.0] * count + [-1]),
        high=np.array([2.0] * count + [1]),
    )
    return softmax.fit(covariates[[*trees, -1]], np.zeros(len(row_weights), int), row_weights, prior)


def _contenders(covariates: Array, truth: Array) -> Array:
    """(covariates, contenders, rows): each row's true class, and then its likeliest rivals."""
    merits = covariates[:, :-1].mean(axis=1)
    merits[np.arange(len(truth)), truth] = np.inf
    contenders = np.argsort(-merits, kind="stable")[:, None, :_CONTENDERS]
    return np.moveaxis(np.take_along_axis(covariates, contenders, axis=2), 0, -1).copy()


def _weighted(weights: Array, covariates: Array) -> Array:
    return np.einsum("c,rck->rk", weights.astype(np.float32), covariates)
