"""Training a model over the user's own taxonomy, with no search."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from hiergen.data import Dataset
from hiergen.features import View
from hiergen.models.model import Model
from hiergen.models.multilabel import training
from hiergen.options.settings import Settings
from hiergen.run.inputs import make_inputs, make_multilabel_inputs
from hiergen.search import steps
from hiergen.search.strategies.multilabel import options_of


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


def fit_multilabel(
    train: Dataset, settings: Settings, choices: dict[str, Any], threads: int, view: View | None = None
) -> Fitted:
    """`choices` are fields of the multilabel Options. Given a view, the rows are learnt from by that alone."""
    alone, views = bool(view or choices.get("published")), {view.recipe: view} if view else None
    inputs = make_multilabel_inputs(settings, train, jobs=threads, views=views, alone=alone)
    study, options = inputs.study, options_of(inputs.study, **choices)
    classifier = training.fit(study.train.forest, study.train.in_all_views(), options, threads, study.partners)
    return Fitted(
        inputs.model(next(iter(inputs.features)), classifier, None), study.train.duplicates, inputs.describe_names()
    )
