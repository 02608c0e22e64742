"""The grid and the sample on which the multilabel methods are tuned."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from hiergen.arrays import Matrix
from hiergen.models.examples import Examples
from hiergen.models.multilabel.forest import Forest
from hiergen.models.tuning import Climber, Point, scale
from hiergen.solvers.kernels import Kernel
from hiergen.solvers.svm_options import SvmOptions

# Settings are compared on a sample of the rows and on the most frequent nodes, which bounds the time.
SAMPLE_ROWS = 3000
SAMPLE_NODES = 100

_MOST_STEPS = 5
_WITHIN_REACH = 1.1  # a start that is further behind than this is dropped
_WORTH_A_STEP = 0.001  # of the loss
_WORTH_A_KERNEL = 0.99  # a linear model is smaller and faster, so it wins a near tie

Loss = Callable[[Forest, Examples, SvmOptions], float]


def choose(
    forest: Forest, views: Sequence[Examples], starts: list[Point], given: Mapping[str, float], loss: Loss, seed: int
) -> tuple[int, SvmOptions]:
    """Tune each kernel's starts, and keep the best. `given` holds gamma and cost, where the user set them."""
    labels = views[0].labels
    rows = np.random.default_rng(seed).permutation(len(labels))[:SAMPLE_ROWS]
    nodes = np.sort(np.argsort(-labels.sum(axis=0), kind="stable")[:SAMPLE_NODES])  # a parent is no rarer
    forest, labels = forest.subforest(nodes), labels[np.ix_(rows, nodes)]

    @cache
    def svm(point: Point) -> SvmOptions:
        return svm_at(point, views[point.view].x, given)

    @cache
    def measure(point: Point) -> float:
        found = loss(forest, replace(views[point.view].take(rows), labels=labels), svm(point))
        return found * (_WORTH_A_KERNEL if point.kernel == "linear" else 1)

    def tuned(rivals: list[Point]) -> Point:
        """The best start may lead only by its settings, so the others take its steps too."""
        top = climber.climb(min(rivals, key=measure))
        return min((top._replace(view=rival.view) for rival in rivals), key=measure)

    axes = {axis: range(-_MOST_STEPS, _MOST_STEPS + 1) for axis in ("gamma", "cost") if axis not in given}
    climber, best = Climber(measure, axes, lambda loss: _WORTH_A_STEP * loss, _MOST_STEPS), starts[0]
    if len(starts) > 1 or any(climber.neighbours(best)):
        hopeful = [start for start in starts if measure(start) <= _WITHIN_REACH * min(map(measure, starts))]
        kernels = sorted({start.kernel for start in hopeful})
        best = min((tuned([start for start in hopeful if start.kernel == own]) for own in kernels), key=measure)
    return best.view, svm(best)


def svm_at(point: Point, x: Matrix, given: Mapping[str, float]) -> SvmOptions:
    """The grid starts at settings that suit the scale of `x`. A step doubles gamma, and triples C."""
    square, variance = scale(x)
    gamma, cost = (1.0, 1 / (square or 1)) if point.kernel == "linear" else (1 / (square or 1), 1.0)
    if point.kernel == "rbf":
        gamma, cost = 1 / variance if variance > 1e-12 * square else 1.0, 3.0
    gamma, cost = given.get("gamma", gamma * 2.0**point.gamma), given.get("cost", cost * 3.0**point.cost)
    return SvmOptions(Kernel(point.kernel, float(gamma), coef0=1.0), float(cost))
