"""The final: the search's best trees and their rivals are trained in full, and the model is chosen."""

from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from hiergen.arrays import Array
from hiergen.learn import blending, calibration
from hiergen.learn.binary import BinarySolver
from hiergen.learn.ensemble import Ensemble
from hiergen.learn.growing import Grower
from hiergen.learn.voting import MOST_CHILDREN, VotingTree
from hiergen.search.evolution import Member
from hiergen.search.problem import Problem
from hiergen.search.seeds import CLUSTERINGS
from hiergen.search.study import UNSEEN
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
    """Chooses on rows that the search never saw, then trains on all rows."""

    def __init__(self, problem: Problem, threads: int) -> None:
        self._problem, self._study, self._threads = problem, problem.study, threads
        self._valid = problem.valid
        self._rivals = _rivals(problem, problem.study.affordable)
        self._grower = Grower(problem.learner, problem.train.x, problem.train.labels, threads)

    def among(self, finalists: list[Member]) -> Result:
        winner, blend, size_weight, on_valid = finalists[0], {finalists[0].tree: 1.0}, 0.0, {}
        if len(self._valid):
            tables = self._judged([member.tree for member in finalists])
            winner = min(finalists, key=lambda member: self._brier(tables[member.tree]))
            blend, size_weight, blended = self._blended(tables, winner.tree)
            on_valid = {name: tables[tree].argmax(axis=1) for name, tree in self._singles(winner).items()}
            on_valid["model"] = blended.argmax(axis=1)
        model = self.grower.ensemble([*blend], [*blend.values()], size_weight, self._study.settings.beam)
        others = self._singles(winner) if self._study.test else {}
        ensembles: dict[str, Classifier] = {name: self.grower.ensemble([tree]) for name, tree in others.items()}
        return Result(winner, blend, {"model": model} | ensembles, on_valid)

    @cached_property
    def grower(self) -> Grower:
        """For the final fit, which takes in the validation rows."""
        if not self._study.valid:
            return self._grower
        rows = self._problem.train.joined(self._valid.of_known_classes())
        return Grower(self._problem.learner, rows.x, rows.labels, self._threads)

    def _singles(self, winner: Member) -> dict[str, Hierarchy]:
        return {"evolved": winner.tree} | self._rivals

    def _judged(self, finalists: list[Hierarchy]) -> dict[Hierarchy, Array]:
        """Log-probabilities for the held-out rows. More clusterings make a better blend while rows are few."""
        company = [seed.tree for seed in self._problem.seeds if seed.origin in CLUSTERINGS]
        company *= len(self._study.train) <= _FEW_ROWS and self._may_blend
        trees = list(dict.fromkeys([*finalists, *self._rivals.values(), *company]))
        rows = None if self._study.valid else self._problem.held_out
        return dict(zip(trees, self._grower.judge(trees, self._valid.x, rows), strict=True))

    def _blended(self, tables: dict[Hierarchy, Array], single: Hierarchy) -> tuple[Blend, float, Array]:
        """The better of a blend and the single tree, its weight for class size, and its log-probabilities."""
        if self._may_blend:
            truth = self._valid.labels
            sizes = np.tile(np.bincount(self._study.train.labels).astype(np.float32), (len(truth), 1))
            sizes[np.arange(len(truth)), truth] -= not self._study.valid
            weights, blended = blending.blend([*tables.values()], np.log(sizes), truth, self._row_weights)
            if self._brier(blended) < self._brier(tables[single]):
                *own, size_weight = weights.tolist()
                return {tree: w for tree, w in zip(tables, own, strict=True) if w}, size_weight, blended
        return {single: 1.0}, 0.0, tables[single]

    def _brier(self, table: Array) -> float:
        return blending.brier(table, self._valid.labels, self._row_weights)

    @property
    def _may_blend(self) -> bool:
        return not (self._study.settings.single_tree or self._study.settings.beam)

    @cached_property
    def _row_weights(self) -> Array:
        if self._study.valid:
            return (self._valid.labels != UNSEEN).astype(float)
        return calibration.row_weights(self._study.train.labels)[self._problem.held_out]


def _rivals(problem: Problem, most_children: int) -> dict[str, Hierarchy]:
    rivals = {"flat": Hierarchy.flat(problem.study.classes), "given": problem.study.given}
    return {name: tree for name, tree in rivals.items() if tree and tree.degree <= most_children}
