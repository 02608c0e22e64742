"""Choosing rows: folds, held-out rows, and samples that keep classes learnable."""

import numpy as np

from hiergen.arrays import Array

_ROWS_PER_CLASS = 3  # fewer say too little about a class


def deal(labels: Array, hands: int) -> list[Array]:
    """The rows dealt like cards, class by class, so that every hand has its share of each class."""
    if hands == 1:
        return [np.arange(len(labels))]
    deck = _by_class(labels, np.random.default_rng(0))
    return [np.sort(deck[hand::hands]) for hand in range(hands)]


def hold_out(labels: Array, count: int, rng: np.random.Generator) -> tuple[Array, int]:
    """About `count` rows, spread over the classes, that leave every class at least one row; and how many more
    were drawn but had to stay, because they are the only row of their class."""
    deck = _by_class(labels, rng)
    drawn = deck[((np.arange(count) + rng.random()) * len(deck) / max(count, 1)).astype(int)]
    sizes = np.bincount(labels)
    is_last = (np.bincount(labels[drawn], minlength=len(sizes)) == sizes)[labels[drawn]]
    return np.sort(drawn[~is_last]), int(is_last.sum())


def sample_rows(labels: Array, count: int, rng: np.random.Generator) -> Array:
    """About `count` rows, and a few of every class even if that makes more."""
    sizes = np.bincount(labels)
    quotas = np.maximum(np.round(sizes * count / len(labels)), _ROWS_PER_CLASS)
    deck = _by_class(labels, rng)
    places = np.arange(len(deck)) - (np.cumsum(sizes) - sizes)[labels[deck]]
    return np.sort(deck[places < quotas[labels[deck]]])


def sample_classes(labels: Array, classes: int, count: int, rng: np.random.Generator) -> Array:
    """About `count` rows of at most `classes` classes, leaving out first those that have a single row."""
    order = rng.permutation(labels.max() + 1)
    kept = order[np.argsort(np.bincount(labels)[order] < 2, kind="stable")][:classes]
    rows = np.flatnonzero(np.isin(labels, kept))
    return rows[sample_rows(labels[rows], count, rng)]


def _by_class(labels: Array, rng: np.random.Generator) -> Array:
    shuffled = rng.permutation(len(labels))
    return shuffled[np.argsort(labels[shuffled], kind="stable")]
