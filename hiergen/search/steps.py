"""The heavy steps before a search, and those that need none: training one tree, and scoring the user's."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from hiergen.arrays import Array, Matrix
from hiergen.models.blend import Blend
from hiergen.models.learners.libsvm import LibSvm
from hiergen.models.training import TreeTrainer
from hiergen.models.voting import VotingTree
from hiergen.parallel import parallel_map
from hiergen.search.evolution import clustering, genetic
from hiergen.search.evolution.seeds import MOST_REGROUPED, Seeder, random_seeds
from hiergen.search.evolution.trials import Trial
from hiergen.search.fitness.evaluator import Evaluator
from hiergen.search.fitness.validation import ValidationEvaluator
from hiergen.search.misfiling import misfits
from hiergen.search.problem import Problem
from hiergen.search.strategies import preset_of, strategy_of
from hiergen.search.study import Study
from hiergen.search.tuning import Losses, tune
from hiergen.tree.hierarchy import Hierarchy

_MISTAKES = 3  # kept for each row


def prepare(study: Study, threads: int, known: Losses | None = None) -> Problem:
    return seed(choose_learner(study, threads, known), threads)


def seed(problem: Problem, threads: int) -> Problem:
    """With the starting trees, and what guides the changes to them."""
    study, in_all_views = problem.study, problem.study.by_class(problem.split(problem.learners)[0])
    names, cosines = _seed_names(study), None
    if study.method != "genetic" or "confusion" in names:
        truth, beliefs = _flat_beliefs(problem, threads)
        problem = replace(problem, confusion=_confusion(truth, beliefs))
        cosines = clustering.confusion_cosines(beliefs, truth) if study.affordable >= len(study.classes) else None
    if study.given and study.method == "guided" and len(study.classes) <= MOST_REGROUPED:
        problem = replace(problem, likeness=cosines)
    if study.given and study.method == "revise" and not study.is_multilabel:
        problem = replace(problem, misfits=misfits(study.given, in_all_views))
    seeder = Seeder(study, study.by_class(problem.seen), in_all_views, cosines)
    seeds = [trial for own in parallel_map(seeder.seeds, names, threads) for trial in own]
    if "random" in names:
        seeds += random_seeds(study, max((study.settings.population or genetic.POPULATION) - len(seeds), 1))
    return replace(problem, seeds=seeds or seeder.seeds("flat"))


def choose_learner(study: Study, threads: int, known: Losses | None = None) -> Problem:
    """A problem that can evaluate trees, but has no seeds yet."""
    study.check()
    held_out, singletons, seen, sample = draw_rows(study)
    members, view, name_weight = strategy_of(study).tune(study, seen, threads, known or {})
    study = replace(study, train=study.train.with_name_weight(name_weight)).only(*members)
    return Problem(
        study, view, members[view], held_out, singletons, sample, [], sparse.csr_array((1, 1)), None, members
    )


def draw_rows(study: Study) -> tuple[Array, int, Array, Array]:
    """The held-out rows, the singletons, the other rows, and the search's sample of those; see Problem."""
    rng = np.random.default_rng(study.settings.seed)
    held_out, singletons = study.hold_out(rng)
    seen = np.delete(np.arange(len(study.train)), held_out)
    return held_out, singletons, seen, strategy_of(study).search_rows(study, seen, rng)


def evaluator_of(problem: Problem, threads: int) -> Evaluator:
    return strategy_of(problem.study).evaluator(problem, threads)


def fit(study: Study, threads: int) -> tuple[str, Blend | VotingTree]:
    """The main view, and a top-down classifier over the given tree. With none given, the tree is flat."""
    study.check()
    members, _, name_weight = tune(study, np.arange(len(study.train)), threads)
    study = replace(study, train=study.train.with_name_weight(name_weight))
    return next(iter(members)), preset_of(study.settings).fit(study, members, threads)


def count_correct(study: Study, trees: Sequence[Hierarchy], threads: int, done: Callable[[], object]) -> list[int]:
    """The validation rows that each tree gets right. With LibSVM's options, that is plain LibSVM's count."""
    study.check()
    assert study.valid
    members, view, _ = tune(study, np.arange(len(study.train)), threads)
    train, valid = study.train[members], study.valid[members]
    if isinstance(learner := members[view], LibSvm):
        scores = ValidationEvaluator(train, valid, learner.options, threads).score([Trial(t) for t in trees], done=done)
        return [round((score.fitness or 0) * len(valid)) for score in scores]
    trainer, counts = TreeTrainer(members, train, threads), []
    for tree in trees:
        counts.append(int((trainer.blend([tree]).predict(valid.x, threads) == valid.labels).sum()))
        done()
    return counts


def _seed_names(study: Study) -> tuple[str, ...]:
    settings = study.settings
    if settings.start:
        return settings.start
    if settings.exhaustive:
        return ("flat",)
    if settings.method == "haa":
        return ("given",) if study.given else ("flat",)
    return strategy_of(study).seed_names(study)


def _flat_beliefs(problem: Problem, threads: int) -> tuple[Array, Array]:
    """Where a flat classifier is too large to train, the likeness of the classes stands in for its beliefs."""
    if problem.study.affordable < (count := len(problem.study.classes)) and not problem.study.is_multilabel:
        return np.arange(count), np.maximum(clustering.centroid_cosines(problem.train.take(problem.sample)), 0)
    return strategy_of(problem.study).flat_beliefs(problem, threads)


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
