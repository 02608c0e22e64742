"""The training that H-SVM and B-SVM share: an SVM at each node, on the rows that have its parent."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hiergen.arrays import Array, Matrix
from hiergen.learn.binary import KERNEL_BUDGET, BinarySolver, Machine
from hiergen.learn.linear import LinearSolver
from hiergen.learn.multilabel.forest import Family, Forest
from hiergen.learn.multilabel.machines import NodeMachines, constant
from hiergen.learn.svm_options import SvmOptions
from hiergen.parallel import each

FOLDS = 3
KERNEL_ROWS = math.isqrt(KERNEL_BUDGET // 16)  # the most whose kernel matrix LibSVM can share


class HeldOut(NamedTuple):
    """For a family's (rows, children): the margin of a machine that did not see the row, and the truth."""

    margins: Array
    labels: Array


class NodeSvms:
    """Trains the nodes of a forest on the rows of `x`. `libsvm` asks for LibSVM even with a linear kernel."""

    def __init__(
        self, forest: Forest, x: Matrix, labels: Array, svm: SvmOptions, threads: int, libsvm: bool = False
    ) -> None:
        self.forest, self.x, self.labels, self.kernel, self.threads = forest, x, labels, svm.kernel, threads
        libsvm = svm.kernel.kind != "linear" or bool(svm.nu) or (libsvm and len(labels) <= KERNEL_ROWS)
        self._solver = BinarySolver(x, svm, threads) if libsvm else LinearSolver(x, svm.cost)
        self._rows = {family.parent: family.rows(labels) for family in forest.families}

    def fit(self) -> list[Machine]:
        return each(lambda node: self._solve(node, self._rows_of(node)), range(len(self.forest)), self.threads)

    def cross_validate(self, seed: int) -> list[HeldOut]:
        """A result for each family. Every node has folds of its own, which spread its few positive rows."""
        shuffle = np.random.default_rng(seed).random(len(self.labels))

        def fit_folds(node: int) -> tuple[Array, list[Machine]]:
            rows = self._rows_of(node)
            folds = stratified_folds(self.labels[rows, node], shuffle[rows])
            return folds, [self._solve(node, rows[folds != fold]) for fold in range(FOLDS)]

        def hold_out(family: Family) -> HeldOut:
            rows = self._rows[family.parent]
            folds = np.column_stack([fitted[node][0] for node in family.children])
            machines = self.stack([machine for node in family.children for machine in fitted[node][1]])
            own_fold = FOLDS * np.arange(len(family.children)) + folds
            margins = np.take_along_axis(machines.margins(self.x[rows]), own_fold, axis=1)
            return HeldOut(margins, self.labels[np.ix_(rows, family.children)])

        fitted = each(fit_folds, range(len(self.forest)), self.threads)
        return each(hold_out, self.forest.families, self.threads)

    def stack(self, machines: Sequence[Machine]) -> NodeMachines:
        if isinstance(self._solver, LinearSolver):
            return NodeMachines.over_features(machines, self.x.shape[1])
        return NodeMachines.over_rows(machines, self.kernel, self.x)

    def _rows_of(self, node: int) -> Array:
        return self._rows[self.forest.taxonomy.parents[node]]

    def _solve(self, node: int, rows: Array) -> Machine:
        is_on = self.labels[rows, node]
        if not is_on.any():
            return constant(-1)
        return constant(1) if is_on.all() else self._solver.solve(rows[is_on], rows[~is_on])


def stratified_folds(is_on: Array, shuffle: Array) -> Array:
    folds = np.empty(len(is_on), np.int8)
    folds[np.argsort(is_on + shuffle)] = np.arange(len(is_on)) % FOLDS
    return folds


def train_svms(
    forest: Forest, x: Matrix, labels: Array, svm: SvmOptions, threads: int, libsvm: bool, seed: int | None
) -> tuple[NodeMachines, list[HeldOut]]:
    """The machines and, given a seed for the folds, each family's held-out margins."""
    svms = NodeSvms(forest, x, labels, svm, threads, libsvm)
    return svms.stack(svms.fit()), [] if seed is None else svms.cross_validate(seed)


def train_svms_in_parts(
    forest: Forest, x: Matrix, labels: Array, svm: SvmOptions, threads: int, seed: int | None
) -> tuple[NodeMachines, list[HeldOut]]:
    """Deal the rows into parts whose kernel matrices fit in memory, and average the parts' machines.

    One kernel SVM takes time quadratic in its rows, or worse. This takes linear time.
    """
    count = math.ceil(len(labels) / KERNEL_ROWS)
    order = np.lexsort(labels.T)  # so that rows with the same labels go to different parts
    machines, held_out = [], []
    for rows in (order[part::count] for part in range(count)):
        svms = NodeSvms(forest, x[rows], labels[rows], svm, threads)
        machines.append([machine._replace(support=rows[machine.support]) for machine in svms.fit()])
        held_out.append([] if seed is None else svms.cross_validate(seed))
        del svms  # frees one kernel matrix before the next is made
    means = [_mean(parts) for parts in zip(*machines, strict=True)]
    joined = [HeldOut(*map(np.concatenate, zip(*parts, strict=True))) for parts in zip(*held_out, strict=True)]
    return NodeMachines.over_rows(means, svm.kernel, x), joined


def _mean(machines: Sequence[Machine]) -> Machine:
    """A part that saw only one side of a node has nothing to add to those that saw both."""
    machines = [machine for machine in machines if len(machine.support)] or machines
    supports, coefficients, rhos = zip(*machines, strict=True)
    return Machine(np.concatenate(supports), np.concatenate(coefficients) / len(rhos), float(np.mean(rhos)))
