"""Choosing the features, the kernel, gamma and C by climbing a loss that is measured on training rows."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from hiergen.arrays import Array, Matrix
from hiergen.models.examples import Examples
from hiergen.models.multilabel.forest import Forest
from hiergen.solvers.kernels import Kernel, squared_norms
from hiergen.solvers.svm_options import SvmOptions

# Settings are compared on a sample of the rows and on the most frequent nodes, which bounds the time.
SAMPLE_ROWS = 3000
SAMPLE_NODES = 100

_STEPS = {"gamma": 2.0, "cost": 3.0}
_MOST_STEPS = 5
_WITHIN_REACH = 1.1  # a start that is further behind than this is dropped
_WORTH_A_STEP = 0.999
_WORTH_A_KERNEL = 0.99  # a linear model is smaller and faster, so it wins a near tie

Loss = Callable[[Forest, Examples, SvmOptions], float]


class Choice(NamedTuple):
    candidate: int  # which feature matrix
    kernel: str
    gamma: float
    cost: float

    @property
    def svm(self) -> SvmOptions:
        return SvmOptions(Kernel(self.kernel, float(self.gamma), coef0=1.0), float(self.cost))


def choose(
    forest: Forest,
    candidates: Sequence[Matrix],
    labels: Array,
    groups: Array,
    starts: list[Choice],
    free: list[str],
    loss: Loss,
    seed: int,
) -> Choice:
    """Tune the `free` settings of each kernel's starts, and keep the best result."""
    if len(starts) == 1 and not _axes(starts[0], free):
        return starts[0]
    rows = np.random.default_rng(seed).permutation(len(labels))[:SAMPLE_ROWS]
    nodes = np.sort(np.argsort(-labels.sum(axis=0), kind="stable")[:SAMPLE_NODES])  # a parent is no rarer
    forest, labels = forest.subforest(nodes), labels[np.ix_(rows, nodes)]

    @cache
    def measure(choice: Choice) -> float:
        found = loss(forest, Examples(candidates[choice.candidate][rows], labels, groups[rows]), choice.svm)
        return found * (_WORTH_A_KERNEL if choice.kernel == "linear" else 1)

    bar = _WITHIN_REACH * min(map(measure, starts))
    hopeful = [start for start in starts if measure(start) <= bar]
    by_kernel = groupby(sorted(hopeful, key=attrgetter("kernel")), attrgetter("kernel"))
    return min((_tune(list(rivals), free, measure) for _, rivals in by_kernel), key=measure)


def _tune(starts: list[Choice], free: list[str], measure: Callable[[Choice], float]) -> Choice:
    """Climb from the best start. It may lead only by its settings, so the others take its steps too."""
    leader = min(starts, key=measure)
    axes = _axes(leader, free)

    def moved(start: Choice, steps: Array) -> Choice:
        values: Any = {a: getattr(start, a) * _STEPS[a] ** n for a, n in zip(axes, steps, strict=True)}
        return start._replace(**values)

    steps = climb(lambda steps: measure(moved(leader, steps)), len(axes))
    return min((moved(start, steps) for start in starts), key=measure)


def climb(loss: Callable[[Array], float], dimensions: int) -> Array:
    """From the origin of a grid, step to the best neighbour for as long as that helps."""
    here, moves = np.zeros(dimensions), [*np.eye(dimensions), *-np.eye(dimensions)]
    for _ in range(_MOST_STEPS):
        best = min((here + move for move in moves), key=loss, default=here)
        if loss(best) >= _WORTH_A_STEP * loss(here):
            break
        here = best
    return here


def first_guess(candidate: int, x: Matrix, kernel: str) -> Choice:
    """Settings that suit the scale of `x`."""
    square = float(squared_norms(x).mean(dtype=float)) or 1.0
    if kernel == "linear":
        return Choice(candidate, kernel, 1.0, 1 / square)
    if kernel != "rbf":
        return Choice(candidate, kernel, 1 / square, 1.0)
    variance = square - float(np.square(x.mean(axis=0)).sum())
    return Choice(candidate, kernel, 1 / variance if variance > 1e-12 * square else 1.0, 3.0)


def _axes(choice: Choice, free: list[str]) -> list[str]:
    return [axis for axis in _STEPS if axis in free and (axis, choice.kernel) != ("gamma", "linear")]
