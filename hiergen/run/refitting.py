"""Training a model again on other rows, with the settings and the trees that it has, and no search."""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hiergen.data import Dataset
from hiergen.errors import InputError
from hiergen.models.blend import Blend
from hiergen.models.learners import Recipe
from hiergen.models.model import Model
from hiergen.models.multilabel import training
from hiergen.models.multilabel.classifier import MultilabelClassifier
from hiergen.models.multilabel.options import Options
from hiergen.models.out_of_fold import with_record
from hiergen.models.training import TreeTrainer
from hiergen.options.settings import Settings
from hiergen.run.inputs import make_inputs, make_multilabel_inputs
from hiergen.search.grafting import grafted, neighbours
from hiergen.search.study import Study
from hiergen.search.tuning import tune
from hiergen.tree.hierarchy import Hierarchy
from hiergen.tree.taxonomy import Category, Taxonomy, path_separator


class Refitted(NamedTuple):
    model: Model
    beside: dict[str, str]  # each new class's neighbour


def refit(old: Model, rows: Dataset, threads: int) -> Refitted:
    spellings = tuple(dict.fromkeys(name for names in rows.labels or [] for name in names))
    if set(spellings).isdisjoint(old.classifier.classes):
        raise InputError(f"{rows.source}: has none of the model's classes; for a new model, use `hiergen evolve`")
    strays = [name for name in spellings if rows.taxonomy and name not in rows.taxonomy.index]
    taxonomy = rows.taxonomy and rows.taxonomy.with_categories(_by_path(name, rows.taxonomy) for name in strays)
    rows = replace(rows, taxonomy=taxonomy, options=replace(rows.options, spellings=spellings), jobs=threads)
    if isinstance(old.classifier, Blend):
        return _refit_blend(old, old.classifier, rows, strays, threads)
    if isinstance(old.classifier, MultilabelClassifier) and old.classifier.recipe:
        return _refit_multilabel(old, old.classifier, rows, threads)
    raise InputError("this model does not record its settings; `hiergen export` gives its tree, for `hiergen fit`")


def _refit_blend(old: Model, blend: Blend, rows: Dataset, strays: list[str], threads: int) -> Refitted:
    assert old.tree
    has_names = bool(blend.recipe and blend.recipe.name_weight)
    inputs = make_inputs(Settings(names=has_names), rows, jobs=threads, like=old.views)
    study, recipe = inputs.study, blend.recipe or _tuned(inputs.study, threads)
    study.check()
    train = study.train.with_name_weight(recipe.name_weight)[recipe.learners]
    beside = neighbours(study.classes, blend.classes, train, study.given)
    weights: dict[Hierarchy, float] = defaultdict(float)
    for part, weight in zip(blend.trees, blend.weights.tolist(), strict=True):
        weights[grafted(part.tree, study.classes, beside)] += weight
    trainer = TreeTrainer(recipe.learners, train, threads)
    new = replace(trainer.blend([*weights], [*weights.values()], recipe.size_weight, blend.beam), sure=blend.sure)
    if taxonomy := inputs.taxonomy:
        loose = (own for name in strays if not (own := taxonomy.category(taxonomy.node(name))).parents)
        homes = (own._replace(parents=taxonomy.category(taxonomy.node(beside[own.name])).parents[:1]) for own in loose)
        inputs = replace(inputs, taxonomy=taxonomy.with_categories(homes))
    tree = grafted(old.tree, study.classes, beside)
    return Refitted(inputs.model(next(iter(old.views)), with_record(new, trainer, threads)[0], tree), beside)


def _refit_multilabel(old: Model, classifier: MultilabelClassifier, rows: Dataset, threads: int) -> Refitted:
    assert classifier.recipe and classifier.options
    recipe, options = classifier.recipe, Options(**classifier.options)
    inputs = make_multilabel_inputs(Settings(names=bool(recipe.name_weight)), rows, jobs=threads, like=old.views)
    study, train = inputs.study, inputs.study.train.with_name_weight(recipe.name_weight)[recipe.learners]
    beside = neighbours(study.classes, old.tree.classes, study.by_class(train), study.given) if old.tree else {}
    routed, tree = (own and grafted(own, study.classes, beside) for own in (classifier.tree, old.tree))
    training.check(study.train.forest, train, options)
    new = training.train(study.train.forest, train, recipe.learners, options, threads, routed, classifier.unit_rows)
    return Refitted(inputs.model(next(iter(old.views)), new, tree), {})


def _tuned(study: Study, threads: int) -> Recipe:
    """For a model that does not record its learner."""
    return Recipe(tune(study, np.arange(len(study.train)), threads).members, 0.0)


def _by_path(label: str, taxonomy: Taxonomy) -> Category:
    """Under the longest start of its path that the taxonomy has, if any."""
    start, separator = label, path_separator(taxonomy.names) if taxonomy.names != taxonomy.titles else None
    while separator and separator in start:
        if (start := start.rpartition(separator)[0]) in taxonomy.index:
            return Category(label, (start,), label.rpartition(separator)[2])
    return Category(label)
