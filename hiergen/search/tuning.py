"""Choosing the features, the kernel, gamma and C, by cross-validating a flat classifier and a tree on a sample."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import sparse

from hiergen.arrays import Array, Matrix
from hiergen.models.examples import Examples
from hiergen.models.learners import Learner
from hiergen.models.learners.libsvm import LibSvm
from hiergen.models.learners.scikit_learn import ScikitLearn
from hiergen.models.learners.squared_hinge import GRAM_ROWS, SquaredHinge
from hiergen.models.sampling import sample_classes
from hiergen.options.settings import Settings
from hiergen.parallel import parallel_map
from hiergen.search.evolution.clustering import agglomerate, centroid_cosines, divide
from hiergen.search.evolution.trials import Trial
from hiergen.search.fitness.crossvalidation import CrossValidationEvaluator
from hiergen.search.study import Study
from hiergen.solvers.kernels import Kernel, squared_norms
from hiergen.solvers.svm_options import SvmOptions
from hiergen.tree.formats.notation import CLOSE, OPEN
from hiergen.tree.hierarchy import Hierarchy

_ROWS, _CLASSES = 2_500, 300
_WIDTHS = (0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0)  # gamma, times the mean squared distance between rows
_COSTS = (0.25, 1.0, 4.0, 16.0, 64.0)  # C, for rows of length 1
_WORTH_A_STEP = 0.0003


class _Point(NamedTuple):
    view: str
    kernel: str
    width: int  # places in the grids
    cost: int


def tune(study: Study, rows: Array, threads: int) -> tuple[str, Learner]:
    """The best view and learner that the settings leave open, found by climbing. Only `rows` are looked at."""
    train, settings, named = study.train, study.settings, _named_learner(study)
    rows = rows[sample_classes(train.labels[rows], _CLASSES, _ROWS, np.random.default_rng(settings.seed))]
    classes, labels = np.unique(train.labels[rows], return_inverse=True)
    samples = {
        view: Examples(x[rows], labels, train.groups[rows], train[view].weights[rows])
        for view, x in train.views.items()
    }
    trials = cache(lambda: [*map(Trial, _trees(study, classes, next(iter(samples.values()))))])

    def learner(point: _Point) -> Learner:
        return named or _learner(samples[point.view].x, point, settings)

    @cache
    def fitness(point: _Point) -> float:
        evaluator = CrossValidationEvaluator(samples[point.view], learner(point), 1)
        return max(score.fitness or 0 for score in evaluator.score(trials()))

    def best_of(points: list[_Point]) -> _Point:
        return points[int(np.argmax(parallel_map(fitness, points, threads)))] if len(points) > 1 else points[0]

    starts = (_starts(view, x, settings)[: 1 if named else None] for view, x in train.views.items())
    point = best_of([point for own in starts for point in own])
    while not named and (steps := _neighbours(point, settings)):
        if fitness(step := best_of(steps)) <= fitness(point) + _WORTH_A_STEP:
            break
        point = step
    return point.view, learner(point)


def _trees(study: Study, classes: Array, sample: Examples) -> list[Hierarchy]:
    """Where classes have few rows, trees are fitter than the flat classifier, and want a higher C than it does."""
    names = tuple(map(str, classes))
    if not study.given:
        return [Hierarchy.flat(names), divide(names, centroid_cosines(sample), agglomerate, len(names))]
    places = {OPEN: OPEN, CLOSE: CLOSE} | {leaf: place for place, leaf in enumerate(classes.tolist())}
    tokens = [places[token] for token in study.given.tokens() if token in places]
    return [Hierarchy.flat(names), Hierarchy.from_tokens(tokens, names)]


def _named_learner(study: Study) -> Learner | None:
    if study.estimator is not None:
        return ScikitLearn(study.estimator)
    if study.settings.uses_libsvm:
        width = study.width or next(iter(study.train.views.values())).shape[1]
        return LibSvm(SvmOptions.parse(study.settings.svm or "", width))
    return None


def _starts(view: str, x: Matrix, settings: Settings) -> list[_Point]:
    linear, rbf = _Point(view, "linear", 0, 2), _Point(view, "rbf", 2, 2)
    if settings.kernel or settings.gamma:
        return [linear if settings.kernel == "linear" else rbf]
    if not sparse.issparse(x):
        return [rbf]
    return [linear] if x.shape[0] > GRAM_ROWS else [linear, rbf]


def _neighbours(point: _Point, settings: Settings) -> list[_Point]:
    costs = [] if settings.cost else [point._replace(cost=point.cost + step) for step in (-1, 1)]
    has_width = point.kernel == "rbf" and not settings.gamma
    widths = [point._replace(width=point.width + step) for step in (-1, 1) if has_width]
    return [near for near in costs + widths if 0 <= near.cost < len(_COSTS) and 0 <= near.width < len(_WIDTHS)]


def _learner(x: Matrix, point: _Point, settings: Settings) -> SquaredHinge:
    square = float(squared_norms(x).mean(dtype=float))
    if point.kernel == "linear":
        return SquaredHinge(Kernel("linear"), settings.cost or _rounded(_COSTS[point.cost] / (square or 1)))
    distance = 2 * (square - float(np.square(x.mean(axis=0, dtype=float)).sum()))
    gamma = settings.gamma or _rounded(_WIDTHS[point.width] / (distance if distance > 1e-6 * square else 1))
    return SquaredHinge(Kernel("rbf", gamma), settings.cost or _COSTS[point.cost])


def _rounded(value: float) -> float:
    return float(f"{value:.3g}")
