"""Choosing the features, the kernel, gamma and C, by cross-validating a flat classifier and a tree on a sample."""

from functools import cache

import numpy as np
from scipy import sparse

from hiergen.arrays import Array, Matrix
from hiergen.models.examples import Examples
from hiergen.models.learners import Learner
from hiergen.models.learners.libsvm import LibSvm
from hiergen.models.learners.scikit_learn import ScikitLearn
from hiergen.models.learners.squared_hinge import GRAM_ROWS, SquaredHinge
from hiergen.models.sampling import sample_classes
from hiergen.models.tuning import Climber, Point, scale
from hiergen.options.settings import Settings
from hiergen.search.evolution.clustering import agglomerate, centroid_cosines, divide
from hiergen.search.evolution.trials import Trial
from hiergen.search.fitness.crossvalidation import CrossValidationEvaluator
from hiergen.search.study import Study
from hiergen.solvers.kernels import Kernel
from hiergen.solvers.svm_options import SvmOptions
from hiergen.tree.formats.notation import CLOSE, OPEN
from hiergen.tree.hierarchy import Hierarchy

_ROWS, _CLASSES = 2_500, 300
_AXES = {"gamma": range(-2, 5), "cost": range(-2, 3)}  # a step doubles gamma, and makes C four times as large
_WORTH_A_STEP = 0.0003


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

    def learner(point: Point) -> Learner:
        return named or _learner(samples[point.view].x, point, settings)

    @cache
    def loss(point: Point) -> float:
        evaluator = CrossValidationEvaluator(samples[point.view], learner(point), 1)
        return -max(score.fitness or 0 for score in evaluator.score(trials()))

    axes = {axis: steps for axis, steps in _AXES.items() if not (named or getattr(settings, axis))}
    climber = Climber(loss, axes, lambda _: _WORTH_A_STEP, threads=threads)
    kernels = {view: _kernels(x, settings)[: 1 if named else None] for view, x in train.views.items()}
    point = climber.climb(climber.best([Point(view, kernel) for view in kernels for kernel in kernels[view]]))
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


def _kernels(x: Matrix, settings: Settings) -> list[str]:
    if settings.kernel or settings.gamma or not sparse.issparse(x):
        return [settings.kernel or "rbf"]
    return ["linear"] if x.shape[0] > GRAM_ROWS else ["linear", "rbf"]


def _learner(x: Matrix, point: Point, settings: Settings) -> SquaredHinge:
    (square, variance), cost = scale(x), 4.0 ** (1 + point.cost)
    if point.kernel == "linear":
        return SquaredHinge(Kernel("linear"), settings.cost or _rounded(cost / (square or 1)))
    gamma = settings.gamma or _rounded(2.0**point.gamma / (2 * variance if variance > 5e-7 * square else 1))
    return SquaredHinge(Kernel("rbf", gamma), settings.cost or cost)


def _rounded(value: float) -> float:
    return float(f"{value:.3g}")
