"""Choosing the multilabel methods' views, their settings and the weight of names, on a sample."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from scipy import sparse

from hiergen.arrays import Matrix
from hiergen.models.examples import Examples
from hiergen.models.learners import Learner
from hiergen.models.learners.boosting import Boosting
from hiergen.models.learners.libsvm import LibSvm
from hiergen.models.multilabel.calibration import platt_slopes, pooled_platt, view_shares
from hiergen.models.multilabel.forest import Forest
from hiergen.models.multilabel.held_out import HeldOut, sample_of
from hiergen.models.multilabel.hrls import OnlineRls
from hiergen.models.multilabel.members import held_out
from hiergen.models.multilabel.options import Options
from hiergen.models.multilabel.svm import KERNEL_ROWS
from hiergen.models.tuning import BOOSTED, NAME_WEIGHTS, Climber, Point, Tuned, earns_its_place, scale
from hiergen.solvers.kernels import Kernel
from hiergen.solvers.least_squares import Space
from hiergen.solvers.svm_options import SvmOptions

# Settings are compared on a sample of the rows and on the most frequent nodes, which bounds the time.
SAMPLE_ROWS = 3000
SAMPLE_NODES = 100

_MOST_STEPS = 5
_WITHIN_REACH = 1.1  # a start that is further behind than this is dropped
_WORTH_A_STEP = 0.001  # of the loss
_WORTH_A_KERNEL = 0.99  # a linear model is smaller and faster, so it wins a near tie


def tune(forest: Forest, examples: Examples, partners: Sequence[str], options: Options, threads: int) -> Tuned:
    """`examples` have a matrix for each view. `partners` may join the best of the others."""
    views = [view for view in examples.x if view not in partners]
    if options.svm:
        return Tuned({views[0]: LibSvm(options.svm)}, views[0], 1.0)
    top, sample = _sample(forest, examples, options.seed)

    @cache
    def learner(point: Point) -> Learner:
        return Boosting() if not point.kernel else LibSvm(svm_at(point, examples.x[point.view], options.given))

    @cache
    def margins(point: Point, name_weight: float) -> list[HeldOut]:
        return held_out(top, sample.under(point.view).with_name_weight(name_weight), learner(point), options, threads)

    @cache
    def loss(point: Point, name_weight: float = 1.0) -> float:
        return _loss(top, margins(point, name_weight), options) * (_WORTH_A_KERNEL if point.kernel == "linear" else 1)

    def best(views: list[str]) -> Point:
        starts = [Point(view, kernel) for view in views for kernel in _kernels(forest, examples.under(view), options)]
        return _climb(Climber(loss, axes, lambda here: _WORTH_A_STEP * here, _MOST_STEPS), starts)

    def log_loss(*points: Point) -> float:
        return view_shares(top, [margins(point, 1.0) for point in points])[1]

    axes = {axis: range(-_MOST_STEPS, _MOST_STEPS + 1) for axis in ("gamma", "cost") if axis not in options.given}
    main, others = best(views), (Point(view, "") if view == BOOSTED else best([view]) for view in partners)
    points = [main, *(own for own in others if earns_its_place(log_loss(main), log_loss(main, own)))]
    fittest = min((own for own in points if own.kernel), key=loss) if points[1:] else main
    is_weighed = examples.is_name.any() and options.method != "hrls"
    name_weight = min(NAME_WEIGHTS, key=lambda weight: loss(fittest, weight)) if is_weighed else 1.0
    return Tuned({point.view: learner(point) for point in points}, fittest.view, name_weight)


def svm_at(point: Point, x: Matrix, given: Mapping[str, float]) -> SvmOptions:
    """The grid starts at settings that suit the scale of `x`. A step doubles gamma, and triples C."""
    square, variance = scale(x.astype(np.double, copy=False))
    gamma, cost = (1.0, 1 / (square or 1)) if point.kernel == "linear" else (1 / (square or 1), 1.0)
    if point.kernel == "rbf":
        gamma, cost = 1 / variance if variance > 1e-12 * square else 1.0, 3.0
    gamma, cost = given.get("gamma", gamma * 2.0**point.gamma), given.get("cost", cost * 3.0**point.cost)
    return SvmOptions(Kernel(point.kernel, float(gamma), coef0=1.0), float(cost))


def _sample(forest: Forest, examples: Examples, seed: int) -> tuple[Forest, Examples]:
    nodes = np.sort(np.argsort(-examples.labels.sum(axis=0), kind="stable")[:SAMPLE_NODES])  # a parent is no rarer
    sample = sample_of(examples, SAMPLE_ROWS, seed)
    return forest.subforest(nodes), replace(sample, labels=sample.labels[:, nodes])


def _climb(climber: Climber, starts: list[Point]) -> Point:
    """Tune each kernel's starts, and keep the best."""
    if len(starts) == 1 and not any(climber.neighbours(starts[0])):
        return starts[0]

    def tuned(rivals: list[Point]) -> Point:
        """The best start may lead only by its settings, so the others take its steps too."""
        top = climber.climb(climber.best(rivals))
        return climber.best([top._replace(view=rival.view) for rival in rivals])

    hopeful = [start for start in starts if climber.loss(start) <= _WITHIN_REACH * min(map(climber.loss, starts))]
    kernels = sorted({start.kernel for start in hopeful})
    return climber.best([tuned([start for start in hopeful if start.kernel == own]) for own in kernels])


def _kernels(forest: Forest, examples: Examples, options: Options) -> list[str]:
    x, labels = examples.x, examples.labels
    if options.kernel:
        return [options.kernel]
    if options.method == "hrls":
        learner = OnlineRls(forest, x.shape[1], Space(SvmOptions().kernel), form="dual")
        is_too_large = learner.memory(labels) > learner.budget
    else:  # on text, all the rows with a linear kernel beat parts of them with any other
        is_too_large = len(labels) > KERNEL_ROWS and sparse.issparse(x) and x.shape[1] > 1000
    return ["linear"] if is_too_large else ["linear", "rbf"]


def _loss(forest: Forest, families: list[HeldOut], options: Options) -> float:
    """B-SVM needs good probabilities, and the others the right signs."""
    if options.method == "bsvm":
        return (platt_slopes if options.published else pooled_platt)(forest, families).log_loss
    return sum((weights @ ((margins >= 0) != truth)).sum() for margins, truth, weights in families)
