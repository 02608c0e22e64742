"""From data sets to feature matrices, labels and groups."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from hiergen.arrays import Array
from hiergen.data import Dataset
from hiergen.data.dates import time_order
from hiergen.data.groups import Grouping, group_rows
from hiergen.errors import InputError
from hiergen.features import View, fit_view, recipes
from hiergen.options.settings import Settings
from hiergen.run.partners import encoder_of, partner_views
from hiergen.search.strategies import preset_of
from hiergen.search.study import Split, Study
from hiergen.tree.taxonomy import Taxonomy

Encode = Callable[[Dataset], tuple[Array, Taxonomy | None]]  # the labels, as a Split has them


def fit_views(
    settings: Settings, learnt: Dataset, classes: int, like: Mapping[str, View] | None = None, alone: bool = False
) -> tuple[dict[str, View], tuple[str, ...]]:
    """The views worth trying, and which of them are partners: none, if the main one is to be `alone`.

    `like` are an earlier model's views, if they are to be made again, and no others tried.
    """
    if like:
        return {name: view.refitted(learnt) for name, view in like.items()}, ()
    views = {name: fit_view(learnt, name, encoder_of(settings)) for name in _candidate_recipes(settings, learnt)}
    partners = {} if alone else partner_views(settings, learnt, classes)
    return views | partners, tuple(partners)


def make_study(
    settings: Settings,
    classes: tuple[str, ...],
    views: dict[str, View],
    datasets: Sequence[Dataset | None],
    learnt: Dataset,
    encode: Encode,
    jobs: int | None,
    partners: tuple[str, ...] = (),
    encodes: bool = True,
) -> Study:
    """From training, validation and test rows. `learnt` is the training rows, and after them the classes' names.

    Unless it `encodes`, the partners that need an encoder have no columns yet.
    """
    train, valid, _ = datasets
    assert train is not None
    later = [name for name in partners if views[name].embeddings and not encodes]
    parts = {
        part: own for part, own in zip(("training", "validation", "test"), datasets, strict=True) if own is not None
    }
    groupings = group_rows([*parts.values()]) if train else [Grouping(np.empty(0, int), 0, [])]
    last_group = max(grouping.groups.max(initial=0) for grouping in groupings)

    def split(dataset: Dataset, grouping: Grouping) -> Split:
        rows = learnt if dataset is train else dataset
        (labels, taxonomy), to_encode, names = encode(rows), replace(rows, jobs=jobs), len(rows) - len(dataset)
        matrices = {
            name: np.empty((len(rows), 0)) if name in later else view.transform(to_encode if view.embeddings else rows)
            for name, view in views.items()
        }
        shared = {part: count for part, count in zip(parts, grouping.shared, strict=False) if count}
        groups = np.append(grouping.groups, last_group + 1 + np.arange(names))  # each name is a group of its own
        weights = None if dataset.weights is None else np.append(dataset.weights, np.ones(names))
        return Split(matrices, labels, groups, weights, grouping.duplicates, shared, names, taxonomy)

    splits = dict(zip(parts, map(split, parts.values(), groupings), strict=True))
    study = Study(settings, classes, splits["training"], splits.get("validation"), splits.get("test"))
    return replace(study, width=next(iter(views.values())).width, times=_times(train, valid), partners=partners)


def _candidate_recipes(settings: Settings, train: Dataset) -> Sequence[str]:
    """LibSVM's options mean something only on the scale of the user's own numbers."""
    if recipe := settings.features or preset_of(settings).recipe:
        return [recipe]
    candidates = recipes(train)
    if settings.svm is None:
        return candidates if settings.budget.tries_alternatives else candidates[:1]
    return ["words"] if "phrases" in candidates else ["raw"]


def _times(train: Dataset, valid: Dataset | None) -> Array | None:
    if not (column := train.options.time):
        return None
    if valid:
        raise InputError("--time and --valid each say which rows to validate on; give one")
    if not (times := time_order(train, column)).any():
        raise InputError(f"{train.source}: every row has the same time in column {column!r}, so none is the latest")
    return times
