"""H-RLS: online regularised least squares at each node, on the rows that have its parent."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from hiergen.arrays import Array, Matrix, blocks, stack_rows
from hiergen.errors import InputError
from hiergen.models.machines import Machines, over_features, over_rows
from hiergen.models.multilabel.forest import Family, Forest
from hiergen.parallel import parallel_map
from hiergen.solvers.binary import KERNEL_BUDGET, Machine
from hiergen.solvers.least_squares import Dual, Primal, Space
from hiergen.solvers.native import jit

FORMS = ("auto", "primal", "dual")
_BLOCK = 256  # rows handled by one matrix product; the results are those of taking them one by one


@dataclass
class _Learner:
    """Nodes that store the same rows, and so share one matrix A."""

    family: Family
    state: Primal | Dual


class OnlineRls:
    """With `form` "auto", a linear node starts dual and turns primal once it has more rows than features."""

    def __init__(
        self,
        forest: Forest,
        width: int,
        space: Space,
        selective: bool = False,
        form: str = "auto",
        budget: float = KERNEL_BUDGET,
    ) -> None:
        _check(space, form)
        self.forest, self.width, self.space = forest, width, space
        self.selective, self.budget = selective, budget
        self.time, self.is_ever_on = 0, np.zeros(len(forest), bool)
        self._dual_limit = width if space.kernel.kind == "linear" and form != "dual" else np.inf
        self._machines: Machines | None = None
        families = forest.families
        if selective:  # each node then keeps rows of its own choice
            families = [Family(parent, np.array([node])) for node, parent in enumerate(forest.taxonomy.parents)]
        if form == "primal":
            self._refuse_above_budget(_bytes([width] * len(families)))
        start = Primal if form == "primal" else Dual
        self._learners = [_Learner(family, start(space, width, len(family.children))) for family in families]

    @property
    def stored(self) -> Array:
        """How many rows each node has stored."""
        counts = np.empty(len(self.forest), int)
        for learner in self._learners:
            counts[learner.family.children] = learner.state.count
        return counts

    def memory(self, labels: Array) -> int:
        """The bytes that its matrices would take after storing every one of these rows."""
        return _bytes([self._side(learner, len(learner.family.rows(labels))) for learner in self._learners])

    def reserve(self, labels: Array) -> None:
        """Refuse, before any work, rows that cannot fit. What a selective run needs shows only as it goes."""
        if not self.selective:
            self._refuse_above_budget(self.memory(labels))

    def margins(self, x: Matrix, threads: int = 1) -> Array:
        """x'(A + x x')^-1 b at every node, with nothing learnt from the rows."""
        margins = np.empty((x.shape[0], len(self.forest)))

        def fill(learner: _Learner) -> None:
            for rows in blocks(x.shape[0], _BLOCK):
                means, products = learner.state.estimate(x[rows])
                margins[rows, learner.family.children] = means / (1 + products.diagonal()[:, None])

        parallel_map(fill, self._learners, threads)
        return margins

    def learn(self, x: Matrix, labels: Array, threads: int = 1) -> None:
        self._run(x, labels, None, threads)

    def predict_then_learn(self, x: Matrix, labels: Array, threads: int = 1) -> Array:
        """Each row's margins, from the rows before it alone."""
        margins = np.empty(labels.shape)
        self._run(x, labels, margins, threads)
        return margins

    def machines(self, threads: int = 1) -> Machines:
        """x'A^-1 b, which has the sign of the margin and needs no matrix to be kept."""
        self._machines = self._machines or self._solve(threads)
        return self._machines

    def _solve(self, threads: int) -> Machines:
        found = parallel_map(lambda learner: learner.state.machines(), self._learners, threads)
        nodes = np.concatenate([learner.family.children for learner in self._learners])
        unordered = [machine for machines in found for machine in machines]
        machines = [unordered[place] for place in np.argsort(nodes)]
        if self.space.kernel.kind == "linear":
            return over_features(machines, self.width, exact=True)
        duals = [learner.state for learner in self._learners if isinstance(learner.state, Dual)]
        times, places = np.unique(np.concatenate([dual.times for dual in duals]), return_index=True)
        machines = [machine._replace(support=times.searchsorted(machine.support)) for machine in machines]
        return over_rows(machines, self.space.kernel, stack_rows([d.rows for d in duals])[places], exact=True)

    def _run(self, x: Matrix, labels: Array, margins: Array | None, threads: int) -> None:
        self._machines = None
        self.reserve(labels)
        for rows in blocks(len(labels), _BLOCK):
            if self.selective:
                self._refuse_above_budget(self.memory(labels[rows]))
            step = partial(self._step, x[rows], labels[rows], None if margins is None else margins[rows])
            parallel_map(step, self._learners, threads)
            self.time += len(labels[rows])
            self.is_ever_on = self.is_ever_on | labels[rows].any(axis=0)

    def _step(self, x: Matrix, labels: Array, margins: Array | None, learner: _Learner) -> None:
        family, state = learner.family, learner.state
        rows, targets = family.rows(labels), np.where(labels[:, family.children], 1.0, -1.0)
        if margins is not None or (self.selective and len(rows)):
            store = np.isin(np.arange(len(labels)), rows)
            found = _one_by_one(*state.estimate(x), targets, store, self.selective, self.time, state.count)
            rows = np.flatnonzero(store)
            if margins is not None:
                margins[:, family.children] = found
        if len(rows):
            if isinstance(state, Dual) and state.count + len(rows) > self._dual_limit:
                learner.state = state.as_primal()
            learner.state.store(x[rows], targets[rows], self.time + rows)

    def _side(self, learner: _Learner, new_rows: int) -> float:
        is_primal = isinstance(learner.state, Primal)
        return self.width if is_primal else min(learner.state.count + new_rows, self._dual_limit)

    def _refuse_above_budget(self, need: int) -> None:
        if need > self.budget:
            raise InputError(
                f"H-RLS would need {need / 2**20:,.0f} MB for its matrices, and may use"
                f" {self.budget / 2**20:,.0f} MB: use fewer features or rows, more memory, or B-SVM"
            )


