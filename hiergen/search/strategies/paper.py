"""Qi and Davison's method: one-against-one LibSVM, random seeds, validation accuracy, and one tree as the model."""

import numpy as np

from hiergen.arrays import Array
from hiergen.errors import InputError
from hiergen.models.examples import Examples
from hiergen.models.learners import Learner
from hiergen.models.learners.libsvm import LibSvm
from hiergen.models.voting import MOST_CHILDREN, VotingTree
from hiergen.search.evolution.base import Individual
from hiergen.search.fitness.evaluator import Evaluator
from hiergen.search.fitness.validation import ValidationEvaluator
from hiergen.search.problem import Problem
from hiergen.search.strategies.base import Classifier, FinalModels, SingleLabelStrategy, baselines
from hiergen.search.study import Study
from hiergen.solvers.binary import BinarySolver
from hiergen.solvers.svm_options import SvmOptions
from hiergen.tree.hierarchy import Hierarchy


class PaperStrategy(SingleLabelStrategy):
    recipe = "raw"
    caveat = "which chose the tree and so flatter it"

    def search_rows(self, study: Study, seen: Array, rng: np.random.Generator) -> Array:
        if not study.valid and len(seen) == len(study.train):
            raise InputError("too few classes have a second row to validate on; give --valid")
        return seen

    def seed_names(self, study: Study) -> tuple[str, ...]:
        return ("random",)

    def evaluator(self, problem: Problem, threads: int) -> Evaluator:
        return ValidationEvaluator(problem.seen, problem.valid, svm_options(problem.learner), threads)

    def flat_beliefs(self, problem: Problem, threads: int) -> tuple[Array, Array]:
        valid, classes = problem.valid.of_known_classes(), problem.study.classes
        (voter,) = _train([Hierarchy.flat(classes)], problem.seen, problem.learner, threads).values()
        return valid.labels, np.eye(len(classes))[voter.predict(valid.x, threads)]

    def finals(self, problem: Problem, finalists: list[Individual], threads: int) -> FinalModels:
        """LibSVM itself trains the model, so its votes confirm the count that the search found."""
        winner, rivals = finalists[0], baselines(problem.study, MOST_CHILDREN)
        trees = {"model": winner.tree, "evolved": winner.tree} | rivals
        voters = _train([*rivals.values()], problem.seen, problem.learner, threads)
        voters |= _train([winner.tree], problem.seen, problem.learner, threads, libsvm_itself=True)
        votes = {tree: voter.predict(problem.valid.x, threads) for tree, voter in voters.items()}
        classifiers: dict[str, Classifier] = {name: voters[tree] for name, tree in trees.items()}
        on_valid = {name: votes[tree] for name, tree in trees.items()}
        count = int((votes[winner.tree] == problem.valid.labels).sum())
        libsvm = {"correct": count, "confirms": count == round(winner.fitness * len(problem.valid))}
        return FinalModels(winner, {winner.tree: 1.0}, classifiers, on_valid, {"libsvm": libsvm})

    def fit(self, study: Study, members: dict[str, Learner], threads: int) -> VotingTree:
        ((view, learner),) = members.items()
        tree = study.given or Hierarchy.flat(study.classes)
        return _train([tree], study.train[view], learner, threads, libsvm_itself=True)[tree]

    def describe(self, learner: Learner) -> str:
        return f"one-against-one LibSVM, {svm_options(learner)}"


def svm_options(learner: Learner) -> SvmOptions:
    assert isinstance(learner, LibSvm)
    return learner.options


def _train(
    trees: list[Hierarchy], rows: Examples, learner: Learner, threads: int, libsvm_itself: bool = False
) -> dict[Hierarchy, VotingTree]:
    solver = BinarySolver(rows.x, svm_options(learner), threads, libsvm_itself=libsvm_itself)
    return {tree: VotingTree.train(tree, solver, rows.x, rows.labels, threads) for tree in set(trees)}
