"""Training a model over the user's own taxonomy, with no search."""

from dataclasses import replace
from typing import Any

from hiergen.data import Dataset, fit_features
from hiergen.data.groups import group_rows
from hiergen.learn.multilabel import training
from hiergen.learn.svm_options import SvmOptions
from hiergen.model import Model
from hiergen.run.study import candidate_recipes, make_inputs
from hiergen.search import fixed
from hiergen.search.settings import Settings
from hiergen.tree.taxonomy import Taxonomy


def fit_top_down(train: Dataset, settings: Settings, recipe: str | None, threads: int) -> Model:
    inputs = make_inputs(settings, train, recipe=recipe)
    view, classifier = fixed.fit(inputs.study, threads)
    return inputs.model(view, classifier, classifier.tree)


def fit_multilabel(
    train: Dataset, settings: Settings, choices: dict[str, Any], recipe: str | None, threads: int
) -> Model:
    """`choices` are fields of the multilabel Options."""
    labels = train.labels or []
    taxonomy = train.taxonomy or Taxonomy.from_edges((None, name) for row in labels for name in row)
    candidates = [fit_features(train, name) for name in ([recipe] if recipe else candidate_recipes(settings, train))]
    is_fixed = settings.is_paper or settings.svm is not None
    svm = SvmOptions.parse(settings.svm or "", candidates[0].width) if is_fixed else None
    options = training.Options(
        **choices, svm=svm, kernel=settings.kernel, cost=settings.cost, gamma=settings.gamma, seed=settings.seed
    )
    chosen, classifier = training.train(
        [each.transform(train) for each in candidates],
        labels,
        taxonomy,
        options,
        threads,
        group_rows([train])[0].groups,
    )
    return Model(replace(train.options, multilabel=True), candidates[chosen], classifier, taxonomy)
