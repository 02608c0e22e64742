"""From a user's data sets to the numbers that a search works on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from hiergen.arrays import Array
from hiergen.data import Dataset, ReadOptions, TaxonomyFile, read_dataset, read_like
from hiergen.data.dates import time_order
from hiergen.data.groups import Grouping, group_rows
from hiergen.data.streams import open_text
from hiergen.errors import InputError
from hiergen.features import View, fit_view, recipes
from hiergen.models.blend import Blend
from hiergen.models.examples import UNSEEN
from hiergen.models.model import Model
from hiergen.models.voting import VotingTree
from hiergen.options.settings import Settings
from hiergen.options.taxonomy import TaxonomyOptions
from hiergen.report.naming import name_nodes
from hiergen.search.parents import nearest_parents
from hiergen.search.strategies import strategy_of
from hiergen.search.study import Split, Study
from hiergen.storage.schema import stored
from hiergen.tree.formats.notation import class_order
from hiergen.tree.hierarchy import Hierarchy
from hiergen.tree.taxonomy import Taxonomy


@stored("inputs")
@dataclass(frozen=True)
class Inputs:
    study: Study
    features: dict[str, View]  # for each of the study's views
    reading: ReadOptions
    taxonomy: Taxonomy | None
    class_weights: Array | None = None

    def model(self, view: str, classifier: Blend | VotingTree, tree: Hierarchy) -> Model:
        if self.class_weights is not None and isinstance(classifier, Blend):
            classifier = classifier.weighted(self.class_weights)
        features = self.features[view]
        names = name_nodes(tree, self.taxonomy, self.study.train[view], features.words)
        return Model(self.reading, {view: features}, classifier, self.taxonomy, tree, names)


def read_datasets(
    reading: dict[str, Any],
    train: Path,
    valid: Path | None = None,
    test: Path | None = None,
    taxonomy: Path | None = None,
    how: dict[str, Any] | None = None,
) -> tuple[Dataset, Dataset | None, Dataset | None]:
    """`reading` and `how` are the options for the rows and for the taxonomy."""
    if how and not taxonomy:
        raise InputError(f"--{next(iter(how)).replace('_', '-')} is for the file that --taxonomy names")
    options = ReadOptions(**reading)
    file = TaxonomyFile(taxonomy, options.encoding, TaxonomyOptions(**how or {})) if taxonomy else None
    rows = read_dataset(train, options, file)
    others = [read_like(path, rows.options, rows.taxonomy) if path else None for path in (valid, test)]
    return rows, others[0], others[1]


def read_trees(path: Path, classes: tuple[str, ...]) -> list[Hierarchy]:
    """A tree a line."""
    trees = []
    with open_text(path, "utf-8") as file:
        for number, line in enumerate(file, 1):
            try:
                if line.strip():
                    trees.append(Hierarchy.parse(line, classes))
            except InputError as error:
                raise InputError(f"{path}, line {number}: {error}") from None
    if not trees:
        raise InputError(f"{path}: has no trees")
    return trees


def make_inputs(
    settings: Settings,
    train: Dataset,
    valid: Dataset | None = None,
    test: Dataset | None = None,
) -> Inputs:
    classes = class_order(train.single_labels())
    given = train.taxonomy.hierarchy(classes) if train.taxonomy else None
    subtrees = _pinned_subtrees(settings.pin, train.taxonomy, given)
    Study(settings, classes, Split({}, np.empty(len(train))), given=given, pins=subtrees).check()
    features = {name: fit_view(train, name) for name in candidate_recipes(settings, train)}
    number = {name: place for place, name in enumerate(classes)}

    def rows(dataset: Dataset, grouping: Grouping) -> Split:
        labels = np.array([number.get(label, UNSEEN) for label in dataset.single_labels()])
        if (labels == UNSEEN).all():
            raise InputError(f"{dataset.source}: none of its labels occurs in the training rows")
        views = {name: each.transform(dataset) for name, each in features.items()}
        shared = {part: count for part, count in zip(datasets, grouping.shared, strict=False) if count}
        return Split(views, labels, grouping.groups, dataset.weights, grouping.duplicates, shared)

    datasets = {part: own for part, own in {"training": train, "validation": valid, "test": test}.items() if own}
    parts = dict(zip(datasets, map(rows, datasets.values(), group_rows([*datasets.values()])), strict=True))
    width = next(iter(features.values())).width
    study = Study(
        settings, classes, parts["training"], parts.get("validation"), parts.get("test"), given, subtrees, width
    )
    study, taxonomy = replace(study, times=_times(train, valid)), train.taxonomy
    if taxonomy and taxonomy.other_parents:
        seen = np.delete(np.arange(len(train)), study.hold_out(np.random.default_rng(settings.seed))[0])
        taxonomy = nearest_parents(taxonomy, classes, study.train[next(iter(features))].take(seen))
        given = taxonomy.hierarchy(classes)
        study = replace(study, given=given, pins=_pinned_subtrees(settings.pin, taxonomy, given))
    return Inputs(study, features, train.options, taxonomy)


def _times(train: Dataset, valid: Dataset | None) -> Array | None:
    if not (column := train.options.time):
        return None
    if valid:
        raise InputError("--time and --valid each say which rows to validate on; give one")
    if not (times := time_order(train, column)).any():
        raise InputError(f"{train.source}: every row has the same time in column {column!r}, so none is the latest")
    return times


def candidate_recipes(settings: Settings, train: Dataset) -> Sequence[str]:
    """LibSVM's options mean something only on the scale of the user's own numbers."""
    if recipe := settings.features or strategy_of(settings).recipe:
        return [recipe]
    candidates = recipes(train)
    if settings.svm is None:
        return candidates
    return ["words"] if "phrases" in candidates else ["raw"]


def _pinned_subtrees(
    pins: Sequence[str], taxonomy: Taxonomy | None, given: Hierarchy | None
) -> tuple[tuple[int, ...], ...]:
    if not pins:
        return ()
    if not (taxonomy and given):
        raise InputError("--pin names a category of the taxonomy, and there is none; give --taxonomy")
    sizes, tops = given.totals([1] * len(given.classes)), set()
    for pin in pins:
        category = taxonomy.find(pin)
        leaves = [leaf for leaf, name in enumerate(given.classes) if category in taxonomy.path(taxonomy.node(name))]
        if len(leaves) < 2:
            raise InputError(f"--pin: {pin!r} is not a category with two or more classes under it")
        tops.add(next(node for node in given.path(leaves[0]) if sizes[node] == len(leaves)))
    outermost = (top for top in sorted(tops) if tops.isdisjoint(given.path(top)[:-1]))
    return tuple(tuple(given.tokens(top)) for top in outermost)
