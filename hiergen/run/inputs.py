"""From a user's data sets to the numbers that a search works on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from hiergen.arrays import Array
from hiergen.data import Dataset, ReadOptions, TaxonomyFile, read_dataset, read_like
from hiergen.data.columns import Role, column_roles, having
from hiergen.data.dates import time_order
from hiergen.data.groups import Grouping, group_rows
from hiergen.data.names import empty_dataset, name_rows, with_names
from hiergen.data.streams import open_text
from hiergen.data.weights import weighted
from hiergen.errors import InputError, NoRows
from hiergen.features import View, fit_view, recipes
from hiergen.features.embeddings import joined
from hiergen.models.blend import Blend
from hiergen.models.examples import UNSEEN
from hiergen.models.model import Model
from hiergen.models.voting import VotingTree
from hiergen.options.settings import Settings
from hiergen.options.taxonomy import TaxonomyOptions
from hiergen.report.naming import name_nodes
from hiergen.run.partners import encoder_of, partner_views
from hiergen.search.parents import nearest_parents
from hiergen.search.strategies import strategy_of
from hiergen.search.study import Split, Study
from hiergen.storage.schema import stored
from hiergen.tree.formats.notation import class_order
from hiergen.tree.hierarchy import Hierarchy
from hiergen.tree.taxonomy import Taxonomy

_QUOTED = 200  # characters


@stored("inputs")
@dataclass(frozen=True)
class Inputs:
    study: Study
    features: dict[str, View]  # for each of the study's views
    reading: ReadOptions
    taxonomy: Taxonomy | None
    class_weights: Array | None = None
    texts: tuple[str, ...] = ()  # the start of each training row, if the report may quote it

    def model(self, view: str, classifier: Blend | VotingTree, tree: Hierarchy) -> Model:
        """`view` is the main one."""
        used = [member.view or view for member in classifier.members] if isinstance(classifier, Blend) else [view]
        if self.class_weights is not None and isinstance(classifier, Blend):
            classifier = classifier.weighted(self.class_weights)
        names = name_nodes(tree, self.taxonomy, self.study.train[view], self.features[view].words)
        return Model(self.reading, {name: self.features[name] for name in used}, classifier, self.taxonomy, tree, names)

    def describe_names(self) -> list[str]:
        train = self.study.train
        rowless = len(self.study.classes) - len(np.unique(train.labels[: train.real]))
        more = f"; {rowless:,} classes have no rows, and are known by these alone" if rowless else ""
        return [f"names and descriptions of classes: {train.names:,}{more}"] if train.names else []


def read_datasets(
    reading: dict[str, Any],
    train: Path | None,
    valid: Path | None = None,
    test: Path | None = None,
    taxonomy: Path | None = None,
    how: dict[str, Any] | None = None,
    may_be_empty: bool = False,
) -> tuple[Dataset, Dataset | None, Dataset | None]:
    """`reading` and `how` are the options for the rows and for the taxonomy. Only `fit` can do without rows."""
    options = ReadOptions(**reading)
    file = _taxonomy_file(taxonomy, options, how or {})
    try:
        if not train:
            raise NoRows("give TRAIN, or a --taxonomy whose titles are to be learnt")
        rows = read_dataset(train, options, file)
    except NoRows:
        if not (file and may_be_empty):
            raise
        rows = empty_dataset(file.read(), options)
    others = [read_like(path, rows.options, rows.taxonomy) if path else None for path in (valid, test)]
    return rows, others[0], others[1]


def read_again(
    model: Model, train: Path, reading: dict[str, Any], taxonomy: Path | None, how: dict[str, Any]
) -> Dataset:
    """New training rows, read and weighed as the model's were. Unless a taxonomy is given, labels may be new to its."""
    options = model.reading.for_another_file(
        **{"weight": model.reading.weight, "balanced": model.reading.balanced} | reading
    )
    if file := _taxonomy_file(taxonomy, options, how):
        return read_dataset(train, options, file)
    return weighted(replace(read_like(train, options, model.taxonomy), taxonomy=model.taxonomy))


