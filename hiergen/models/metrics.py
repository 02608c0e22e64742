"""How good single-label predictions are. A true label below 0 is a class that training never saw."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hiergen.arrays import Array, Matrix, row_numbers
from hiergen.tree.hierarchy import Hierarchy

Z_95 = 1.959964  # standard errors on each side of a 95% interval
_TOP = (1, 3, 5, 10)


def mean_and_variance(values: Array, weights: Array, groups: Array) -> tuple[float, float]:
    """A weighted mean and its variance, where the rows of one group may err together."""
    shares = weights / (weights.sum() or 1)
    mean = (shares * values).sum()
    return float(mean), float(np.square(np.bincount(groups, shares * (values - mean))).sum())


def accuracy_interval(is_right: Array, groups: Array, weights: Array | None = None) -> tuple[float, float]:
    """Wilson's interval, for as many independent rows as these are worth (their design effect)."""
    weights = np.ones(len(is_right)) if weights is None else weights / weights.mean()
    count, sizes = len(is_right), np.bincount(np.unique(groups, return_inverse=True)[1], weights)
    mean, variance = mean_and_variance(is_right, weights, groups)
    worst = np.square(sizes).sum() / count  # if the rows of each group were all right or all wrong
    measured = count * variance / (mean * (1 - mean)) if 0 < is_right.sum() < count else worst
    total = count / np.clip(measured + worst / len(sizes), 1, worst)  # few groups say little about their variance
    low, high = wilson_interval(min(mean, 1) * total, total)
    return float(low), float(high)


def wilson_interval(right: Any, total: Any, z: float = Z_95) -> tuple[Any, Any]:
    """Of numbers, or of arrays."""
    centre = (right + z**2 / 2) / (total + z**2)
    half = z * np.sqrt(right * (total - right) / total + z**2 / 4) / (total + z**2)
    return np.maximum(centre - half, 0), np.minimum(centre + half, 1)


def macro_f1(truth: Array, predicted: Array, weights: Array | None = None) -> float:
    """The mean F1 of the classes that are either true or predicted."""
    classes, (true, found) = np.unique([truth, predicted], return_inverse=True)
    right = np.bincount(true, (true == found) * (1 if weights is None else weights), len(classes))
    both = np.bincount(true, weights, len(classes)) + np.bincount(found, weights, len(classes))
    return float(np.mean(2 * right / np.where(both, both, 1)))


def by_class(
    names: Sequence[str], truth: Array, predicted: Array, weights: Array | None = None
) -> dict[str, dict[str, float]]:
    """For each class that is true or predicted, from places in `names` or from (rows, names) indicators."""
    from sklearn.metrics import precision_recall_fscore_support

    places = np.union1d(truth, predicted) if truth.ndim == 1 else np.flatnonzero((truth | predicted).any(axis=0))
    scores = precision_recall_fscore_support(truth, predicted, labels=places, zero_division=0, sample_weight=weights)
    lines = zip(*(own.tolist() for own in scores), strict=True)
    return {
        names[place]: dict(zip(("precision", "recall", "f1", "rows"), line, strict=True))
        for place, line in zip(map(int, places), lines, strict=True)
    }


def hierarchical_f1(truth: Array, predicted: Array, tree: Hierarchy, weights: Array | None = None) -> float:
    """The F1 of the nodes on the predicted path against those on the true one, pooled over rows."""
    paths = {leaf: set(tree.path(leaf)[1:]) if leaf >= 0 else {leaf} for leaf in {*truth.tolist(), *predicted.tolist()}}
    pairs = [(paths[one], paths[other]) for one, other in zip(truth.tolist(), predicted.tolist(), strict=True)]
    shared, total = np.average([(len(one & other), len(one) + len(other)) for one, other in pairs], 0, weights)
    return float(2 * shared / total)


def top_k(probabilities: Matrix, truth: Array, weights: Array | None) -> dict[str, float]:
    """The share of rows whose class is among the k likeliest, from sparse probabilities that hold those."""
    own, rows = probabilities[np.arange(len(truth)), np.maximum(truth, 0)], row_numbers(probabilities)
    is_ahead = (probabilities.data > own[rows]) | (probabilities.data == own[rows]) & (
        probabilities.indices < truth[rows]
    )
    ranks = np.where((truth >= 0) & (own > 0), np.bincount(rows, is_ahead, len(truth)), np.inf)
    return {str(k): float(np.average(ranks < k, weights=weights)) for k in _TOP}


def calibration(confidences: Array, is_right: Array, weights: Array | None) -> dict[str, Any]:
    """Accuracy in each tenth of confidence, and the mean gap between the two (the expected calibration error)."""
    weights = np.ones(len(is_right)) if weights is None else weights
    tenths, bins, gap = np.minimum(confidences * 10, 9).astype(int), [], 0.0
    for tenth in np.unique(tenths).tolist():
        own = tenths == tenth
        confidence, accuracy = np.average([confidences[own], is_right[own]], 1, weights[own]).tolist()
        bins.append({"from": tenth / 10, "rows": int(own.sum()), "confidence": confidence, "accuracy": accuracy})
        gap += abs(confidence - accuracy) * weights[own].sum()
    return {"error": float(gap / weights.sum()), "bins": bins}


def mcnemar(is_right: Array, rival_is_right: Array, groups: Array) -> dict[str, float]:
    """The rows that only one of two classifiers gets right, and the exact two-sided p-value of the difference.

    In the test, each group counts once, for the classifier that gets more of its rows right.
    """
    from scipy.special import bdtr

    gains = is_right.astype(float) - rival_is_right
    won, lost = ((sign * np.bincount(groups, gains) > 0).sum() for sign in (1, -1))
    p = min(2 * float(bdtr(min(won, lost), won + lost, 0.5)), 1.0) if won + lost else 1.0
    return {"wins": int((gains > 0).sum()), "losses": int((gains < 0).sum()), "p": p}


def figures(
    truth: Array, predicted: Array, groups: Array, given: Hierarchy | None, weights: Array | None = None
) -> dict[str, Any]:
    return {
        "accuracy": float(np.average(truth == predicted, weights=weights)),
        "interval": list(accuracy_interval(truth == predicted, groups, weights)),
        "macro_f1": macro_f1(truth, predicted, weights),
        "hierarchical_f1": hierarchical_f1(truth, predicted, given, weights) if given else None,
    }
