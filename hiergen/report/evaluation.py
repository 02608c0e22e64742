"""How well a model does on labelled rows."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from hiergen.data import Dataset
from hiergen.data.duplicates import copies
from hiergen.errors import InputError
from hiergen.models import metrics
from hiergen.models.model import Model
from hiergen.models.multilabel import evaluation
from hiergen.models.multilabel.classifier import MultilabelClassifier
from hiergen.models.multilabel.losses import Costs

Figures = dict[str, Any]

_TITLES = {
    "accuracy": "Accuracy",
    "interval": "95% interval",
    "macro_f1": "Macro-F1",
    "hierarchical_f1": "Hierarchical F1",
    "h_loss": "H-loss, unit costs",
    "h_loss_by_depth": "  by depth",
    "h_loss_normalised": "H-loss, normalised costs",
    "h_loss_given_costs": "H-loss, your costs",
    "precision": "Hierarchical precision",
    "recall": "Hierarchical recall",
    "f1": "Hierarchical F1",
    "au_prc": "Pooled AU(PRC)",
    "exact_match": "Exact match",
}


def evaluate(model: Model, rows: Dataset, costs: Costs | None, threads: int) -> Figures:
    x, classifier = model.features(replace(rows, jobs=threads)), model.classifier
    if isinstance(classifier, MultilabelClassifier):
        return evaluation.evaluate(classifier, x, rows.labels or [], costs or "unit", threads)
    if costs:
        raise InputError("--costs is for multilabel models, and this one is top-down")
    labels = rows.single_labels()
    unknown = sorted(set(labels) - set(classifier.classes))
    number = {name: place for place, name in enumerate([*unknown, *classifier.classes], -len(unknown))}
    truth = np.array([number[label] for label in labels])
    given = model.taxonomy.hierarchy(classifier.classes) if model.taxonomy else None
    predicted = classifier.predict(x, threads)
    figures = metrics.figures(truth, predicted, copies([rows], model.roles)[0], given)
    figures["classes"] = metrics.by_class([*classifier.classes, *unknown], truth, predicted)
    return {"rows": len(rows), **figures, "unseen": int((truth < 0).sum()), "unknown_labels": unknown}


def lines(figures: Figures) -> Iterator[str]:
    yield f"{'Rows':<26}{figures['rows']:,}"
    for key, title in _TITLES.items():
        if figures.get(key) is not None:
            yield f"{title:<26}" + "  ".join(f"{value:.4f}" for value in np.atleast_1d(figures[key]))
    if unknown := figures["unknown_labels"]:
        examples = ", ".join(map(repr, unknown[:3]))
        yield f"Labels that training never saw count as errors: {len(unknown):,}, such as {examples}"
