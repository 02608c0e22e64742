"""What trains the one-against-rest machines of a node. Each kind of learner is one module.

A learner is a choice of settings. Bound to some examples, it is a trainer, which returns every machine with out-of-fold
scores for the node's rows. Those calibrate the node and give the tree its fitness. The child's own rows aim at a score
of 1, and the others at 0.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hiergen.arrays import Array, Matrix
from hiergen.models.examples import Examples
from hiergen.models.machines import Machines
from hiergen.models.sampling import folds
from hiergen.parallel import parallel_map
from hiergen.storage.schema import stored

_FOLDS = 3


class Trained(NamedTuple):
    machine: Any
    scores: Array  # for each of the node's rows, from a machine that did not learn from its group


class Trainer(ABC):
    @abstractmethod
    def fit(self, rows: Array, targets: Array, children: Sequence[int], threads: int) -> list[Trained]:
        """A machine for each of `children`, against the other rows of the node. Threads may share a trainer."""

    @abstractmethod
    def pack(self, trained: Sequence[Any]) -> Machines: ...

    def shortcut(self, trained: Sequence[Any]) -> Callable[[Array], Array] | None:
        """Their scores for training rows, by number, if what the trainer keeps gives those faster than `pack` does."""
        return None


class Learner(ABC):
    is_calibrated = False  # its scores are log-probabilities already

    @abstractmethod
    def bind(self, examples: Examples, threads: int) -> Trainer: ...


@stored("recipe")
@dataclass(frozen=True)
class Recipe:
    """With its trees, all that it takes to train a model again."""

    learners: dict[str, Learner]  # by view
    name_weight: float  # 0, if the classes' names were not learnt from
    size_weight: float = 0.0


class FoldedTrainer(Trainer):
    """For solvers with no shortcut: each machine is trained again without each fold."""

    def __init__(self, examples: Examples) -> None:
        self._x, self._groups = examples.x, examples.groups

    @abstractmethod
    def _train(self, positive: Array, negative: Array) -> Any: ...

    @abstractmethod
    def _score(self, machine: Any, x: Matrix) -> Array: ...

    def fit(self, rows: Array, targets: Array, children: Sequence[int], threads: int) -> list[Trained]:
        parts = [(fold, self._x[rows[fold]]) for fold in folds(targets, _FOLDS, self._groups[rows]) if len(fold)]

        def fit_child(child: int) -> Trained:
            scores = np.empty(len(rows), np.float32)
            for fold, x in parts:
                rest, mine = np.delete(rows, fold), np.delete(targets, fold) == child
                is_trivial = mine.all() or not mine.any()
                scores[fold] = mine.any() if is_trivial else self._score(self._train(rest[mine], rest[~mine]), x)
            return Trained(self._train(rows[targets == child], rows[targets != child]), scores)

        return parallel_map(fit_child, children, threads)
