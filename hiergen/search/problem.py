"""Everything that is settled before the first generation: rows, features, node learner and seeds."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from hiergen.archive import stored
from hiergen.arrays import Array, Matrix
from hiergen.errors import InputError
from hiergen.learn.binary import BinarySolver
from hiergen.learn.examples import Examples
from hiergen.learn.growing import Grower
from hiergen.learn.learners import Learner, LibSvm
from hiergen.learn.sampling import hold_out, sample_rows
from hiergen.learn.svm_options import SvmOptions
from hiergen.learn.voting import VotingTree
from hiergen.parallel import each
from hiergen.search import clustering, genetic, guided
from hiergen.search.crossvalidation import CrossValidationEvaluator
from hiergen.search.evaluator import Evaluator
from hiergen.search.evolution import Evolution
from hiergen.search.seeds import CLUSTERINGS, TAXONOMIES, Sower, random_seeds
from hiergen.search.study import Study
from hiergen.search.trials import Trial
from hiergen.search.tuning import tune
from hiergen.search.validation import ValidationEvaluator
from hiergen.tree.hierarchy import Hierarchy

_HELD_OUT_SHARE, _MOST_HELD_OUT = 0.2, 3_000
_SAMPLE = 4_000  # rows on which trees are cross-validated
_BROOD, _BROOD_ROWS = 320, 640_000  # the most trees in a guided generation, and of trees times rows
_BROOD_CELLS = 20_000_000  # and of a line's trees times rows times children
_MISTAKES = 3  # kept for each row
_MOST_REGROUPED = 3_000  # classes; breeding has to stay light


@stored
@dataclass(frozen=True)
class Problem:
    study: Study  # with only the chosen view
    view: str
    learner: Learner
    held_out: Array  # training rows that the search never sees; none, if there are validation rows
    lone: int  # rows that were drawn for holding out, but are the only one of their class
    sample: Array  # training rows that trees are trained on during the search
    seeds: list[Trial]
    confusion: Matrix
    likeness: Array | None = None  # cosines between classes, for regrouping the user's taxonomy

    @property
    def train(self) -> Examples:
        return self.study.train[self.view]

    @property
    def valid(self) -> Examples:
        return self.study.valid[self.view] if self.study.valid else self.train.take(self.held_out)

    @property
    def seen(self) -> Examples:
        """The training rows that are not held out."""
        return self.train.take(np.delete(np.arange(len(self.study.train)), self.held_out))

    @property
    def svm(self) -> SvmOptions:
        assert isinstance(self.learner, LibSvm)
        return self.learner.options

    def evaluator(self, threads: int) -> Evaluator:
        if self.study.settings.is_paper:
            return ValidationEvaluator(self.train.take(self.sample), self.valid, self.svm, threads)
        return CrossValidationEvaluator(self.train.take(self.sample), self.learner, threads)

    def start(self) -> Evolution:
        settings, limits = self.study.settings, self.study.limits
        if settings.exhaustive:
            return genetic.Exhaustive(settings=settings, limits=limits, seeds=self.seeds)
        if settings.method == "genetic":
            return genetic.Genetic(settings=settings, limits=limits, seeds=self.seeds)
        if settings.method == "guided" and settings.generations is None:
            settings = replace(settings, generations=guided.GENERATIONS)
        brood = settings.population or min(4 * len(self.study.classes), _BROOD, _BROOD_ROWS // len(self.sample) + 2)
        kind = guided.Greedy if settings.method == "haa" else guided.Guided
        return kind(
            settings=settings,
            limits=limits,
            seeds=self.seeds,
            confusion=self.confusion,
            brood=brood,
            effort=brood * len(self.study.classes) if settings.population else _BROOD_CELLS // len(self.sample),
            likeness=self.likeness,
            widest=self.study.widest,
        )


def prepare(study: Study, threads: int) -> Problem:
    problem = choose_learner(study, threads)
    names, cosines = _seed_names(study), None
    if study.settings.method != "genetic" or "confusion" in names:
        truth, beliefs = _flat_guesses(problem, threads)
        problem = replace(problem, confusion=_confusion(truth, beliefs))
        cosines = clustering.confusion_cosines(beliefs, truth) if study.affordable >= len(study.classes) else None
    if study.given and study.settings.method == "guided" and len(study.classes) <= _MOST_REGROUPED:
        problem = replace(problem, likeness=cosines)
    sower = Sower(study, problem.seen, cosines)
    seeds = [seed for own in each(sower.sow, names, threads) for seed in own]
    if "random" in names:
        seeds += random_seeds(study, max((study.settings.population or genetic.POPULATION) - len(seeds), 1))
    return replace(problem, seeds=seeds or sower.sow("flat"))


def choose_learner(study: Study, threads: int) -> Problem:
    """A problem that can evaluate trees, but has no seeds yet."""
    study.check()
    settings, labels = study.settings, study.train.labels
    rng = np.random.default_rng(settings.seed)
    count = 0 if study.valid else min(round(_HELD_OUT_SHARE * len(labels) + 0.5), _MOST_HELD_OUT)
    held_out, lone = hold_out(labels, study.train.groups, count, rng, study.times)
    if settings.is_paper and not (study.valid or len(held_out)):
        raise InputError("too few classes have a second row to validate on; give --valid")
    seen = np.delete(np.arange(len(labels)), held_out)
    view, learner = tune(study, seen, threads)
    sample = seen if settings.is_paper else seen[sample_rows(labels[seen], _SAMPLE, rng)]
    return Problem(study.only(view), view, learner, held_out, lone, sample, [], sparse.csr_array((1, 1)))


def _seed_names(study: Study) -> tuple[str, ...]:
    settings = study.settings
    if settings.start:
        return settings.start
    if settings.exhaustive:
        return ("flat",)
    if settings.method == "haa":
        return ("given",) if study.given else ("flat",)
    if settings.is_paper:
        return ("random",)
    flat = ("flat",) if study.widest == len(study.classes) else ()
    return (*flat, *TAXONOMIES, *CLUSTERINGS)


def _confusion(truth: Array, beliefs: Array) -> Matrix:
    """How much each class is mistaken for each other, counting each row's likeliest few mistakes."""
    shares = beliefs.copy()
    shares[np.arange(len(truth)), truth] = 0
    count = min(_MISTAKES, shares.shape[1])
    mistakes = np.argpartition(shares, -count, axis=1)[:, -count:]
    amounts, places = np.take_along_axis(shares, mistakes, 1).ravel(), (np.repeat(truth, count), mistakes.ravel())
    confusion = sparse.csr_array((amounts, places), shares.shape[1:] * 2)
    confusion.eliminate_zeros()
    return confusion


def _flat_guesses(problem: Problem, threads: int) -> tuple[Array, Array]:
    """Some rows' classes, and a flat classifier's belief in each class. If none is affordable, likeness stands in."""
    study, sample = problem.study, problem.train.take(problem.sample)
    flat, count = Hierarchy.flat(study.classes), len(study.classes)
    if study.affordable < count:
        return np.arange(count), np.maximum(clustering.centroid_cosines(sample), 0)
    if study.settings.is_paper:
        valid = problem.valid.of_known_classes()
        voter = VotingTree.train(flat, BinarySolver(sample.x, problem.svm, threads), sample.x, sample.labels, threads)
        return valid.labels, np.eye(count)[voter.predict(valid.x, threads)]
    return sample.labels, np.exp(Grower(problem.learner, sample, threads).out_of_fold(flat))
