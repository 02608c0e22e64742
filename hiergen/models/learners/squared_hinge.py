"""The default node learner: an SVM with the squared hinge loss, which cross-validates without being refitted."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from math import ceil

import numpy as np
from scipy import sparse

from hiergen.arrays import Array, Matrix, squared_norms
from hiergen.errors import InputError
from hiergen.models import machines
from hiergen.models.examples import Examples
from hiergen.models.learners import Learner, Trained, Trainer
from hiergen.models.machines import Machines
from hiergen.models.sampling import folds
from hiergen.parallel import parallel_map
from hiergen.solvers import hinge, narrow
from hiergen.solvers.binary import Machine
from hiergen.solvers.groups import Groups
from hiergen.solvers.kernels import Kernel, quick_gram
from hiergen.storage.schema import stored

GRAM_ROWS = 20_000  # the largest kernel matrix that is built: 1.6 GB
_NARROW = 8  # rows for each dense feature, from which a linear kernel needs no matrix
_FEW_ROWS = 2_000
_SMALLER_SIDE = 4_000  # rows; the time to solve grows as their cube
_WEIGHTS = 4_000_000, 25_000_000  # in one level of a tree: four for each value of the rows, within these bounds
_ROOMY = 20  # possible weights for each value of the rows; most weights are 0
_FAR = 1e3  # gamma times a squared length, past which single precision loses the distances between rows


@stored("squared-hinge")
@dataclass(frozen=True)
class SquaredHinge(Learner):
    kernel: Kernel
    cost: float
    varies_cost: bool = False  # each machine may take another C, where the solver is the kernel's

    def bind(self, examples: Examples, threads: int) -> Trainer:
        x, rows, ridges = examples.x.astype(np.float32, copy=False), len(examples), 0.5 / self.cost / examples.weights
        if not np.isfinite(4 * (longest := squared_norms(x).max())):
            raise InputError("some features are too large to compute with unscaled; use --features standard")
        if self.kernel.kind == "linear" and sparse.issparse(x) and _are_many_and_short(x):
            return _PrimalTrainer(x, examples.groups, ridges)
        if self.kernel.kind == "linear" and not sparse.issparse(x) and rows > _NARROW * x.shape[1]:
            return _NarrowTrainer(x.astype(np.double), examples.groups, ridges)
        if self.kernel.kind == "rbf" and self.kernel.gamma * longest > _FAR:
            x = examples.x.astype(np.double)
        return _KernelTrainer(x, examples.groups, ridges, self, threads)

    def __str__(self) -> str:
        return f"one-against-rest SVM, {self.kernel}, C {'about ' * self.varies_cost}{self.cost:.3g}"


def _are_many_and_short(x: Matrix) -> bool:
    """Long rows share many features, which slows descent over those down twice: in each step, and in their number."""
    return bool(x.shape[0] > min(max(2 * (x.nnz / x.shape[0]) ** 2, _FEW_ROWS), GRAM_ROWS))


class _KernelTrainer(Trainer):
    """A node too large to solve whole is split into parts, and their machines are averaged."""

    def __init__(self, x: Matrix, groups: Array, ridges: Array, learner: SquaredHinge, threads: int) -> None:
        self._x, self._groups, self._ridges, self._threads = x, groups, ridges, threads
        self._kernel, self._solve = learner.kernel, hinge.solve_with_best_cost if learner.varies_cost else hinge.solve
        self._lock = threading.Lock()
        self._built: Array | None = None

    def fit(self, rows: Array, targets: Array, children: Sequence[int], threads: int) -> list[Trained]:
        runner_up = np.sort(np.bincount(targets))[-2]
        scores, parts = np.empty((len(children), len(rows)), np.float32), []
        for part in folds(targets, ceil(max(len(rows) / GRAM_ROWS, runner_up / _SMALLER_SIDE))):
            own, groups = rows[part], Groups.of(self._groups[rows[part]])
            solve = partial(self._solve, self._gram(own, threads), targets[part], groups, self._ridges[own])
            supports, coefficients, scores[:, part] = zip(*parallel_map(solve, children, threads), strict=True)
            parts.append(
                [Machine(own[places], alpha, 0.0) for places, alpha in zip(supports, coefficients, strict=True)]
            )
        return list(map(Trained, map(machines.average, zip(*parts, strict=True)), scores))

    def pack(self, trained: Sequence[Machine]) -> Machines:
        """A few long rows take less room than the weights of many linear machines, and are no slower."""
        is_smaller = sparse.issparse(self._x) and _ROOMY * self._x.nnz < len(trained) * self._x.shape[1]
        pack = machines.expansion if is_smaller else machines.over_rows
        return pack(trained, self._kernel, self._x)

    def shortcut(self, trained: Sequence[Machine]) -> Callable[[Array], Array] | None:
        if (whole := self._whole) is None:
            return None
        coefficients, rho = machines.stack(trained, len(whole), exact=False)
        return lambda rows: np.ascontiguousarray((coefficients @ whole[rows].T).T) - rho

    def _gram(self, rows: Array, threads: int) -> Array:
        if (whole := self._whole) is None:
            return quick_gram(self._kernel, self._x[rows], threads)
        return whole if len(rows) == len(whole) else hinge.submatrix(whole, rows)

    @property
    def _whole(self) -> Array | None:
        """Not before it is needed: a job may have been sent all the machines that it uses."""
        with self._lock:
            if self._built is None and self._x.shape[0] <= GRAM_ROWS:
                self._built = quick_gram(self._kernel, self._x, self._threads)
        return self._built


class _LinearTrainer(Trainer):
    def __init__(self, x: Matrix, groups: Array, ridges: Array) -> None:
        self._x, self._groups, self._ridges = x, groups, ridges

    def pack(self, trained: Sequence[Machine]) -> Machines:
        return machines.over_features(trained, self._x.shape[1])


class _NarrowTrainer(_LinearTrainer):
    def fit(self, rows: Array, targets: Array, children: Sequence[int], threads: int) -> list[Trained]:
        solve = partial(narrow.solve, self._x[rows], targets, Groups.of(self._groups[rows]), self._ridges[rows])
        features, solutions = np.arange(self._x.shape[1]), parallel_map(solve, children, threads)
        return [Trained(Machine(features, weights, 0.0), scores.astype(np.float32)) for weights, scores in solutions]


class _PrimalTrainer(_LinearTrainer):
    def __init__(self, x: Matrix, groups: Array, ridges: Array) -> None:
        super().__init__(x, groups, ridges)
        self._sizes = machines.feature_sizes(x)

    def fit(self, rows: Array, targets: Array, children: Sequence[int], threads: int) -> list[Trained]:
        from hiergen.solvers import primal  # it loads numba, which predicting can do without

        own, groups = primal.NodeRows.of(self._x, rows, self._ridges[rows]), Groups.of(self._groups[rows])
        quotas = 1 + np.clip(4 * self._x.nnz, *_WEIGHTS) * np.bincount(targets) // self._x.shape[0]
        sizes = self._sizes[own.features]

        def fit_child(child: int) -> Trained:
            weights, scores = primal.solve(own, targets, groups, child)
            kept = machines.prune(weights, sizes, quotas[child])
            return Trained(Machine(own.features[kept], weights[kept], 0.0), scores)

        return parallel_map(fit_child, children, threads)
