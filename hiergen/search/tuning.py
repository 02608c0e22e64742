"""Choosing the features, the kernel, gamma and C, by cross-validating a flat classifier on a sample."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import sparse

from hiergen.arrays import Array, Matrix
from hiergen.learn.kernels import Kernel, squared_norms
from hiergen.learn.learners import GRAM_ROWS, Learner, SquaredHinge
from hiergen.learn.sampling import sample_classes
from hiergen.parallel import each
from hiergen.search.crossvalidation import CrossValidationEvaluator
from hiergen.search.study import Examples, Rows
from hiergen.search.trials import Trial
from hiergen.tree.hierarchy import Hierarchy

_ROWS, _CLASSES = 3_000, 300
_WIDTHS = (0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0)  # gamma, times the mean squared distance between rows
_COSTS = (0.25, 1.0, 4.0, 16.0, 64.0)  # C, for rows of length 1
_WORTH_A_STEP = 0.0003


class _Point(NamedTuple):
    view: str
    width: int | None  # places in the grids; None is the linear kernel
    cost: int


def tune(train: Rows, rows: Array, fixed: Learner | None, seed: int, threads: int) -> tuple[str, Learner]:
    """The best view, and the best learner unless it is `fixed`. Only `rows` are looked at."""
    rows = rows[sample_classes(train.labels[rows], _CLASSES, _ROWS, np.random.default_rng(seed))]
    classes, labels = np.unique(train.labels[rows], return_inverse=True)
    flat = Trial(Hierarchy.flat(tuple(map(str, classes))))
    samples = {view: Examples(x[rows], labels) for view, x in train.views.items()}

    def learner(point: _Point) -> Learner:
        return fixed or _learner(samples[point.view].x, point)

    @cache
    def fitness(point: _Point) -> float:
        return CrossValidationEvaluator(samples[point.view], learner(point), 1).score([flat])[0].fitness or 0

    def best_of(points: list[_Point]) -> _Point:
        return points[int(np.argmax(each(fitness, points, threads)))] if len(points) > 1 else points[0]

    starts = [point for view, x in train.views.items() for point in _starts(view, x)[: 1 if fixed else None]]
    point = best_of(starts)
    while not fixed and fitness(step := best_of(_neighbours(point))) > fitness(point) + _WORTH_A_STEP:
        point = step
    return point.view, learner(point)


def _starts(view: str, x: Matrix) -> list[_Point]:
    linear, curved = _Point(view, None, 1), _Point(view, 2, 2)
    if not sparse.issparse(x):
        return [curved]
    return [linear] if x.shape[0] > GRAM_ROWS else [linear, curved]


def _neighbours(point: _Point) -> list[_Point]:
    points = [
        point._replace(cost=cost) for cost in (point.cost - 1, point.cost + 1) if 0 <= cost < len(_COSTS)
    ]
    if point.width is not None:
        widths = (point.width - 1, point.width + 1)
        points += [point._replace(width=width) for width in widths if 0 <= width < len(_WIDTHS)]
    return points


def _learner(x: Matrix, point: _Point) -> SquaredHinge:
    square = float(squared_norms(x).mean(dtype=float))
    if point.width is None:
        return SquaredHinge(Kernel("linear"), _rounded(_COSTS[point.cost] / (square or 1)))
    distance = 2 * (square - float(np.square(x.mean(axis=0, dtype=float)).sum()))
    gamma = _WIDTHS[point.width] / (distance if distance > 1e-6 * square else 1)
    return SquaredHinge(Kernel("rbf", _rounded(gamma)), _COSTS[point.cost])


def _rounded(value: float) -> float:
    return float(f"{value:.3g}")
