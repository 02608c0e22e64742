"""Choosing the views, their learners and the weight of names, by cross-validation on a sample."""

from dataclasses import replace
from functools import cached_property, partial
from itertools import compress, product
from typing import Any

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
from hiergen.search.study import Study
from hiergen.solvers.kernels import Kernel
from hiergen.solvers.svm_options import SvmOptions
from hiergen.tree.formats.notation import CLOSE, OPEN
from hiergen.tree.hierarchy import Hierarchy

Losses = dict[Any, float]  # of points that were tried elsewhere

_AXES = {"gamma": range(-2, 5), "cost": range(-2, 3)}  # a step doubles gamma, and makes C four times as large
_USUAL = range(-1, 3)  # the steps that most climbs stay within
_WORTH_A_STEP = 0.0003
_PRICE_OF_GAMMA = 0.002  # of fitness, for each step: an extreme gamma suits a sample better than it does a blend
_SHARE, _GROWTH = 20, 4  # a large run can afford a sample of a twentieth, up to four times the usual one


def tune(study: Study, rows: Array, threads: int, known: Losses | None = None) -> Tuned:
    """The best choices that the settings leave open. Only `rows` are looked at."""
    return Tuner(study, rows, known or {}).tune(threads)


class Tuner:
    def __init__(self, study: Study, rows: Array, known: Losses) -> None:
        self._study, self._settings, self._named = study, study.settings, _named_learner(study)
        self._rows = _sample(study, rows)
        self._classes, self._labels = np.unique(study.train.labels[self._rows], return_inverse=True)
        self._samples = {view: self._sample([view]) for view in study.train.views}
        self._axes = {axis: own for axis, own in _AXES.items() if not (self._named or getattr(study.settings, axis))}
        self._losses = {(point, 1.0): loss for point, loss in known.items()}

    def tune(self, threads: int) -> Tuned:
        climber = Climber(self._priced, self._axes, lambda _: _WORTH_A_STEP, threads=threads)
        partners, is_thorough = self._study.partners, self._settings.budget.keeps_alternatives
        rivals = [view for view in self._samples if view not in partners]
        points = [climber.climb(climber.best(self._starts(rivals)))]
        others = [view for view in (*rivals * is_thorough, *partners) if view not in (points[0].view, BOOSTED)]
        points += [climber.climb(climber.best(self._starts([view]))) for view in others]
        members = {point.view: self._learner(point) for point in points}
        members = self._earning(members | {view: Boosting() for view in partners if view == BOOSTED}, threads)
        fittest = climber.best([point for point in points if point.view in members])
        losses = parallel_map(partial(self.loss, fittest), NAME_WEIGHTS, threads) if self._study.train.names else [0]
        members = {view: _with_varied_cost(own, self._settings) for view, own in members.items()}
        return Tuned(members, fittest.view, NAME_WEIGHTS[int(np.argmin(losses))])

    def likely_points(self) -> list[Point]:
        """Those that the climbs will probably ask about, for whoever can try them all at once."""
        starts = self._starts([view for view in self._samples if view != BOOSTED])
        points = [point for start in starts for point in self._likely_from(start)]
        return points if points[1:] else []

    @property
    def cells(self) -> int:
        """Rows times classes, to which the work of trying a point is proportional."""
        return len(self._rows) * len(self._classes)

    def loss(self, point: Point, name_weight: float = 1.0) -> float:
        if (point, name_weight) not in self._losses:
            sample = self._samples[point.view].with_name_weight(name_weight)
            scores = CrossValidationEvaluator(sample, self._learner(point), 1).score(self._trials)
            self._losses[point, name_weight] = -max(score.fitness or 0 for score in scores)
        return self._losses[point, name_weight]

    def _priced(self, point: Point) -> float:
        return self.loss(point) + _PRICE_OF_GAMMA * abs(point.gamma)

    def _likely_from(self, start: Point) -> list[Point]:
        """On sparse rows the RBF kernel seldom wins, and a larger gamma takes ten times as long to try."""
        if start.kernel == "linear":
            return [start._replace(cost=cost) for cost in self._axes.get("cost", [0])]
        if sparse.issparse(self._samples[start.view].x):
            return [start]
        steps = product(*(_USUAL if axis in self._axes else [0] for axis in _AXES))
        return [start._replace(gamma=gamma, cost=cost) for gamma, cost in steps]

    def _sample(self, views: list[str]) -> Examples:
        return replace(self._study.train[views].take(self._rows), labels=self._labels)

    def _starts(self, views: list[str]) -> list[Point]:
        kernels = {view: _kernels(self._study.train.views[view], self._settings) for view in views}
        return [Point(view, kernel) for view in views for kernel in kernels[view][: 1 if self._named else None]]

    def _learner(self, point: Point) -> Learner:
        return self._named or _learner(self._samples[point.view].x, point, self._settings)

    def _earning(self, members: dict[str, Learner], threads: int) -> dict[str, Learner]:
        """The main member, and those that lower its log loss on left-out rows. With no such rows, all of them."""
        if len(members) == 1 or not (weights := calibration.row_weights(sample := self._sample([*members]))).any():
            return members
        flat = Hierarchy.flat(tuple(map(str, self._classes)))
        main, *others = TreeTrainer(members, sample, threads).out_of_fold(flat)
        alone, *joined = (
            calibration.view_shares([main, *own], sample.labels, weights, None).log_loss for own in ([], *zip(others))
        )
        is_kept = (earns_its_place(alone, loss, self._settings.budget.keeps_alternatives) for loss in joined)
        return dict(compress(members.items(), [True, *is_kept]))

    @cached_property
    def _trials(self) -> list[Trial]:
        """Where classes have few rows, trees are fitter than the flat classifier, and want a higher C than it does."""
        names, given = tuple(map(str, self._classes)), self._study.given
        if given:
            places = {OPEN: OPEN, CLOSE: CLOSE} | {leaf: place for place, leaf in enumerate(self._classes.tolist())}
            tree = Hierarchy.from_tokens([places[token] for token in given.tokens() if token in places], names)
        else:
            tree = divide(names, centroid_cosines(next(iter(self._samples.values()))), agglomerate, len(names))
        return [Trial(Hierarchy.flat(names)), Trial(tree)]


