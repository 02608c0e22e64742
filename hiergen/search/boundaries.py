"""Class boundaries that the rows do not bear out: pairs that cannot be told apart, and classes of two populations."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from hiergen.arrays import Array, Matrix, class_means, dense
from hiergen.models.examples import Examples
from hiergen.models.out_of_fold import OutOfFold
from hiergen.search.evolution.clustering import centred_cosines
from hiergen.storage.schema import stored

_FEWEST = 5  # rows in each class of a pair
_CONFUSED = 0.25  # the share of a pair's rows that get the other class
_TOLD_APART, _Z = 0.8, 2.0  # an AUC that must be ruled out, and by how many standard errors
_FEWEST_IN_HALF, _SMALLEST_HALF, _MOST_ROWS = 8, 0.25, 300
_NEARER = 7  # other classes, or a third of them, that each half must be as like as it is like the other half
_AS_LIKE = 0.05  # a difference of cosines too small to count
_EXAMPLES = 3


@stored("merge")
@dataclass(frozen=True)
class Merge:
    first: int
    second: int
    auc: float  # the chance that the model ranks a row of each the right way round


@stored("division")
@dataclass(frozen=True)
class Division:
    leaf: int
    sizes: tuple[int, ...]  # of the two halves
    rows: tuple[tuple[int, ...], ...]  # the most typical of each
    nearest: tuple[int, ...]  # the other class that each is most like


def merges(answers: OutOfFold) -> list[Merge]:
    labels, sizes = answers.labels, np.bincount(answers.labels, minlength=answers.probabilities.shape[1])
    confusion = sparse.coo_array((np.ones(len(labels)), (labels, answers.predictions)), (len(sizes),) * 2).tocsr()
    pairs, found = sparse.triu(confusion + confusion.T, 1), []
    for first, second, confused in zip(pairs.row.tolist(), pairs.col.tolist(), pairs.data, strict=True):
        m, n = sizes[first], sizes[second]
        if min(m, n) >= _FEWEST and confused >= _CONFUSED * (m + n):
            rows = np.flatnonzero((labels == first) | (labels == second))
            one, other = dense(answers.probabilities[rows][:, [first, second]]).T
            odds, is_first = (one + 1e-9) / (other + 1e-9), labels[rows] == first
            auc = _auc(odds[is_first], odds[~is_first])
            is_one_population = (one + other).mean() > 0.5  # and not just two of many that are confused
            if is_one_population and auc + _Z * np.sqrt((m + n + 1) / (12 * m * n)) < _TOLD_APART:
                found.append(Merge(first, second, auc))
    return sorted(found, key=lambda merge: merge.auc)


def divisions(examples: Examples) -> list[Division]:
    """Classes whose rows fall into two halves, each no more like the other than it is like several other classes."""
    firsts = np.sort(np.unique(examples.groups, return_index=True)[1])
    firsts = firsts[~examples.is_name[firsts]]
    labels, means = examples.labels[firsts], class_means(examples.x, examples.labels)
    centre = np.asarray(means.mean(axis=0)).ravel()
    offsets, square = means @ centre, centre @ centre
    lengths = np.sqrt(np.maximum((means * means).sum(axis=1) - 2 * offsets + square, 1e-12))
    found = []
    for leaf in np.flatnonzero(np.bincount(labels) >= 2 * _FEWEST_IN_HALF).tolist():
        x = examples.x[rows := firsts[labels == leaf][:_MOST_ROWS]]
        sides = _sides(x)
        sizes = np.bincount(halves := (sides > 0).astype(int), minlength=2)
        if sizes.min() < max(_FEWEST_IN_HALF, _SMALLEST_HALF * len(rows)):
            continue
        own = dense(class_means(x, halves)) - centre
        own /= np.maximum(np.linalg.norm(own, axis=1, keepdims=True), 1e-12)
        cosines = (means @ own.T - own @ centre).T / lengths
        cosines[:, leaf] = -1
        if (cosines + _AS_LIKE > own[0] @ own[1]).sum(axis=1).min() >= min(_NEARER, max(len(lengths) // 3, 2)):
            order = rows[np.argsort(sides, kind="stable")].tolist()
            typical = tuple(order[:_EXAMPLES]), tuple(order[::-1][:_EXAMPLES])
            found.append(Division(leaf, tuple(sizes.tolist()), typical, tuple(cosines.argmax(axis=1).tolist())))
    return found


def _auc(higher: Array, lower: Array) -> float:
    """The share of pairs that are in the right order. A tie counts half."""
    return float(np.mean([np.searchsorted(np.sort(lower), higher, side) for side in ("left", "right")]) / len(lower))


def _sides(x: Matrix) -> Array:
    """Each row's place on the line along which the rows differ most, with 0 in the middle between two means."""
    sides = np.linalg.eigh(centred_cosines(dense(x @ x.T)))[1][:, -1]
    for _ in range(5):
        if sides.min() < 0 < sides.max():
            sides -= (sides[sides > 0].mean() + sides[sides <= 0].mean()) / 2
    return sides
