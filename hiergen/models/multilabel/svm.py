"""The training that H-SVM and B-SVM share: an SVM at each node, on the rows that have its parent."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from hiergen.arrays import Array
from hiergen.models.examples import Examples
from hiergen.models.machines import Machines, average, constant, over_features, over_rows
from hiergen.models.multilabel.forest import Family, Forest
from hiergen.models.multilabel.held_out import CrossValidation, HeldOut
from hiergen.parallel import in_chunks, parallel_map
from hiergen.solvers.binary import KERNEL_BUDGET, BinarySolver, Machine
from hiergen.solvers.kernels import quick_gram
from hiergen.solvers.linear import LinearSolver
from hiergen.solvers.svm_options import SvmOptions

FOLDS = 3
KERNEL_ROWS = math.isqrt(KERNEL_BUDGET // 16)  # the most whose kernel matrix LibSVM can share


class NodeSvms:
    """Trains nodes on these rows. `libsvm` asks for LibSVM even with a linear kernel."""

    def __init__(self, examples: Examples, svm: SvmOptions, threads: int, libsvm: bool = False, seed: int = 0) -> None:
        self._examples, self._x, self._kernel, self._threads = examples, examples.x, svm.kernel, threads
        libsvm = svm.kernel.kind != "linear" or bool(svm.nu) or (libsvm and len(examples) <= KERNEL_ROWS)
        self._solver = (
            BinarySolver(self._x, svm, threads, weights=examples.weights)
            if libsvm
            else LinearSolver(self._x, svm.cost, examples.weights)
        )
        self._groups = np.unique(examples.groups, return_inverse=True)[1]
        self._shuffle = np.random.default_rng(seed).random(self._groups.max() + 1)

    def fit(self, forest: Forest) -> list[Machine]:
        return parallel_map(lambda problem: self._solve(*problem), self._problems(forest), self._threads)

    def cross_validate(self, forest: Forest, sample: Array) -> CrossValidation:
        fitted = parallel_map(lambda problem: self._fit_folds(*problem), self._problems(forest), self._threads)

        def margins(rows: Array, nodes: Array) -> Array:
            if not len(rows):
                return np.empty((0, len(nodes)))
            folds = np.column_stack([fitted[node][0][rows] for node in nodes])
            machines = self.stack([machine for node in nodes for machine in fitted[node][1]])
            return np.take_along_axis(in_chunks(machines, self._x[rows], 1), FOLDS * np.arange(len(nodes)) + folds, 1)

        def hold_out(family: Family) -> HeldOut:
            rows = family.rows(self._examples.labels)
            return HeldOut.of(margins(rows, family.children), self._examples, rows, family.children)

        families = parallel_map(hold_out, forest.families, self._threads)
        return CrossValidation(families, margins(sample, np.arange(len(forest))))

    def held_out_margins(self, rows: Array, is_on: Array) -> Array:
        """For every row, of one machine that learns from `rows` whether they are on."""
        folds, machines = self._fit_folds(rows, is_on)
        if isinstance(self._solver, LinearSolver):
            return np.choose(folds, self.stack(machines)(self._x).T)
        return np.choose(folds, [own.coefficients @ self._gram[own.support] - own.rho for own in machines])

    def stack(self, machines: Sequence[Machine]) -> Machines:
        if isinstance(self._solver, LinearSolver):
            return over_features(machines, self._x.shape[1], exact=True)
        return over_rows(machines, self._kernel, self._x, exact=True)

    @cached_property
    def _gram(self) -> Array:
        return quick_gram(self._kernel, self._x, self._threads)

    def _problems(self, forest: Forest) -> list[tuple[Array, Array]]:
        rows = {family.parent: family.rows(self._examples.labels) for family in forest.families}
        return [(rows[parent], self._examples.labels[:, node]) for node, parent in enumerate(forest.taxonomy.parents)]

    def _fit_folds(self, rows: Array, is_on: Array) -> tuple[Array, list[Machine]]:
        """Every node has folds of its own, which spread its few positive rows. Names are never left out."""
        is_name, strata = self._examples.is_name, np.full(len(self._shuffle), 2)
        strata[self._groups[rows]] = 0
        strata[self._groups[is_on]] = 1
        strata[self._groups[is_name]] = 2
        folds = stratified_folds(strata, self._shuffle)[self._groups]
        return folds, [self._solve(rows[(folds[rows] != fold) | is_name[rows]], is_on) for fold in range(FOLDS)]

    def _solve(self, rows: Array, is_on: Array) -> Machine:
        if not (is_on := is_on[rows]).any():
            return constant(-1)
        return constant(1) if is_on.all() else self._solver.solve(rows[is_on], rows[~is_on])


def stratified_folds(strata: Array, shuffle: Array) -> Array:
    folds = np.empty(len(strata), np.int8)
    folds[np.argsort(strata + shuffle)] = np.arange(len(strata)) % FOLDS
    return folds


def train_svms(
    forest: Forest, examples: Examples, svm: SvmOptions, threads: int, libsvm: bool, seed: int, sample: Array | None
) -> tuple[Machines, CrossValidation | None]:
    """The machines and, given a sample of the rows, their held-out margins."""
    if len(examples) > KERNEL_ROWS and svm.kernel.kind != "linear" and not libsvm:
        return _train_in_parts(forest, examples, svm, threads, seed, sample)
    svms = NodeSvms(examples, svm, threads, libsvm, seed)
    return svms.stack(svms.fit(forest)), None if sample is None else svms.cross_validate(forest, sample)


def _train_in_parts(
    forest: Forest, examples: Examples, svm: SvmOptions, threads: int, seed: int, sample: Array | None
) -> tuple[Machines, CrossValidation | None]:
    """Split the rows into parts whose kernel matrices fit in memory, and average the parts' machines.

    One kernel SVM takes time quadratic in its rows, or worse. This takes linear time.
    """
    count, labels = math.ceil(len(examples) / KERNEL_ROWS), examples.labels
    order = np.lexsort(labels.T)  # so that rows with the same labels go to different parts
    machines, margins = [], np.zeros(labels.shape, np.float32)
    for rows in (order[part::count] for part in range(count)):
        svms = NodeSvms(examples.take(rows), svm, threads, seed=seed)
        machines.append([machine._replace(support=rows[machine.support]) for machine in svms.fit(forest)])
        if sample is not None:
            sampled = np.flatnonzero(np.isin(rows, sample))
            families, margins[rows[sampled]] = svms.cross_validate(forest, sampled)
            for family, own in zip(forest.families, families, strict=True):
                margins[np.ix_(rows[family.rows(labels[rows])], family.children)] = own.margins
        del svms  # frees one kernel matrix before the next is made
    means = over_rows([average(parts) for parts in zip(*machines, strict=True)], svm.kernel, examples.x, exact=True)
    return means, None if sample is None else CrossValidation.of(forest, examples, margins, sample)