def _sample(study: Study, rows: Array) -> Array:
    """Some real rows, and the names of their classes."""
    labels, budget, rng = study.train.labels, study.settings.budget, np.random.default_rng(study.settings.seed)
    real, names = rows[rows < study.train.real], rows[rows >= study.train.real]
    if len(set(labels[real])) < 2:
        return rows[: budget.tuning_rows]
    cells = np.clip(len(real) * len(study.classes) // _SHARE, budget.tuning_cells, _GROWTH * budget.tuning_cells)
    real = real[sample_classes(labels[real], cells, budget.tuning_rows, rng)]
    return np.append(real, names[np.isin(labels[names], labels[real])])


def _with_varied_cost(learner: Learner, settings: Settings) -> Learner:
    may_vary = settings.budget.keeps_alternatives and not settings.cost
    return replace(learner, varies_cost=True) if may_vary and isinstance(learner, SquaredHinge) else learner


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
    return ["linear"] if x.shape[0] > GRAM_ROWS or not settings.budget.tries_alternatives else ["linear", "rbf"]


def _learner(x: Matrix, point: Point, settings: Settings) -> SquaredHinge:
    (square, variance), cost = scale(x), 4.0 ** (1 + point.cost)
    if point.kernel == "linear":
        return SquaredHinge(Kernel("linear"), settings.cost or _rounded(cost / (square or 1)))
    gamma = settings.gamma or _rounded(2.0**point.gamma / (2 * variance if variance > 5e-7 * square else 1))
    return SquaredHinge(Kernel("rbf", gamma), settings.cost or cost)


def _rounded(value: float) -> float:
    return float(f"{value:.3g}")
