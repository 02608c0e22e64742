"""The contestants side by side, on one set of rows."""

from typing import Any

import numpy as np

from hiergen.arrays import Array
from hiergen.learn import metrics
from hiergen.search.problem import Problem
from hiergen.search.study import UNSEEN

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
