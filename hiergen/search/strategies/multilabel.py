"""The default for rows with several labels: B-SVM at every node, and one tree as the model."""

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from hiergen.arrays import Array
from hiergen.models.choice import FOLDS, Figures, Front, best_tree
from hiergen.models.examples import Examples
from hiergen.models.learners import Learner
from hiergen.models.learners.libsvm import LibSvm
from hiergen.models.multilabel import training, tuning
from hiergen.models.multilabel.classifier import MultilabelClassifier
from hiergen.models.multilabel.evaluation import widened
from hiergen.models.multilabel.losses import node_costs, row_merits
from hiergen.models.multilabel.options import Options
from hiergen.models.sampling import folds
from hiergen.models.tuning import Tuned
from hiergen.search.evolution.base import Individual
from hiergen.search.evolution.clustering import centroid_cosines
from hiergen.search.evolution.seeds import TAXONOMIES
from hiergen.search.fitness.evaluator import Evaluator
from hiergen.search.fitness.multilabel import MultilabelEvaluator
from hiergen.search.problem import Problem
from hiergen.search.strategies.base import Classifier, FinalModels, Strategy, baselines, leaders
from hiergen.search.study import Study
from hiergen.search.tuning import Losses
from hiergen.solvers.svm_options import SvmOptions
from hiergen.tree.hierarchy import Hierarchy


class MultilabelStrategy(Strategy):
    caveat = "each predicted by a model made without it"

    def tune(self, study: Study, rows: Array, threads: int, known: Losses) -> Tuned:
        return tuning.tune(
            study.train.forest, study.train.in_all_views().take(rows), study.partners, options_of(study), threads
        )

    def search_rows(self, study: Study, seen: Array, rng: np.random.Generator) -> Array:
        real, names = seen[seen < study.train.real], seen[seen >= study.train.real]
        return np.append(np.sort(rng.permutation(real)[: study.settings.budget.search_rows]), names)

    def seed_names(self, study: Study) -> tuple[str, ...]:
        return (*TAXONOMIES, "flat", "centroids", *["meaning"] * (study.method == "revise" and not study.given))

    def evaluator(self, problem: Problem, threads: int) -> Evaluator:
        study, forest, sample = problem.study, problem.study.train.forest, problem.train.take(problem.sample)
        assert isinstance(problem.learner, LibSvm)
        costs = node_costs(forest, study.settings.costs) if study.settings.costs else None
        return MultilabelEvaluator(forest, len(study.classes), sample, problem.learner.options, costs, threads)

    def flat_beliefs(self, problem: Problem, threads: int) -> tuple[Array, Array]:
        """Classes belong together whether they are confused or occur together, and either makes their rows alike."""
        cosines = centroid_cosines(problem.study.by_class(problem.seen))
        return np.arange(len(cosines)), np.maximum(cosines, 0)

    def finals(self, problem: Problem, finalists: list[Individual], threads: int) -> FinalModels:
        study, (eligible, front) = problem.study, leaders(finalists)
        rivals = baselines(study, len(study.classes))
        others = [] if study.settings.single_tree else [*(own.tree for own in finalists), *rivals.values()]
        trees = list(dict.fromkeys([*eligible, *others]))
        winner, best, on_valid = _choose(problem, trees, len(eligible), front, rivals, threads)
        rows = study.train[problem.learners]
        if study.valid:
            valid = study.valid[problem.learners]
            rows = rows.joined(replace(valid, labels=valid.labels[:, : rows.labels.shape[1]]))
        model, doubts = training.train_and_doubt(
            study.train.forest, rows, problem.learners, options_of(study), threads, best
        )
        contestants = {"model": best} | ({"evolved": winner} | rivals if study.test else {})
        trained = {best: model} | {
            tree: _train(problem, rows, tree, threads) for tree in {*contestants.values()} - {best}
        }
        classifiers: dict[str, Classifier] = {name: trained[own] for name, own in contestants.items()}
        return FinalModels(eligible[winner], {best: 1.0}, classifiers, on_valid, doubts=doubts.before(study.train.real))

    def describe(self, learner: Learner) -> str:
        return training.describe(learner, Options())


def options_of(study: Study, **choices: Any) -> Options:
    """`choices` are fields of the Options, and prevail over the settings."""
    settings = study.settings
    svm = SvmOptions.parse(settings.svm or "", study.width or 1) if settings.uses_libsvm else None
    known: dict[str, Any] = {name: getattr(settings, name) for name in ("kernel", "cost", "gamma", "seed", "costs")}
    return replace(Options(**known, svm=svm), **choices)


def _choose(
    problem: Problem,
    trees: list[Hierarchy],
    eligible: int,
    front: Front | None,
    rivals: dict[str, Hierarchy],
    threads: int,
) -> tuple[Hierarchy, Hierarchy, dict[str, Array]]:
    """The best of the first `eligible` trees, the best of all, and each contestant's answers for the validation rows.

    For those answers, each fold gets a choice of its own, made on the other folds.
    """
    study, (seen, valid) = problem.study, problem.split(problem.learners)
    if not len(valid):
        return trees[0], trees[0], {}
    forest = (study.valid or study.train).forest
    costs = node_costs(forest, study.settings.costs) if study.settings.costs else None

    @cache
    def tried(tree: Hierarchy) -> tuple[Array, Array]:
        classifier = _train(problem, seen, tree, threads)
        probabilities = widened(classifier.probabilities(valid.x, threads), forest)
        return widened(classifier.multilabels(valid.x, threads), forest), np.square(probabilities - valid.labels).sum(
            axis=1
        )

    def chosen_without(left_out: Array) -> tuple[int, int]:
        weights = np.where(np.isin(np.arange(len(valid)), left_out), 0, valid.weights)
        winner = best_tree(Figures(losses[:eligible], errors[:eligible], weights, valid.groups), front)
        best = best_tree(Figures(losses, errors, weights, valid.groups), None)
        return winner, winner if study.settings.single_tree else best

    answers, losses = map(np.array, zip(*map(tried, trees), strict=True))
    errors = np.array([1 - row_merits(forest, valid.labels, own, costs) for own in answers])
    on_valid = {name: tried(tree)[0] for name, tree in rivals.items()}
    on_valid |= {name: np.empty_like(valid.labels) for name in ("evolved", "model")}
    for rows in folds(np.zeros_like(valid.groups), FOLDS, valid.groups):
        on_valid["evolved"][rows], on_valid["model"][rows] = (answers[own, rows] for own in chosen_without(rows))
    winner, best = chosen_without(valid.groups[:0])
    return trees[winner], trees[best], on_valid


def _train(problem: Problem, rows: Examples, tree: Hierarchy, threads: int) -> MultilabelClassifier:
    return training.train(problem.study.train.forest, rows, problem.learners, options_of(problem.study), threads, tree)
