"""Training a model over the user's own taxonomy, with no search."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from hiergen.data import Dataset
from hiergen.data.groups import group_rows
from hiergen.features import fit_view
from hiergen.models.model import Model
from hiergen.models.multilabel import training
from hiergen.options.settings import Settings
from hiergen.run.inputs import candidate_recipes, make_inputs
from hiergen.run.partners import encoder_of, with_meaning
from hiergen.search import steps
from hiergen.solvers.svm_options import SvmOptions
from hiergen.tree.taxonomy import Taxonomy


class Fitted(NamedTuple):
    model: Model
    duplicates: int  # among the training rows
    notes: Sequence[str] = ()


def fit_top_down(train: Dataset, settings: Settings, threads: int) -> Fitted:
    inputs = make_inputs(settings, train, jobs=threads)
    view, classifier = steps.fit(inputs.study, threads)
    return Fitted(
        inputs.model(view, classifier, classifier.tree), inputs.study.train.duplicates, inputs.describe_names()
    )


def fit_multilabel(train: Dataset, settings: Settings, choices: dict[str, Any], threads: int) -> Fitted:
    """`choices` are fields of the multilabel Options."""
    labels, train = train.labels or [], replace(train, jobs=threads)
    taxonomy = train.taxonomy or Taxonomy.from_edges((None, name) for row in labels for name in row)
    candidates = [fit_view(train, name, encoder_of(settings)) for name in candidate_recipes(settings, train)]
    candidates += [] if settings.uses_libsvm or settings.features else with_meaning(candidates[-1], settings, train)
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
        train.weights,
    )
    model = Model(
        replace(train.options, multilabel=True),
        {candidates[chosen].recipe: candidates[chosen]},
        classifier,
        classifier.taxonomy,
    )
    return Fitted(model, grouping.duplicates)
