"""How good single-label predictions are. A true label below 0 is a class that training never saw."""

from collections.abc import Sequence
from math import sqrt

import numpy as np

from hiergen.arrays import Array
from hiergen.tree.hierarchy import Hierarchy

_Z = 1.959964  # for 95%


def mean_and_variance(values: Array, weights: Array, groups: Array) -> tuple[float, float]:
    """A weighted mean and its variance, where the rows of one group may err together."""
    shares = weights / (weights.sum() or 1)
    mean = (shares * values).sum()
    return float(mean), float(np.square(np.bincount(groups, shares * (values - mean))).sum())


def accuracy_interval(is_right: Array, groups: Array) -> tuple[float, float]:
    """Wilson's interval, for as many independent rows as these are worth (their design effect)."""
    count, mean, sizes = len(is_right), is_right.mean(), np.unique(groups, return_counts=True)[1]
    worst = np.square(sizes).sum() / count  # if the rows of each group were all right or all wrong
    variance = mean_and_variance(is_right, np.ones(count), groups)[1]
    measured = count * variance / (mean * (1 - mean)) if 0 < mean < 1 else worst
    total = count / np.clip(measured + worst / len(sizes), 1, worst)  # few groups say little about their variance
    return wilson_interval(float(mean * total), float(total))


def wilson_interval(right: float, total: float) -> tuple[float, float]:
    centre = (right + _Z**2 / 2) / (total + _Z**2)
    half = _Z * sqrt(right * (total - right) / total + _Z**2 / 4) / (total + _Z**2)
    return max(centre - half, 0), min(centre + half, 1)


def macro_f1(truth: Array, predicted: Array) -> float:
    """The mean F1 of the classes that are either true or predicted."""
    from sklearn.metrics import f1_score

    return float(f1_score(truth, predicted, average="macro"))


def by_class(names: Sequence[str], truth: Array, predicted: Array) -> dict[str, dict[str, float]]:
    """For each class that is true or predicted, from places in `names` or from (rows, names) indicators."""
    from sklearn.metrics import precision_recall_fscore_support

    places = np.union1d(truth, predicted) if truth.ndim == 1 else np.flatnonzero((truth | predicted).any(axis=0))
    scores = precision_recall_fscore_support(truth, predicted, labels=places, zero_division=0)
    lines = zip(*(own.tolist() for own in scores), strict=True)
    return {
        names[place]: dict(zip(("precision", "recall", "f1", "rows"), line, strict=True))
        for place, line in zip(map(int, places), lines, strict=True)
    }


def hierarchical_f1(truth: Array, predicted: Array, tree: Hierarchy) -> float:
    """The F1 of the nodes on the predicted path against those on the true one, pooled over rows."""
    paths = {leaf: set(tree.path(leaf)[1:]) if leaf >= 0 else {leaf} for leaf in {*truth.tolist(), *predicted.tolist()}}
    pairs = [(paths[one], paths[other]) for one, other in zip(truth.tolist(), predicted.tolist(), strict=True)]
    return 2 * sum(len(one & other) for one, other in pairs) / sum(len(one) + len(other) for one, other in pairs)


def mcnemar(is_right: Array, rival_is_right: Array, groups: Array) -> dict[str, float]:
    """The rows that only one of two classifiers gets right, and the exact two-sided p-value of the difference.

    In the test, each group counts once, for the classifier that gets more of its rows right.
    """
    from scipy.special import bdtr

    gains = is_right.astype(int) - rival_is_right
    won, lost = ((sign * np.bincount(groups, gains) > 0).sum() for sign in (1, -1))
    p = min(2 * float(bdtr(min(won, lost), won + lost, 0.5)), 1.0) if won + lost else 1.0
    return {"wins": int((gains > 0).sum()), "losses": int((gains < 0).sum()), "p": p}


def figures(truth: Array, predicted: Array, groups: Array, given: Hierarchy | None) -> dict[str, object]:
    return {
        "accuracy": float(np.mean(truth == predicted)),
        "interval": list(accuracy_interval(truth == predicted, groups)),
        "macro_f1": macro_f1(truth, predicted),
        "hierarchical_f1": hierarchical_f1(truth, predicted, given) if given else None,
    }
