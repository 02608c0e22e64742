"""Training a model over the user's own taxonomy, with no search."""

from dataclasses import replace
from typing import Any

from hiergen.data import Dataset
from hiergen.data.groups import group_rows
from hiergen.features import fit_view
from hiergen.models.model import Model
from hiergen.models.multilabel import training
from hiergen.options.settings import Settings
from hiergen.run.inputs import candidate_recipes, make_inputs
from hiergen.search import steps
from hiergen.solvers.svm_options import SvmOptions
from hiergen.tree.taxonomy import Taxonomy


def fit_top_down(train: Dataset, settings: Settings, threads: int) -> Model:
    inputs = make_inputs(settings, train)
    view, classifier = steps.fit(inputs.study, threads)
    return inputs.model(view, classifier, classifier.tree)


def fit_multilabel(train: Dataset, settings: Settings, choices: dict[str, Any], threads: int) -> Model:
    """`choices` are fields of the multilabel Options."""
    labels = train.labels or []
    taxonomy = train.taxonomy or Taxonomy.from_edges((None, name) for row in labels for name in row)
    candidates = [fit_view(train, name) for name in candidate_recipes(settings, train)]
    svm = SvmOptions.parse(settings.svm or "", candidates[0].width) if settings.uses_libsvm else None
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