def _taxonomy_file(path: Path | None, options: ReadOptions, how: dict[str, Any]) -> TaxonomyFile | None:
    if how and not path:
        raise InputError(f"--{next(iter(how)).replace('_', '-')} is for the file that --taxonomy names")
    return TaxonomyFile(path, options.encoding, TaxonomyOptions(**how)) if path else None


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
    jobs: int | None = None,
    new_classes: bool = True,
    like: Mapping[str, View] | None = None,
) -> Inputs:
    """With `new_classes`, a category with no rows may be a class, known by its name alone.

    `like` are an earlier model's views, if they are to be made again, and no others tried.
    """
    labels = train.single_labels()
    if settings.uses_libsvm and train.weights is not None and np.ptp(train.weights):
        raise InputError("LibSVM cannot weigh rows; leave out the weights, or --svm and --preset")
    names = name_rows(train, new_classes) if settings.names and not settings.uses_libsvm else []
    if not (labels or names):
        raise InputError("there are no training rows, and the taxonomy has no titles to learn from")
    classes = class_order([*labels, *dict(names)])
    given = train.taxonomy.hierarchy(classes) if train.taxonomy else None
    subtrees = _pinned_subtrees(settings.pin, train.taxonomy, given)
    Study(settings, classes, Split({}, np.empty(len(train))), given=given, pins=subtrees).check()
    learnt = with_names(train, names) if names else train
    if like:
        features, partners = {name: view.refitted(learnt) for name, view in like.items()}, {}
    else:
        features = {name: fit_view(learnt, name, encoder_of(settings)) for name in candidate_recipes(settings, learnt)}
        features |= (partners := partner_views(settings, learnt, len(classes)))
    splits = _splits(classes, features, {"training": train, "validation": valid, "test": test}, learnt, jobs)
    width, times = next(iter(features.values())).width, _times(train, valid)
    study = Study(
        settings, classes, splits["training"], splits.get("validation"), splits.get("test"), given, subtrees, width
    )
    inputs = Inputs(replace(study, times=times, partners=tuple(partners)), features, train.options, train.taxonomy)
    return _with_one_parent_each(inputs)


def _splits(
    classes: Sequence[str],
    features: dict[str, View],
    parts: dict[str, Dataset | None],
    learnt: Dataset,
    jobs: int | None,
) -> dict[str, Split]:
    """`learnt` is the training rows, and after them the classes' names, each in a group of its own."""
    number = {name: place for place, name in enumerate(classes)}
    datasets = {part: own for part, own in parts.items() if own is not None}
    groupings = group_rows([*datasets.values()]) if datasets["training"] else [Grouping(np.empty(0, int), 0, [])]
    last_group = max(grouping.groups.max(initial=0) for grouping in groupings)

    def split(dataset: Dataset, grouping: Grouping) -> Split:
        rows = learnt if dataset is datasets["training"] else dataset
        labels = np.array([number.get(label, UNSEEN) for label in rows.single_labels()])
        if (labels == UNSEEN).all():
            raise InputError(f"{dataset.source}: none of its labels occurs in the training rows")
        to_encode, names = replace(rows, jobs=jobs), len(rows) - len(dataset)
        views = {name: view.transform(to_encode if name == "encoder" else rows) for name, view in features.items()}
        shared = {part: count for part, count in zip(datasets, grouping.shared, strict=False) if count}
        groups = np.append(grouping.groups, last_group + 1 + np.arange(names))
        weights = None if dataset.weights is None else np.append(dataset.weights, np.ones(names))
        return Split(views, labels, groups, weights, grouping.duplicates, shared, names)

    return dict(zip(datasets, map(split, datasets.values(), groupings), strict=True))


def _with_one_parent_each(inputs: Inputs) -> Inputs:
    study = inputs.study
    if not (inputs.taxonomy and inputs.taxonomy.other_parents):
        return inputs
    seen = np.delete(np.arange(len(study.train)), study.hold_out(np.random.default_rng(study.settings.seed))[0])
    taxonomy = nearest_parents(inputs.taxonomy, study.classes, study.train[next(iter(inputs.features))].take(seen))
    given = taxonomy.hierarchy(study.classes)
    pins = _pinned_subtrees(study.settings.pin, taxonomy, given)
    return replace(inputs, study=replace(study, given=given, pins=pins), taxonomy=taxonomy)


def _times(train: Dataset, valid: Dataset | None) -> Array | None:
    if not (column := train.options.time):
        return None
    if valid:
        raise InputError("--time and --valid each say which rows to validate on; give one")
    if not (times := time_order(train, column)).any():
        raise InputError(f"{train.source}: every row has the same time in column {column!r}, so none is the latest")
    return times


def with_texts(inputs: Inputs, train: Dataset) -> Inputs:
    if not (columns := having(column_roles(train), Role.TEXT, Role.BOTH)):
        raise InputError(f"{train.source}: has no text for --examples to quote")
    return replace(inputs, texts=tuple(text[:_QUOTED] + "…" * (len(text) > _QUOTED) for text in joined(train, columns)))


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
