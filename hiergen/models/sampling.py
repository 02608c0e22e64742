"""Choosing rows: folds, held-out rows, and samples that keep classes learnable."""

from math import ceil

import numpy as np

from hiergen.arrays import Array

_ROWS_PER_CLASS = 3  # fewer say too little about a class


def folds(labels: Array, count: int, groups: Array | None = None) -> list[Array]:
    """The rows of each fold. Every fold has its share of each class, and no group is parted."""
    if count == 1:
        return [np.arange(len(labels))]
    firsts, group_of = _first_rows(np.arange(len(labels)) if groups is None else groups)
    fold_of = np.empty(len(firsts), int)
    fold_of[_by_class(labels[firsts], np.random.default_rng(0))] = np.arange(len(firsts)) % count
    return [np.flatnonzero(fold_of[group_of] == fold) for fold in range(count)]


def hold_out(
    labels: Array,
    groups: Array,
    count: int,
    rng: np.random.Generator,
    times: Array | None = None,
    real: int | None = None,
) -> tuple[Array, int]:
    """About `count` rows in whole groups: the latest, or else some of each class. Rows that would leave their class
    with none have to stay, and the second result counts those. Only the first `real` rows can be drawn."""
    if not count:
        return np.empty(0, int), 0
    drawn = _spread(labels[:real], groups[:real], count, rng) if times is None else _latest(times, groups[:real], count)
    sizes = np.bincount(labels)
    is_last = (np.bincount(labels[drawn], minlength=len(sizes)) == sizes)[labels[drawn]]
    return drawn[~is_last], int(is_last.sum())


def hold_out_multilabel(
    on: Array, groups: Array, count: int, rng: np.random.Generator, times: Array | None, real: int
) -> Array:
    """The same for (rows, labels) booleans. Groups that would leave a label with no row have to stay."""
    drawn, _ = hold_out(np.zeros_like(groups), groups, count, rng, times, real)
    is_lost = on[drawn].sum(axis=0) == on.sum(axis=0)
    return drawn[~np.isin(groups[drawn], groups[on[:, is_lost].any(axis=1)])]


def group_counts(labels: Array, groups: Array) -> Array:
    """How many groups each class has rows in."""
    classes = labels.max() + 1
    return np.bincount(np.unique(groups * classes + labels) % classes)


def at_most(rows: Array, count: int) -> Array:
    """So many of these rows, in order. It draws the same ones every time."""
    return rows if len(rows) <= count else np.sort(np.random.default_rng(0).permutation(rows)[:count])


def sample_rows(labels: Array, count: int, rng: np.random.Generator) -> Array:
    """About `count` rows, and a few of every class even if that makes more."""
    sizes = np.bincount(labels)
    quotas = np.maximum(np.round(sizes * count / len(labels)), _ROWS_PER_CLASS)
    deck = _by_class(labels, rng)
    places = np.arange(len(deck)) - (np.cumsum(sizes) - sizes)[labels[deck]]
    return np.sort(deck[places < quotas[labels[deck]]])


def sample_classes(labels: Array, cells: int, count: int, rng: np.random.Generator) -> Array:
    """About `count` rows at most, of so few classes that rows times classes stay within `cells`.

    The classes that have a single row are left out first.
    """
    order, sizes = rng.permutation(labels.max() + 1), np.bincount(labels)
    order = order[np.argsort(sizes[order] < 2, kind="stable")]
    kept = order[np.minimum(sizes[order].cumsum(), count) * (1 + np.arange(len(order))) <= cells]
    rows = np.flatnonzero(np.isin(labels, kept))
    return rows[sample_rows(labels[rows], count, rng)]


def _spread(labels: Array, groups: Array, count: int, rng: np.random.Generator) -> Array:
    firsts, group_of = _first_rows(groups)
    deck, sizes = _by_class(labels[firsts], rng), np.bincount(group_of)
    deck = deck[2 * sizes[deck] <= len(labels)]  # most rows must stay
    wanted = min(ceil(count * len(deck) / max(sizes[deck].sum(), 1)), len(deck))
    drawn = deck[((np.arange(wanted) + rng.random()) * len(deck) / max(wanted, 1)).astype(int)]
    return np.flatnonzero(np.isin(group_of, drawn))


def _latest(times: Array, groups: Array, count: int) -> Array:
    """A group is as late as its first row. Equal times stay together, and the earliest always stay."""
    starts = np.full(groups.max() + 1, times.max())
    np.minimum.at(starts, groups, times)
    ordered = np.sort(starts := starts[groups])
    return np.flatnonzero((starts >= ordered[-count]) & (starts > ordered[0]))


def _first_rows(groups: Array) -> tuple[Array, Array]:
    return np.unique(groups, return_index=True, return_inverse=True)[1:]


def _by_class(labels: Array, rng: np.random.Generator) -> Array:
    shuffled = rng.permutation(len(labels))
    return shuffled[np.argsort(labels[shuffled], kind="stable")]
