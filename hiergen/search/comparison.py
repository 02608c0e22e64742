"""The contestants side by side, on one set of rows."""

from collections import Counter
from typing import Any

import numpy as np

from hiergen.arrays import Array
from hiergen.learn import metrics
from hiergen.search.problem import Problem
from hiergen.search.study import UNSEEN
from hiergen.tree.hierarchy import Hierarchy

CONTESTANTS = ("model", "evolved", "given", "flat", "majority")


def compare(
    problem: Problem, source: str, truth: Array, predictions: dict[str, Array], lone: int = 0
) -> dict[str, Any]:
    """Each figure for each contestant; None for one that did not take part.

    `lone` more rows count as errors: had they been held out, their class would have been unknown.
    """
    majority = np.bincount(problem.train.labels).argmax()
    predictions = predictions | {"majority": np.full(len(truth), majority)}
    truth = np.append(truth, [UNSEEN] * lone).astype(int)
    predictions = {name: np.append(own, [majority] * lone).astype(int) for name, own in predictions.items()}
    table: dict[str, Any] = {"source": source, "rows": len(truth), "unseen": int((truth == UNSEEN).sum())}
    for name, own in predictions.items():
        figures = metrics.figures(truth, own, problem.study.given)
        if "flat" in predictions:
            figures["against_flat"] = metrics.mcnemar(own == truth, predictions["flat"] == truth)
        for figure, value in figures.items():
            table.setdefault(figure, dict.fromkeys(CONTESTANTS))[name] = value
    return table


def by_node(tree: Hierarchy, truth: Array, predicted: Array) -> dict[str, list[int]]:
    """For each node, the rows of its classes, and how many of them were predicted to be under it."""
    rows, right = [0] * len(tree.parents), [0] * len(tree.parents)
    for (own, other), count in Counter(zip(truth.tolist(), predicted.tolist(), strict=True)).items():
        if own != UNSEEN:
            reached = set(tree.path(other))
            for node in tree.path(own):
                rows[node] += count
                right[node] += count * (node in reached)
    return {"rows": rows, "right": right}
