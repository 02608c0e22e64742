"""How good single-label predictions are. A true label below 0 is a class that training never saw."""

from math import sqrt

import numpy as np

from hiergen.arrays import Array
from hiergen.tree.hierarchy import Hierarchy

_Z = 1.959964  # for 95%


def wilson_interval(right: int, total: int) -> tuple[float, float]:
    centre = (right + _Z**2 / 2) / (total + _Z**2)
    half = _Z * sqrt(right * (total - right) / total + _Z**2 / 4) / (total + _Z**2)
    return max(centre - half, 0), min(centre + half, 1)


def macro_f1(truth: Array, predicted: Array) -> float:
    """The mean F1 of the classes that are either true or predicted."""
    _, codes = np.unique([truth, predicted], return_inverse=True)
    occurrences = np.bincount(codes.ravel())
    hits = np.bincount(codes.reshape(2, -1)[0, truth == predicted], minlength=len(occurrences))
    return float(np.mean(2 * hits / occurrences))


def hierarchical_f1(truth: Array, predicted: Array, tree: Hierarchy) -> float:
    """The F1 of the nodes on the predicted path against those on the true one, pooled over rows."""
    paths = {leaf: set(tree.path(leaf)[1:]) if leaf >= 0 else {leaf} for leaf in {*truth.tolist(), *predicted.tolist()}}
    pairs = [(paths[one], paths[other]) for one, other in zip(truth.tolist(), predicted.tolist(), strict=True)]
    return 2 * sum(len(one & other) for one, other in pairs) / sum(len(one) + len(other) for one, other in pairs)


def mcnemar(is_right: Array, rival_is_right: Array) -> dict[str, float]:
    """The rows that only one of two classifiers gets right, and the exact two-sided p-value of the difference."""
    from scipy.special import bdtr

    wins, losses = int((is_right > rival_is_right).sum()), int((is_right < rival_is_right).sum())
    p = min(2 * float(bdtr(min(wins, losses), wins + losses, 0.5)), 1.0) if wins + losses else 1.0
    return {"wins": wins, "losses": losses, "p": p}


def figures(truth: Array, predicted: Array, given: Hierarchy | None) -> dict[str, object]:
    right = int((truth == predicted).sum())
    return {
        "accuracy": right / len(truth),
        "interval": list(wilson_interval(right, len(truth))),
        "macro_f1": macro_f1(truth, predicted),
        "hierarchical_f1": hierarchical_f1(truth, predicted, given) if given else None,
    }
