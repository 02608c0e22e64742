"""The contestants side by side, on one set of rows."""

from typing import Any

import numpy as np

from hiergen.arrays import Array
from hiergen.models import metrics
from hiergen.models.examples import UNSEEN, Examples
from hiergen.models.multilabel.evaluation import widened
from hiergen.models.multilabel.forest import Forest
from hiergen.models.multilabel.losses import first_mistakes, h_loss, hierarchical_f1, node_costs
from hiergen.search.problem import Problem
from hiergen.search.study import Split

CONTESTANTS = ("model", "evolved", "given", "flat", "majority")


def compare(
    problem: Problem, split: Split, rows: Examples, predictions: dict[str, Array], singletons: int = 0
) -> dict[str, Any]:
    """Each figure for each contestant; None for one that did not take part. `rows` are some of the split's.

    `singletons` more rows count as errors: had they been held out, their class would have been unknown.
    """
    if split.taxonomy:
        return _compare_multilabels(split.forest, rows, predictions, problem.study.settings.costs)
    majority = np.bincount(problem.train.labels[: problem.study.train.real]).argmax()
    predictions = predictions | {"majority": np.full(len(rows), majority)}
    truth = np.append(rows.labels, [UNSEEN] * singletons).astype(int)
    groups = np.append(rows.groups, rows.groups.max() + 1 + np.arange(singletons))
    predictions = {name: np.append(own, [majority] * singletons).astype(int) for name, own in predictions.items()}
    figures = {name: metrics.figures(truth, own, groups, problem.study.given) for name, own in predictions.items()}
    merits = {name: own == truth for name, own in predictions.items()}
    return {"rows": len(truth), "unseen": int((truth == UNSEEN).sum())} | _table(figures, merits, groups)


def _compare_multilabels(
    forest: Forest, rows: Examples, predictions: dict[str, Array], costs: str | None
) -> dict[str, Any]:
    """A row is right if all its labels are. In the duel, it is won by the contestant with the better F1 or H-loss."""
    truth, charges, figures, merits = rows.labels, node_costs(forest, costs or "unit"), {}, {}
    for name, own in ((name, widened(own, forest)) for name, own in predictions.items()):
        is_right, is_met = (own == truth).all(axis=1), (own | truth).any(axis=0)
        shared, sizes = 2 * (own & truth), own.astype(np.int8) + truth
        figures[name] = {
            "accuracy": float(is_right.mean()),
            "interval": list(metrics.accuracy_interval(is_right, rows.groups)),
            "macro_f1": float(np.mean(shared.sum(axis=0)[is_met] / sizes.sum(axis=0)[is_met])) if is_met.any() else 1.0,
            "hierarchical_f1": hierarchical_f1(truth, own),
            "h_loss": h_loss(forest, truth, own, charges),
        }
        row_f1 = (shared.sum(axis=1) + is_right) / (sizes.sum(axis=1) + is_right).clip(1)
        merits[name] = -(first_mistakes(forest, truth, own) @ charges) if costs else row_f1
    aim = "h_loss" if costs else "hierarchical_f1"
    return {"rows": len(truth), "unseen": 0, "aim": aim} | _table(figures, merits, rows.groups)


def _table(figures: dict[str, dict[str, Any]], merits: dict[str, Array], groups: Array) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for name, own in figures.items():
        duel = {"against_flat": metrics.mcnemar(merits[name], merits["flat"], groups)} if "flat" in merits else {}
        for figure, value in (own | duel).items():
            table.setdefault(figure, dict.fromkeys(CONTESTANTS))[name] = value
    return table