def _check(space: Space, form: str) -> None:
    if form not in FORMS:
        raise InputError(f"form must be one of {', '.join(FORMS)}, not {form!r}")
    if space.kernel.kind not in ("linear", "polynomial", "rbf"):
        raise InputError(f"H-RLS takes a linear, polynomial or rbf kernel, not {space.kernel.kind!r}")
    if form == "primal" and space.kernel.kind != "linear":
        raise InputError("the primal form of H-RLS needs the linear kernel")


def _bytes(sides: list[float]) -> int:
    """A square matrix for each learner, and a second copy of the largest while it is updated."""
    return int(8 * (np.square(sides).sum() + max(sides) ** 2))


@jit()
def is_uncertain(margin: float, time: int, stored: int) -> bool:
    """The selective rule: whether a node that has stored so many rows should store the row at `time`."""
    return stored == 0 or abs(margin) <= np.sqrt(5 * np.log(time) / stored)


@jit()
def _one_by_one(
    means: Array, products: Array, targets: Array, store: Array, selective: bool, time: int, stored: int
) -> Array:
    """The margins of a block's rows, each after those before it were stored (Sherman and Morrison).

    `means` is X A^-1 b and `products` is X A^-1 X'. Clears `store` where the selective rule skips a row.
    """
    margins = np.empty_like(means)
    for t in range(len(means)):
        margins[t] = means[t] / (1 + products[t, t])
        if selective and not is_uncertain(margins[t, 0], time + t + 1, stored):
            store[t] = False
        if store[t]:
            stored += 1
            for later in range(t + 1, len(means)):
                gain = products[t, later] / (1 + products[t, t])
                for node in range(means.shape[1]):
                    means[later, node] += gain * (targets[t, node] - means[t, node])
                changed, source = products[later, later:], products[t, later:]
                for other in range(len(source)):
                    changed[other] -= gain * source[other]
    return margins


def final_weights(forest: Forest, x: Matrix, labels: Array, cost: float, threads: int) -> Machines:
    """Where linear H-RLS ends after one pass, found by iteration, for data whose matrices would not fit."""
    x = sparse.hstack([sparse.csr_array(x), np.ones((len(labels), 1))], format="csr")

    def solve(node: int) -> Machine:
        rows = Family(forest.taxonomy.parents[node], np.array([node])).rows(labels)
        w = sparse.linalg.lsqr(x[rows], np.where(labels[rows, node], 1.0, -1.0), damp=cost**-0.5)[0]
        support = np.flatnonzero(w[:-1])
        return Machine(support, w[support], -w[-1])

    return over_features(parallel_map(solve, range(len(forest)), threads), x.shape[1] - 1, exact=True)
