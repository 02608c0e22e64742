"""The online protocol: predict a row, pay its H-loss, and only then learn from it."""

from collections.abc import Iterator
from typing import NamedTuple

from hiergen.arrays import Array, Matrix, blocks
from hiergen.models.multilabel.decoders import top_down
from hiergen.models.multilabel.forest import Forest
from hiergen.models.multilabel.hrls import OnlineRls
from hiergen.models.multilabel.losses import expected_h_loss, first_mistakes


class Totals(NamedTuple):
    """Totals over the rows so far."""

    rows: int
    loss: float
    regret: float | None


def regret(forest: Forest, conditionals: Array, predicted: Array, costs: Array) -> Array:
    """Each row's expected H-loss, less that of the top-down comparator, which knows the true model."""
    comparator = top_down(forest, conditionals - 0.5)
    own, best = (expected_h_loss(forest, conditionals, on, costs) for on in (predicted, comparator))
    return own - best


def stream(
    learner: OnlineRls,
    x: Matrix,
    labels: Array,
    costs: Array,
    every: int,
    conditionals: Array | None = None,
    threads: int = 1,
) -> Iterator[Totals]:
    """Report after `every` rows. Regret needs `conditionals`, the true P(node on | parent on) of each row."""
    forest, loss, total_regret = learner.forest, 0.0, 0.0
    for rows in blocks(len(labels), every):
        predicted = top_down(forest, learner.predict_then_learn(x[rows], labels[rows], threads))
        loss += float(first_mistakes(forest, labels[rows], predicted).sum(axis=0) @ costs)
        if conditionals is not None:
            total_regret += float(regret(forest, conditionals[rows], predicted, costs).sum())
        yield Totals(rows.start + len(predicted), loss, None if conditionals is None else total_regret)
