"""Every figure by which multilabel predictions are judged."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from hiergen.arrays import Array, Features
from hiergen.models.metrics import by_class
from hiergen.models.multilabel import losses
from hiergen.models.multilabel.classifier import MultilabelClassifier
from hiergen.models.multilabel.forest import Forest
from hiergen.models.multilabel.losses import Costs, node_costs
from hiergen.tree.hierarchy import NO_PARENT
from hiergen.tree.taxonomy import Taxonomy, shown_separator


def evaluate(
    classifier: MultilabelClassifier,
    x: Features,
    labels: Sequence[Collection[str]],
    costs: Costs = "unit",
    threads: int = 1,
) -> dict[str, Any]:
    """A label that the taxonomy lacks joins it as a node that is never predicted, so it is an error."""
    forest, unknown = extended(classifier.taxonomy, labels)
    truth = forest.encode(labels)
    predicted = widened(classifier.multilabels(x, threads), forest)
    figures = multilabel_figures(forest, truth, predicted)
    if costs not in ("unit", "normalised"):
        figures["h_loss_given_costs"] = losses.h_loss(forest, truth, predicted, node_costs(forest, costs))
    figures["au_prc"] = losses.pooled_au_prc(truth, widened(classifier.probabilities(x, threads), forest))
    return figures | {"classes": by_class(forest.taxonomy.names, truth, predicted), "unknown_labels": unknown}


def multilabel_figures(forest: Forest, truth: Array, predicted: Array) -> dict[str, Any]:
    unit = node_costs(forest, "unit")
    return {
        "rows": len(truth),
        "h_loss": losses.h_loss(forest, truth, predicted, unit),
        "h_loss_normalised": losses.h_loss(forest, truth, predicted, losses.normalised_costs(forest)),
        "h_loss_by_depth": losses.h_loss_by_depth(forest, truth, predicted, unit).tolist(),
        "precision": losses.hierarchical_precision(truth, predicted),
        "recall": losses.hierarchical_recall(truth, predicted),
        "f1": losses.hierarchical_f1(truth, predicted),
        "exact_match": float((truth == predicted).all(axis=1).mean()),
    }


def extended(taxonomy: Taxonomy, labels: Sequence[Collection[str]]) -> tuple[Forest, list[str]]:
    """The forest with the labels that the taxonomy lacks, and those."""
    unknown = sorted({name for names in labels for name in names} - set(taxonomy.names))
    return Forest(with_paths(taxonomy, unknown)), unknown


def with_paths(taxonomy: Taxonomy | None, paths: Sequence[str]) -> Taxonomy:
    """Append the names that it lacks: `a/b` goes under `a`, and a name that is no path is a root."""
    index, parents = (dict(taxonomy.index), list(taxonomy.parents)) if taxonomy else ({}, [])
    separator = shown_separator(list({*index, *paths}))
    for path in paths:
        missing = []
        while path and path not in index:
            missing.append(path)
            path = path.rpartition(separator)[0] if separator else ""
        for name in reversed(missing):
            parents.append(index.get(path, NO_PARENT))
            index[path := name] = len(index)
    return Taxonomy(tuple(index), tuple(parents), other_parents=taxonomy.other_parents if taxonomy else {})


def widened(values: Array, forest: Forest) -> Array:
    """With zeros for the nodes that were appended to make `forest`."""
    return np.pad(values, ((0, 0), (0, len(forest) - values.shape[1])))
