"""What a strategy decides."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from hiergen.arrays import Array
from hiergen.models.blend import Blend
from hiergen.models.choice import Front
from hiergen.models.learners import Learner
from hiergen.models.multilabel.classifier import MultilabelClassifier
from hiergen.models.multilabel.doubts import Doubts
from hiergen.models.out_of_fold import OutOfFold
from hiergen.models.tuning import Tuned
from hiergen.models.voting import VotingTree
from hiergen.search.evolution.base import Individual
from hiergen.search.fitness.evaluator import Evaluator
from hiergen.search.problem import Problem
from hiergen.search.study import Study
from hiergen.search.tuning import Losses, tune
from hiergen.tree.hierarchy import Hierarchy

Classifier: TypeAlias = Blend | VotingTree | MultilabelClassifier
TreeWeights: TypeAlias = dict[Hierarchy, float]


@dataclass(frozen=True)
class FinalModels:
    """The contestants are "model", "evolved" and, where they exist, "flat" and "given"."""

    winner: Individual  # the best single tree
    blend: TreeWeights
    classifiers: dict[str, Classifier]  # of the model, and of the others if there are test rows for them
    on_valid: dict[str, Array]  # each contestant's predictions
    notes: dict[str, Any] = field(default_factory=dict)  # for the summary
    out_of_fold: OutOfFold | None = None  # the model's answers for the training rows
    doubts: Doubts | None = None  # or, where rows have several labels, what those say of the labels


class Strategy(ABC):
    recipe: str | None = None  # for the features, unless the user names one
    caveat: str  # on the figures of the validation rows

    def tune(self, study: Study, rows: Array, threads: int, known: Losses) -> Tuned:
        return tune(study, rows, threads, known)

    @abstractmethod
    def search_rows(self, study: Study, seen: Array, rng: np.random.Generator) -> Array:
        """Those of the training rows that are not held out on which the search trains its trees."""

    @abstractmethod
    def seed_names(self, study: Study) -> tuple[str, ...]: ...

    @abstractmethod
    def evaluator(self, problem: Problem, threads: int) -> Evaluator: ...

    @abstractmethod
    def flat_beliefs(self, problem: Problem, threads: int) -> tuple[Array, Array]:
        """The classes of some rows, and the (rows, classes) beliefs of a flat classifier that did not see them."""

    @abstractmethod
    def finals(self, problem: Problem, finalists: list[Individual], threads: int) -> FinalModels: ...

    @abstractmethod
    def describe(self, learner: Learner) -> str: ...


class SingleLabelStrategy(Strategy):
    @abstractmethod
    def fit(self, study: Study, members: dict[str, Learner], threads: int) -> Blend | VotingTree:
        """A classifier over the given tree, or with none given a flat one."""


def baselines(study: Study, most_children: int) -> dict[str, Hierarchy]:
    trees = {"flat": Hierarchy.flat(study.classes), "given": study.given}
    return {name: tree for name, tree in trees.items() if tree and tree.degree <= most_children}


def leaders(finalists: list[Individual]) -> tuple[dict[Hierarchy, Individual], Front | None]:
    """The trees that may be returned: the front of changes, if the search made one."""
    front = [own for own in finalists if own.changes is not None]
    is_corrected = any(change.misfiled for own in front for change in own.changes or ())
    return {own.tree: own for own in front or finalists}, Front(is_corrected) if front else None
