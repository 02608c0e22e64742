"""How well a model does on labelled rows."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np

from hiergen.arrays import Array
from hiergen.data import Dataset
from hiergen.data.duplicates import copies
from hiergen.errors import InputError
from hiergen.models import metrics
from hiergen.models.blend import Blend
from hiergen.models.model import Model
from hiergen.models.multilabel import evaluation
from hiergen.models.multilabel.classifier import MultilabelClassifier
from hiergen.models.multilabel.losses import Costs
from hiergen.models.out_of_fold import largest, likeliest
from hiergen.tree.taxonomy import Taxonomy

Figures = dict[str, Any]

_CONFUSIONS, _SHOWN, _MOST_LEVELS = 25, 5, 12
_LEVEL = "accuracy {accuracy:.4f}, mean precision {precision:.4f}, mean recall {recall:.4f}"
_CLASS = "precision {precision:.2f}, recall {recall:.2f}, rows {rows:,.0f}"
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
        if rows.weights is not None:
            raise InputError("--weight is for top-down models, and this one is multilabel")
        return evaluation.evaluate(classifier, x, rows.labels or [], costs or "unit", threads)
    if costs:
        raise InputError("--costs is for multilabel models, and this one is top-down")
    labels, weights = rows.single_labels(), rows.weights
    more: Figures = {}
    unknown = sorted(set(labels) - set(classifier.classes))
    names = [*classifier.classes, *unknown]  # so that the unknown have the numbers below 0
    number = {name: place for place, name in enumerate([*unknown, *classifier.classes], -len(unknown))}
    truth = np.array([number[label] for label in labels])
    if isinstance(classifier, Blend):
        predicted = (probabilities := likeliest(classifier, x, truth, threads)).argmax(axis=1)
        more["top_k"] = metrics.top_k(probabilities, truth, weights)
        more["calibration"] = metrics.calibration(largest(probabilities), predicted == truth, weights)
    else:
        predicted = classifier.predict(x, threads)
    given = model.taxonomy.hierarchy(classifier.classes) if model.taxonomy else None
    return {
        "rows": len(rows),
        **metrics.figures(truth, predicted, copies([rows], model.roles)[0], given, weights),
        **more,
        "levels": list(_levels(model.taxonomy, names, truth, predicted, weights)) if model.taxonomy else [],
        "classes": metrics.by_class(names, truth, predicted, weights),
        "confusions": _confusions(names, truth, predicted),
        "unseen": int((truth < 0).sum()),
        "unknown_labels": unknown,
    }


def _levels(
    taxonomy: Taxonomy, names: list[str], truth: Array, predicted: Array, weights: Array | None
) -> Iterator[Figures]:
    """Each class stands for its category at that level, or for itself if it lies higher."""
    paths = [
        [taxonomy.names[node] for node in taxonomy.path(taxonomy.index[name])] if name in taxonomy.index else [name]
        for name in names
    ]
    for level in range(1, min(max(map(len, paths)), _MOST_LEVELS) + 1):
        categories, places = np.unique([path[:level][-1] for path in paths], return_inverse=True)
        each = metrics.by_class(categories.tolist(), places[truth], places[predicted], weights)
        means = {figure: fmean(own[figure] for own in each.values()) for figure in ("precision", "recall", "f1")}
        accuracy = float(np.average(places[truth] == places[predicted], weights=weights))
        yield {"level": level, "accuracy": accuracy, **means, "categories": each}


def _confusions(names: list[str], truth: Array, predicted: Array) -> list[Figures]:
    pairs = Counter(zip(truth[truth != predicted].tolist(), predicted[truth != predicted].tolist(), strict=True))
    return [
        {"label": names[true], "predicted": names[guess], "rows": rows}
        for (true, guess), rows in pairs.most_common(_CONFUSIONS)
    ]


def lines(figures: Figures) -> Iterator[str]:
    yield f"{'Rows':<26}{figures['rows']:,}"
    for key, title in _TITLES.items():
        if figures.get(key) is not None:
            yield f"{title:<26}" + "  ".join(f"{value:.4f}" for value in np.atleast_1d(figures[key]))
    for k, share in list(figures.get("top_k", {}).items())[1:]:
        yield f"{f'Right within the top {k}':<26}{share:.4f}"
    if "calibration" in figures:
        yield f"{'Calibration error':<26}{figures['calibration']['error']:.4f}"
    for level, own in enumerate(figures.get("levels", ()), 1):
        yield f"{f'Level {level}':<26}" + _LEVEL.format_map(own)
    if weakest := sorted(figures["classes"].items(), key=lambda own: (own[1]["recall"] - 1) * own[1]["rows"])[:_SHOWN]:
        yield "The classes that lose most rows (--json has all):"
        yield from (f"  {name}: {_CLASS.format_map(own)}" for name, own in weakest)
    if confusions := figures.get("confusions"):
        yield "The commonest confusions:"
        yield from ("  {label} taken for {predicted}: {rows:,}".format_map(own) for own in confusions[:_SHOWN])
    if unknown := figures["unknown_labels"]:
        examples = ", ".join(map(repr, unknown[:3]))
        yield f"Labels that training never saw count as errors: {len(unknown):,}, such as {examples}"
