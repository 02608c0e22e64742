"""Cheap views first: a row that the first view is sure of is never shown to the others."""

from collections.abc import Callable

import numpy as np

from hiergen.arrays import Array, Features, take_rows

COSTLY = "encoder"  # the view that is worth skipping
ENOUGH_ROWS = 100  # to tell for which rows

_AFFORDABLE_LOSS = 0.0015  # of accuracy


def sure_from(confidences: Array, loss: float) -> float:
    """The first view's lowest confidence that may be trusted, if trusting it on all these new rows loses this much.

    Few rows lose anything, so their loss is spread over all rows, in proportion to the first view's doubt.
    """
    doubts = np.sort(1 - confidences)
    return 1 - float(doubts[loss * np.cumsum(doubts) <= _AFFORDABLE_LOSS * doubts.sum()].max(initial=0))


def completed(first: Array, sure: float, x: Features, by_all_views: Callable[[Features], Array]) -> Array:
    """`first` holds the first view's answers, and in a last column its confidence."""
    if len(unsure := np.flatnonzero(first[:, -1] < sure)):
        first[unsure, :-1] = by_all_views(take_rows(x, unsure))
    return first[:, :-1]
