"""The contestants side by side, on one set of rows."""

from typing import Any

import numpy as np

from hiergen.arrays import Array
from hiergen.models import metrics
from hiergen.models.examples import UNSEEN, Examples
from hiergen.search.problem import Problem

CONTESTANTS = ("model", "evolved", "given", "flat", "majority")


def compare(
    problem: Problem, source: str, rows: Examples, predictions: dict[str, Array], singletons: int = 0
) -> dict[str, Any]:
    """Each figure for each contestant; None for one that did not take part.

    `singletons` more rows count as errors: had they been held out, their class would have been unknown.
    """
    majority = np.bincount(problem.train.labels[: problem.study.train.real]).argmax()
    predictions = predictions | {"majority": np.full(len(rows), majority)}
    truth = np.append(rows.labels, [UNSEEN] * singletons).astype(int)
    groups = np.append(rows.groups, rows.groups.max() + 1 + np.arange(singletons))
    predictions = {name: np.append(own, [majority] * singletons).astype(int) for name, own in predictions.items()}
    table: dict[str, Any] = {"source": source, "rows": len(truth), "unseen": int((truth == UNSEEN).sum())}
    for name, own in predictions.items():
        figures = metrics.figures(truth, own, groups, problem.study.given)
        if "flat" in predictions:
            figures["against_flat"] = metrics.mcnemar(own == truth, predictions["flat"] == truth, groups)
        for figure, value in figures.items():
            table.setdefault(figure, dict.fromkeys(CONTESTANTS))[name] = value
    return table
