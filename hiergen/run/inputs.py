"""From a user's data sets to the numbers that a search works on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from hiergen.arrays import Array
from hiergen.data import Dataset, ReadOptions, TaxonomyFile, read_dataset, read_like
from hiergen.data.columns import Role, column_roles, having
from hiergen.data.names import empty_dataset, name_rows, with_names
from hiergen.data.streams import open_text
from hiergen.data.weights import weighted
from hiergen.errors import InputError, NoRows
from hiergen.features import View
from hiergen.features.embeddings import Embedding, joined
from hiergen.models.blend import Blend
from hiergen.models.examples import UNSEEN
from hiergen.models.model import Model
from hiergen.models.multilabel.evaluation import extended
from hiergen.models.multilabel.forest import Forest
from hiergen.options.settings import Settings
from hiergen.options.taxonomy import TaxonomyOptions
from hiergen.report.naming import name_nodes
from hiergen.run.splits import fit_views, make_study
from hiergen.search.parents import nearest_parents
from hiergen.search.strategies.base import Classifier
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
    unencoded: list[str] = field(
        default_factory=list
    )  # the texts of all the study's rows, if encoding is left to a run

    @property
    def pending(self) -> dict[str, Embedding]:
        """The views that are still to be encoded."""
        empty = (name for name, x in self.study.train.views.items() if not x.shape[1])
        return {name: own for name in empty for own in self.features[name].embeddings}

    def model(self, view: str, classifier: Classifier, tree: Hierarchy | None) -> Model:
        """`view` is the main one."""
        used = list(recipe.learners) if (recipe := getattr(classifier, "recipe", None)) else [view]
        if self.class_weights is not None and isinstance(classifier, Blend):
            classifier = classifier.weighted(self.class_weights)
        study, words = self.study, self.features[view].words
        names = name_nodes(tree, self.taxonomy, study.by_class(study.train[view]), words) if tree else ()
        return Model(
            self.reading,
            {name or view: self.features[name or view] for name in used},
            classifier,
            self.taxonomy,
            tree,
            names,
        )

    def describe_names(self) -> list[str]:
        if not (train := self.study.train).names:
            return []
        rows = self.study.by_class(train[next(iter(train.views))])
        rowless = len(self.study.classes) - len(np.unique(rows.labels[~rows.is_name]))
        more = f"; {rowless:,} classes have no rows, and are known by these alone" if rowless else ""
        return [f"names and descriptions of classes: {train.names:,}{more}"]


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
    encodes: bool = True,
) -> Inputs:
    """With `new_classes`, a category with no rows may be a class, known by its name alone.

    `like` are an earlier model's views, if they are to be made again, and no others tried.
    Unless it `encodes`, that is left to the run's back end.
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
    learnt, number = with_names(train, names), {name: place for place, name in enumerate(classes)}

    def encode(rows: Dataset) -> tuple[Array, None]:
        if ((numbers := np.array([number.get(label, UNSEEN) for label in rows.single_labels()])) == UNSEEN).all():
            raise InputError(f"{rows.source}: none of its labels occurs in the training rows")
        return numbers, None

    views, partners = fit_views(settings, learnt, len(classes), like)
    study = make_study(settings, classes, views, (train, valid, test), learnt, encode, jobs, partners, encodes)
    study = replace(study, given=given, pins=subtrees)
    return _with_one_parent_each(
        _with_unencoded(Inputs(study, views, train.options, train.taxonomy), learnt, valid, test)
    )


def make_multilabel_inputs(
    settings: Settings,
    train: Dataset,
    valid: Dataset | None = None,
    test: Dataset | None = None,
    jobs: int | None = None,
    like: Mapping[str, View] | None = None,
    views: dict[str, View] | None = None,
    alone: bool = False,
    encodes: bool = True,
) -> Inputs:
    """`views` are used as they are. With `alone`, there are no names and no partners."""
    if not any(labels := train.labels or []):
        raise InputError("no training row has a label")
    forest = Forest.of(train.taxonomy, labels)
    forest = forest.fitted_to(forest.encode(labels))
    learnt = with_names(train, name_rows(train) if settings.names and not (settings.uses_libsvm or alone) else [])
    ends = forest.path_ends(forest.encode(learnt.labels or []))
    classes = class_order([forest.taxonomy.names[node] for node in np.flatnonzero(ends.any(axis=0))])
    given = forest.taxonomy.hierarchy(classes) if train.taxonomy else None
    subtrees = _pinned_subtrees(settings.pin, train.taxonomy, given)

    def encode(rows: Dataset) -> tuple[Array, Taxonomy]:
        own = forest if rows is learnt else extended(forest.taxonomy, rows.labels or [])[0]
        return own.encode(rows.labels or []), own.taxonomy

    views, partners = (views, ()) if views else fit_views(settings, learnt, len(forest), like, alone)
    study = make_study(settings, classes, views, (train, valid, test), learnt, encode, jobs, partners, encodes)
    study = replace(study, given=given, pins=subtrees)
    inputs = Inputs(study, views, replace(train.options, multilabel=True), forest.taxonomy)
    return _with_unencoded(inputs, learnt, valid, test)


def _with_unencoded(inputs: Inputs, *datasets: Dataset | None) -> Inputs:
    """Every encoder reads the same columns."""
    if not (embedding := next(iter(inputs.pending.values()), None)):
        return inputs
    return replace(inputs, unencoded=[text for rows in datasets if rows for text in joined(rows, embedding.columns)])


def _with_one_parent_each(inputs: Inputs) -> Inputs:
    study = inputs.study
    if not (inputs.taxonomy and inputs.taxonomy.other_parents):
        return inputs
    seen = np.delete(np.arange(len(study.train)), study.hold_out(np.random.default_rng(study.settings.seed))[0])
    taxonomy = nearest_parents(inputs.taxonomy, study.classes, study.train[next(iter(inputs.features))].take(seen))
    given = taxonomy.hierarchy(study.classes)
    pins = _pinned_subtrees(study.settings.pin, taxonomy, given)
    return replace(inputs, study=replace(study, given=given, pins=pins), taxonomy=taxonomy)


def with_texts(inputs: Inputs, train: Dataset) -> Inputs:
    if not (columns := having(column_roles(train), Role.TEXT, Role.BOTH)):
        raise InputError(f"{train.source}: has no text for --examples to quote")
    return replace(inputs, texts=tuple(text[:_QUOTED] + "…" * (len(text) > _QUOTED) for text in joined(train, columns)))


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
