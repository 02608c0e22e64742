"""The final: the search's best trees and their rivals are trained in full, and the model is chosen."""

from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from hiergen.arrays import Array
from hiergen.learn.binary import BinarySolver
from hiergen.learn.blending import Chooser
from hiergen.learn.ensemble import Ensemble
from hiergen.learn.growing import Grower
from hiergen.learn.voting import MOST_CHILDREN, VotingTree
from hiergen.search.evolution import Member
from hiergen.search.problem import Problem
from hiergen.search.seeds import CLUSTERINGS
from hiergen.tree.hierarchy import Hierarchy

Classifier: TypeAlias = Ensemble | VotingTree
Blend: TypeAlias = dict[Hierarchy, float]  # trees and their weights

_FEW_ROWS = 5_000


@dataclass(frozen=True)
class Result:
    """The contestants are "model", "evolved" and, where they exist, "flat" and "given"."""

    winner: Member  # the best single tree
    blend: Blend
    classifiers: dict[str, Classifier]  # of the model, and of the others if there are test rows for them
    on_valid: dict[str, Array]  # each contestant's predictions


def voting_final(problem: Problem, winner: Member, threads: int) -> Result:
    """The paper's way: the fittest tree is the model, trained on the training rows alone."""
    train = problem.train.take(problem.sample)
    solver = BinarySolver(train.x, problem.svm, threads)
    trees = {"model": winner.tree, "evolved": winner.tree} | _rivals(problem, MOST_CHILDREN)
    voters = {tree: VotingTree.train(tree, solver, train.x, train.labels, threads) for tree in {*trees.values()}}
    votes = {tree: voter.predict(problem.valid.x, threads) for tree, voter in voters.items()}
    classifiers: dict[str, Classifier] = {name: voters[tree] for name, tree in trees.items()}
    return Result(winner, {winner.tree: 1.0}, classifiers, {name: votes[tree] for name, tree in trees.items()})


class Final:
    """Chooses on rows that no tree was trained on, then trains on all rows."""

    def __init__(self, problem: Problem, threads: int) -> None:
        self._problem, self._study, self._threads = problem, problem.study, threads
        self._rivals = _rivals(problem, problem.study.affordable)

    def among(self, finalists: list[Member]) -> Result:
        winner, blend, size_weight, on_valid = self._choose(finalists)
        beam = self._study.settings.beam
        model = self.grower.ensemble([*blend], [*blend.values()], size_weight, beam)
        others = {"evolved": winner.tree} | self._rivals if self._study.test else {}
        ensembles: dict[str, Classifier] = {
            name: self.grower.ensemble([tree], beam=beam) for name, tree in others.items()
        }
        return Result(winner, blend, {"model": model} | ensembles, on_valid)

    @cached_property
    def grower(self) -> Grower:
        """For the final fit, which takes in the held-out or validation rows."""
        train = self._problem.train
        rows = train.joined(self._problem.valid.of_known_classes()) if self._study.valid else train
        return Grower(self._problem.learner, rows, self._threads)

    def _choose(self, finalists: list[Member]) -> tuple[Member, Blend, float, dict[str, Array]]:
        """The winner, the model's trees, its weight for class size, and each contestant's predictions."""
        seen, valid = self._problem.seen, self._problem.valid
        if not len(valid):
            return finalists[0], {finalists[0].tree: 1.0}, 0.0, {}
        leaders = {member.tree: member for member in finalists}
        trees = list(dict.fromkeys([*leaders, *self._rivals.values(), *self._company]))
        beam = self._study.settings.beam
        tables = Grower(self._problem.learner, seen, self._threads).log_probabilities(trees, valid.x, beam)
        on_valid = {name: tables[trees.index(tree)].argmax(axis=1) for name, tree in self._rivals.items()}
        # Holding rows out makes their own classes smaller, so class size would mark their answers.
        log_sizes = np.log(np.bincount(seen.labels)) * bool(self._study.valid)
        chooser = Chooser(tables, len(leaders), log_sizes, valid.labels, self._may_blend)
        (winner, weights), on_valid["evolved"], on_valid["model"] = chooser.cross_fit(valid.groups, self._threads)
        blend = {tree: weight for tree, weight in zip(trees, weights[:-1].tolist(), strict=True) if weight}
        return leaders[trees[winner]], blend, float(weights[-1]), on_valid

    @property
    def _company(self) -> list[Hierarchy]:
        """More clusterings make a better blend while rows are few."""
        is_welcome = len(self._study.train) <= _FEW_ROWS and self._may_blend
        return [seed.tree for seed in self._problem.seeds if seed.origin in CLUSTERINGS and is_welcome]

    @property
    def _may_blend(self) -> bool:
        return not (self._study.settings.single_tree or self._study.settings.beam)


def _rivals(problem: Problem, most_children: int) -> dict[str, Hierarchy]:
    rivals = {"flat": Hierarchy.flat(problem.study.classes), "given": problem.study.given}
    return {name: tree for name, tree in rivals.items() if tree and tree.degree <= most_children}
