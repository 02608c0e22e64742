"""Training a model over the user's own taxonomy, with no search."""

from dataclasses import replace
from typing import Any, NamedTuple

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


class Fitted(NamedTuple):
    model: Model
    duplicates: int  # among the training rows


def fit_top_down(train: Dataset, settings: Settings, threads: int) -> Fitted:
    inputs = make_inputs(settings, train)
    view, classifier = steps.fit(inputs.study, threads)
    return Fitted(inputs.model(view, classifier, classifier.tree), inputs.study.train.duplicates)


def fit_multilabel(train: Dataset, settings: Settings, choices: dict[str, Any], threads: int) -> Fitted:
    """`choices` are fields of the multilabel Options."""
    labels = train.labels or []
    taxonomy = train.taxonomy or Taxonomy.from_edges((None, name) for row in labels for name in row)
    candidates = [fit_view(train, name) for name in candidate_recipes(settings, train)]
    svm = SvmOptions.parse(settings.svm or "", candidates[0].width) if settings.uses_libsvm else None
    options = training.Options(
        **choices, svm=svm, kernel=settings.kernel, cost=settings.cost, gamma=settings.gamma, seed=settings.seed
    )
    (grouping,) = group_rows([train])
    chosen, classifier = training.train(
        [each.transform(train) for each in candidates],
        labels,
        taxonomy,
        options,
        threads,
        grouping.groups,
    )
    model = Model(
        replace(train.options, multilabel=True),
        {candidates[chosen].recipe: candidates[chosen]},
        classifier,
        classifier.taxonomy,
    )
    return Fitted(model, grouping.duplicates)
