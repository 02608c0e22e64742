"""Choosing the views, their learners and the weight of names, by cross-validation on a sample."""

from dataclasses import replace
from functools import cache, partial
from itertools import compress

import numpy as np
from scipy import sparse

from hiergen.arrays import Array, Matrix
from hiergen.models import calibration
from hiergen.models.examples import Examples
from hiergen.models.learners import Learner
from hiergen.models.learners.boosting import Boosting
from hiergen.models.learners.libsvm import LibSvm
from hiergen.models.learners.scikit_learn import ScikitLearn
from hiergen.models.learners.squared_hinge import GRAM_ROWS, SquaredHinge
from hiergen.models.sampling import sample_classes
from hiergen.models.training import TreeTrainer
from hiergen.models.tuning import BOOSTED, NAME_WEIGHTS, Climber, Point, Tuned, earns_its_place, scale
from hiergen.options.settings import Settings
from hiergen.parallel import parallel_map
from hiergen.search.evolution.clustering import agglomerate, centroid_cosines, divide
from hiergen.search.evolution.trials import Trial
from hiergen.search.fitness.crossvalidation import CrossValidationEvaluator
from hiergen.search.study import Split, Study
from hiergen.solvers.kernels import Kernel
from hiergen.solvers.svm_options import SvmOptions
from hiergen.tree.formats.notation import CLOSE, OPEN
from hiergen.tree.hierarchy import Hierarchy

_ROWS, _CLASSES = 2_500, 300
_AXES = {"gamma": range(-2, 5), "cost": range(-2, 3)}  # a step doubles gamma, and makes C four times as large
_WORTH_A_STEP = 0.0003


def tune(study: Study, rows: Array, threads: int) -> Tuned:
    """The best choices that the settings leave open, found by climbing. Only `rows` are looked at."""
    train, settings, named = study.train, study.settings, _named_learner(study)
    rows = _sample(train, rows, np.random.default_rng(settings.seed))
    classes, labels = np.unique(train.labels[rows], return_inverse=True)
    samples = {view: replace(train[view].take(rows), labels=labels) for view in train.views}
    trials = cache(lambda: [*map(Trial, _trees(study, classes, next(iter(samples.values()))))])

    def learner(point: Point) -> Learner:
        return named or _learner(samples[point.view].x, point, settings)

    @cache
    def loss(point: Point, name_weight: float = 1) -> float:
        evaluator = CrossValidationEvaluator(samples[point.view].with_name_weight(name_weight), learner(point), 1)
        return -max(score.fitness or 0 for score in evaluator.score(trials()))

    def best(views: list[str]) -> Point:
        kernels = {view: _kernels(train.views[view], settings)[: 1 if named else None] for view in views}
        return climber.climb(climber.best([Point(view, kernel) for view in views for kernel in kernels[view]]))

    axes = {axis: steps for axis, steps in _AXES.items() if not (named or getattr(settings, axis))}
    climber = Climber(loss, axes, lambda _: _WORTH_A_STEP, threads=threads)
    points = [best([view for view in samples if view not in study.partners])]
    points += [best([view]) for view in study.partners if view != BOOSTED]
    members = {point.view: learner(point) for point in points}
    members |= {view: Boosting() for view in study.partners if view == BOOSTED}
    members = _earning(members, replace(train[members].take(rows), labels=labels), threads)
    fittest = climber.best([point for point in points if point.view in members])
    losses = parallel_map(partial(loss, fittest), NAME_WEIGHTS, threads) if train.names else [0]
    return Tuned(members, fittest.view, NAME_WEIGHTS[int(np.argmin(losses))])


def _sample(train: Split, rows: Array, rng: np.random.Generator) -> Array:
    """Some real rows, and the names of their classes."""
    real, names = rows[rows < train.real], rows[rows >= train.real]
    if len(set(train.labels[real])) < 2:
        return rows[:_ROWS]
    real = real[sample_classes(train.labels[real], _CLASSES, _ROWS, rng)]
    return np.append(real, names[np.isin(train.labels[names], train.labels[real])])


def _earning(members: dict[str, Learner], sample: Examples, threads: int) -> dict[str, Learner]:
    """The main member, and those that lower its log loss on left-out rows. With no such rows, all of them."""
    if len(members) == 1 or not (weights := calibration.row_weights(sample)).any():
        return members
    flat = Hierarchy.flat(tuple(map(str, range(sample.labels.max() + 1))))
    main, *others = TreeTrainer(members, sample, threads).out_of_fold(flat)
    alone, *joined = (
        calibration.view_shares([main, *own], sample.labels, weights, None).log_loss for own in ([], *zip(others))
    )
    is_kept = [True, *(earns_its_place(alone, loss) for loss in joined)]
    return dict(compress(members.items(), is_kept))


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
