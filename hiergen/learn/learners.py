"""What trains the one-against-rest machines of a node.

A learner is a choice of settings. Bound to a feature matrix, it is a trainer, which returns every machine
with cross-validated scores for the node's rows: those calibrate the node and judge the tree. Rows with the same
number in `groups` are left out together.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from math import ceil
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from hiergen.archive import stored
from hiergen.arrays import Array, Matrix
from hiergen.errors import InputError
from hiergen.learn import hinge, machines, primal
from hiergen.learn.binary import BinarySolver, Machine
from hiergen.learn.kernels import Basis, Kernel, squared_norms
from hiergen.learn.machines import Estimators, Machines
from hiergen.learn.sampling import Groups, folds
from hiergen.learn.svm_options import SvmOptions
from hiergen.parallel import each

GRAM_ROWS = 20_000  # the largest kernel matrix that is built: 1.6 GB
_SHORT = 200  # rows are short if there are this many of them for each value in one
_RIVAL_ROWS = 4_000  # the time to solve grows as the cube of the rows on a problem's smaller side
_WEIGHTS = 25_000_000  # in one level of a tree, shared out by rows
_FOLDS = 3
_FAR = 1e3  # gamma times a squared length, past which single precision loses the distances between rows


class Fit(NamedTuple):
    machine: Any
    scores: Array  # for each of the node's rows, from a machine that did not learn from it


class Trainer(ABC):
    @abstractmethod
    def fit(self, rows: Array, targets: Array, children: Sequence[int], threads: int) -> list[Fit]:
        """A machine for each of `children`, against the other rows of the node. Threads may share a trainer."""

    @abstractmethod
    def pack(self, trained: Sequence[Any]) -> Machines: ...


@stored
@dataclass(frozen=True)
class SquaredHinge:
    kernel: Kernel
    cost: float

    def bind(self, x: Matrix, groups: Array, threads: int) -> Trainer:
        single, rows, ridge = x.astype(np.float32, copy=False), x.shape[0], 0.5 / self.cost
        if not np.isfinite(4 * (longest := squared_norms(single).max())):
            raise InputError("some features are too large to compute with unscaled; use --features standard")
        if self.kernel.kind == "linear" and sparse.issparse(x) and rows > min(_SHORT * x.nnz / rows, GRAM_ROWS):
            return _PrimalTrainer(single, groups, ridge)
        needs_double = self.kernel.kind == "rbf" and self.kernel.gamma * longest > _FAR
        return _KernelTrainer(x.astype(np.double) if needs_double else single, groups, self.kernel, ridge, threads)

    def __str__(self) -> str:
        gamma = f", gamma {self.kernel.gamma:.3g}" if self.kernel.kind == "rbf" else ""
        return f"one-against-rest SVM, {self.kernel.kind} kernel{gamma}, C {self.cost:.3g}"


@stored
@dataclass(frozen=True)
class LibSvm:
    options: SvmOptions

    def bind(self, x: Matrix, groups: Array, threads: int) -> Trainer:
        return _LibSvmTrainer(x, groups, self.options, threads)

    def __str__(self) -> str:
        return f"one-against-rest LibSVM, {self.options}"


@dataclass(frozen=True)
class ScikitLearn:
    estimator: Any

    def bind(self, x: Matrix, groups: Array, threads: int) -> Trainer:
        return _EstimatorTrainer(x, groups, self.estimator)

    def __str__(self) -> str:
        return f"one-against-rest {type(self.estimator).__name__}"


Learner: TypeAlias = SquaredHinge | LibSvm | ScikitLearn


class _KernelTrainer(Trainer):
    """A node too large to solve whole is dealt into parts, and their machines are averaged."""

    def __init__(self, x: Matrix, groups: Array, kernel: Kernel, ridge: float, threads: int) -> None:
        self._x, self._groups, self._kernel, self._ridge = x, groups, kernel, ridge
        self._whole = self._new_gram(x, threads) if x.shape[0] <= GRAM_ROWS else None

    def fit(self, rows: Array, targets: Array, children: Sequence[int], threads: int) -> list[Fit]:
        runner_up = np.sort(np.bincount(targets))[-2]
        count = ceil(max(len(rows) / GRAM_ROWS, runner_up / _RIVAL_ROWS))
        scores = np.empty((len(children), len(rows)), np.float32)
        averages = [Machine(rows[:0], np.empty(0, np.float32), 0.0)] * len(children)
        for part in folds(targets, count):
            groups = Groups.of(self._groups[rows[part]])
            solve = partial(hinge.solve, self._gram(rows[part], threads), targets[part], groups, self._ridge)
            for place, (support, coefficients, left_out) in enumerate(each(solve, children, threads)):
                averages[place] = averages[place].plus(rows[part[support]], coefficients / count)
                scores[place, part] = left_out
        return list(map(Fit, averages, scores))

    def pack(self, trained: Sequence[Machine]) -> Machines:
        return machines.over_rows(trained, self._kernel, self._x)

    def _gram(self, rows: Array, threads: int) -> Array:
        if self._whole is None:
            return self._new_gram(self._x[rows], threads)
        return self._whole if len(rows) == len(self._whole) else hinge.submatrix(self._whole, rows)

    def _new_gram(self, x: Matrix, threads: int) -> Array:
        return Basis(self._kernel, x).gram(threads, out=np.empty(x.shape[:1] * 2, np.float32))


class _PrimalTrainer(Trainer):
    def __init__(self, x: Matrix, groups: Array, ridge: float) -> None:
        self._x, self._groups, self._ridge = x, groups, ridge

    def fit(self, rows: Array, targets: Array, children: Sequence[int], threads: int) -> list[Fit]:
        own, groups = primal.NodeRows.of(self._x, rows), Groups.of(self._groups[rows])

        def fit_child(child: int) -> Fit:
            weights, scores = primal.solve(own, targets, groups, self._ridge, child)
            kept = machines.weighty(weights, 1 + _WEIGHTS * int((targets == child).sum()) // self._x.shape[0])
            return Fit(Machine(own.features[kept], weights[kept], 0.0), scores)

        return each(fit_child, children, threads)

    def pack(self, trained: Sequence[Machine]) -> Machines:
        return machines.over_features(trained, self._x.shape[1])


class _FoldedTrainer(Trainer):
    """For solvers with no shortcut: each machine is trained again without each fold."""

    def __init__(self, x: Matrix, groups: Array) -> None:
        self._x, self._groups = x, groups

    @abstractmethod
    def _train(self, positive: Array, negative: Array) -> Any: ...

    @abstractmethod
    def _score(self, machine: Any, x: Matrix) -> Array: ...

    def fit(self, rows: Array, targets: Array, children: Sequence[int], threads: int) -> list[Fit]:
        parts = [(fold, self._x[rows[fold]]) for fold in folds(targets, _FOLDS, self._groups[rows]) if len(fold)]

        def fit_child(child: int) -> Fit:
            scores = np.empty(len(rows), np.float32)
            for fold, x in parts:
                rest, mine = np.delete(rows, fold), np.delete(targets, fold) == child
                is_trivial = mine.all() or not mine.any()
                scores[fold] = mine.any() if is_trivial else self._score(self._train(rest[mine], rest[~mine]), x)
            return Fit(self._train(rows[targets == child], rows[targets != child]), scores)

        return each(fit_child, children, threads)


class _LibSvmTrainer(_FoldedTrainer):
    def __init__(self, x: Matrix, groups: Array, options: SvmOptions, threads: int) -> None:
        super().__init__(x, groups)
        self._solver = BinarySolver(x, options, threads)

    def _train(self, positive: Array, negative: Array) -> Machine:
        return _from_zero_to_one(self._solver.solve(positive, negative))

    def _score(self, machine: Machine, x: Matrix) -> Array:
        return self._solver.options.kernel(x, self._x[machine.support]) @ machine.coefficients - machine.rho

    def pack(self, trained: Sequence[Machine]) -> Machines:
        return machines.over_rows(trained, self._solver.options.kernel, self._x)


class _EstimatorTrainer(_FoldedTrainer):
    def __init__(self, x: Matrix, groups: Array, estimator: Any) -> None:
        super().__init__(x, groups)
        self._estimator = estimator

    def _train(self, positive: Array, negative: Array) -> Any:
        from sklearn.base import clone

        rows = np.concatenate([negative, positive])
        return clone(self._estimator).fit(self._x[rows], np.repeat([0, 1], [len(negative), len(positive)]))

    def _score(self, machine: Any, x: Matrix) -> Array:
        return machines.estimator_scores(machine, x)

    def pack(self, trained: Sequence[Any]) -> Machines:
        return Estimators(trained)


def _from_zero_to_one(machine: Machine) -> Machine:
    """Move the margins from -1 and 1."""
    return Machine(machine.support, machine.coefficients / 2, (machine.rho - 1) / 2)
