"""The training that H-SVM and B-SVM share: an SVM at each node, on the rows that have its parent."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hiergen.arrays import Array
from hiergen.models.examples import Examples
from hiergen.models.machines import Machines, average, constant, over_features, over_rows
from hiergen.models.multilabel.forest import Forest
from hiergen.parallel import in_chunks, parallel_map
from hiergen.solvers.binary import KERNEL_BUDGET, BinarySolver, Machine
from hiergen.solvers.linear import LinearSolver
from hiergen.solvers.svm_options import SvmOptions

FOLDS = 3
_SAMPLE = 4_000
KERNEL_ROWS = math.isqrt(KERNEL_BUDGET // 16)  # the most whose kernel matrix LibSVM can share


class HeldOut(NamedTuple):
    """For a family's (rows, children): the margin of a machine that did not see the row, and the truth."""

    margins: Array
    labels: Array
    weights: Array  # of the rows


class CrossValidation(NamedTuple):
    families: list[HeldOut]  # each on the rows that have its parent
    sample: HeldOut  # every node, on some of all the rows


class NodeSvms:
    """Trains the nodes of a forest. `libsvm` asks for LibSVM even with a linear kernel."""

    def __init__(self, forest: Forest, examples: Examples, svm: SvmOptions, threads: int, libsvm: bool = False) -> None:
        self.forest, self.kernel, self.threads = forest, svm.kernel, threads
        self.x, self.labels, self.groups, self.weights = examples.x, examples.labels, examples.groups, examples.weights
        libsvm = svm.kernel.kind != "linear" or bool(svm.nu) or (libsvm and len(examples) <= KERNEL_ROWS)
        self._solver = (
            BinarySolver(self.x, svm, threads, weights=self.weights)
            if libsvm
            else LinearSolver(self.x, svm.cost, self.weights)
        )
        self._rows = {family.parent: family.rows(self.labels) for family in forest.families}

    def fit(self) -> list[Machine]:
        return parallel_map(lambda node: self._solve(node, self._rows_of(node)), range(len(self.forest)), self.threads)

    def cross_validate(self, seed: int, sample: int = 0) -> CrossValidation:
        """Every node has folds of its own, which spread its few positive rows. `sample` is a number of rows."""
        group_of = np.unique(self.groups, return_inverse=True)[1]
        shuffle = np.random.default_rng(seed).random(group_of.max() + 1)

        def fit_folds(node: int) -> tuple[Array, list[Machine]]:
            rows, stratum = self._rows_of(node), np.full(len(shuffle), 2)
            stratum[group_of[rows]] = 0
            stratum[group_of[self.labels[:, node]]] = 1
            folds = stratified_folds(stratum, shuffle)[group_of]
            return folds, [self._solve(node, rows[folds[rows] != fold]) for fold in range(FOLDS)]

        def hold_out(rows: Array, nodes: Array) -> HeldOut:
            folds = np.column_stack([fitted[node][0][rows] for node in nodes])
            machines = self.stack([machine for node in nodes for machine in fitted[node][1]])
            margins = np.take_along_axis(
                in_chunks(machines, self.x[rows], 1), FOLDS * np.arange(len(nodes)) + folds, axis=1
            )
            return HeldOut(margins, self.labels[np.ix_(rows, nodes)], self.weights[rows])

        fitted = parallel_map(fit_folds, range(len(self.forest)), self.threads)
        families = parallel_map(
            lambda own: hold_out(self._rows[own.parent], own.children), self.forest.families, self.threads
        )
        sampled, nodes = np.argsort(shuffle[group_of])[:sample], np.arange(len(self.forest))
        return CrossValidation(families, hold_out(sampled, nodes) if sample else families[0])

    def stack(self, machines: Sequence[Machine]) -> Machines:
        if isinstance(self._solver, LinearSolver):
            return over_features(machines, self.x.shape[1], exact=True)
        return over_rows(machines, self.kernel, self.x, exact=True)

    def _rows_of(self, node: int) -> Array:
        return self._rows[self.forest.taxonomy.parents[node]]

    def _solve(self, node: int, rows: Array) -> Machine:
        is_on = self.labels[rows, node]
        if not is_on.any():
            return constant(-1)
        return constant(1) if is_on.all() else self._solver.solve(rows[is_on], rows[~is_on])


def stratified_folds(strata: Array, shuffle: Array) -> Array:
    folds = np.empty(len(strata), np.int8)
    folds[np.argsort(strata + shuffle)] = np.arange(len(strata)) % FOLDS
    return folds


def train_svms(
    forest: Forest, examples: Examples, svm: SvmOptions, threads: int, libsvm: bool, seed: int | None
) -> tuple[Machines, CrossValidation | None]:
    """The machines and, given a seed for the folds, their held-out margins."""
    svms = NodeSvms(forest, examples, svm, threads, libsvm)
    return svms.stack(svms.fit()), None if seed is None else svms.cross_validate(seed, _SAMPLE)


def train_svms_in_parts(
    forest: Forest, examples: Examples, svm: SvmOptions, threads: int, seed: int | None
) -> tuple[Machines, CrossValidation | None]:
    """Split the rows into parts whose kernel matrices fit in memory, and average the parts' machines.

    One kernel SVM takes time quadratic in its rows, or worse. This takes linear time.
    """
    count = math.ceil(len(examples) / KERNEL_ROWS)
    order = np.lexsort(examples.labels.T)  # so that rows with the same labels go to different parts
    machines, results = [], []
    for rows in (order[part::count] for part in range(count)):
        svms = NodeSvms(forest, examples.take(rows), svm, threads)
        machines.append([machine._replace(support=rows[machine.support]) for machine in svms.fit()])
        results += [] if seed is None else [svms.cross_validate(seed, _SAMPLE // count + 1)]
        del svms  # frees one kernel matrix before the next is made
    means = over_rows([average(parts) for parts in zip(*machines, strict=True)], svm.kernel, examples.x, exact=True)
    if not results:
        return means, None
    families, samples = zip(*results, strict=True)
    return means, CrossValidation(list(map(_joined, zip(*families, strict=True))), _joined(samples))


def _joined(parts: Sequence[HeldOut]) -> HeldOut:
    return HeldOut(*map(np.concatenate, zip(*parts, strict=True)))
