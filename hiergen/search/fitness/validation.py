"""The paper's fitness: the accuracy, on validation rows, of one-against-one LibSVM at every node."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from hiergen.arrays import Array
from hiergen.models.examples import Examples
from hiergen.models.membership import Membership
from hiergen.models.metrics import mean_and_variance
from hiergen.models.voting import BATCH, check_width, elect, vote
from hiergen.parallel import in_chunks
from hiergen.search.evolution.trials import Score, Trial
from hiergen.search.fitness.cache import pair_keys
from hiergen.search.fitness.evaluator import Evaluator
from hiergen.solvers.binary import KERNEL_BUDGET, BinarySolver, Solutions, pairs_of
from hiergen.solvers.kernels import Basis, KernelRows
from hiergen.solvers.svm_options import SvmOptions
from hiergen.tree.hierarchy import Hierarchy

_WORTH_SHARING = 50  # rows on its smaller side, from which a problem is slower to solve than to send


class ValidationEvaluator(Evaluator):
    """A row is right when every node on its true path routes it rightly. So a node is remembered by the rows
    of its own classes that it misroutes, and a binary problem by its vote on each validation row."""

    def __init__(
        self, train: Examples, valid: Examples, options: SvmOptions, threads: int, budget: int = KERNEL_BUDGET
    ) -> None:
        super().__init__(train.labels.max() + 1, (train, valid, options), threads)
        self._total = len(valid)
        self._train, self._valid = train, valid.of_known_classes()
        self._solver = BinarySolver(train.x, options, threads, budget)
        self._kernel = None
        if 8 * len(train) * len(self._valid) <= budget:
            self._kernel = KernelRows.of(in_chunks(Basis(options.kernel, train.x), self._valid.x, threads).T.copy())

    def rows(self, tree: Hierarchy) -> tuple[Array, Array]:
        right = self._right(tree, None)
        return right, right

    def gain(self, before: Array, after: Array) -> tuple[float, float]:
        return mean_and_variance(after.astype(float) - before, self._valid.weights, self._valid.groups)

    def _score(self, trial: Trial, cutoff: float | None) -> Score:
        accuracy = np.count_nonzero(self._right(trial.tree, cutoff)).item() / self._total
        return Score(None) if cutoff and accuracy < cutoff else Score(accuracy, accuracy)

    def _right(self, tree: Hierarchy, cutoff: float | None) -> Array:
        check_width(tree)
        groups, keys = self._names(tree)
        known = {node: self._cache.peek(key, share=True) for node, key in keys.items()}
        right = np.ones(len(self._valid), bool)
        right[np.frombuffer(b"".join(filter(None, known.values())), np.int32)] = False
        if unknown := [node for node, misrouted in known.items() if misrouted is None]:
            train, valid = Membership(tree, self._train.labels), Membership(tree, self._valid.labels)
            for node in sorted(unknown, key=train.sizes.__getitem__):  # cheap nodes may spare the dear ones
                if cutoff and np.count_nonzero(right) / self._total < cutoff:
                    break
                if right[valid.rows(node)].any():
                    compute = partial(self._misrouted, node, groups, train, valid)
                    right[np.frombuffer(self._cache.get(keys[node], compute, share=True), np.int32)] = False
        return right

    def _misrouted(self, node: int, groups: list[bytes], train: Membership, valid: Membership) -> bytes:
        children, weights = train.tree.children[node], self._solver.options.weights
        (rows, ends), pairs = train.sides(node), pairs_of(len(children))
        keys = pair_keys([groups[child] + b"%a" % weights.get(place) for place, child in enumerate(children)], pairs)

        def ballots_of(places: list[int]) -> Iterator[bytes]:
            if self._solver.is_libsvm and 2 * len(places) > len(pairs) > BATCH:  # one call is faster than many
                yield from map(bytes, self._vote(self._solver.solve_pairs(rows, ends, pairs))[places])
                return
            for start in range(0, len(places), BATCH):
                machines = self._solver.solve_pairs(rows, ends, pairs[places[start : start + BATCH]])
                yield from map(bytes, self._vote(machines))

        large = np.diff(ends) >= _WORTH_SHARING  # these go one by one, so that no two threads solve the same
        for place in np.flatnonzero(large[pairs[:, 0]] & large[pairs[:, 1]]):
            self._cache.get(keys[place], partial(next, ballots_of([int(place)])), share=True)
        ballots = np.frombuffer(b"".join(self._cache.get_all(keys, ballots_of)), np.uint8).reshape(len(pairs), -1)
        asked, truth = valid.targets(node)
        return asked[elect(ballots, len(children), asked) != truth].astype(np.int32).tobytes()

    def _vote(self, machines: Solutions) -> Array:
        if self._kernel is not None:
            return vote(self._kernel, machines)
        support, places = np.unique(machines.support, return_inverse=True)
        basis, machines = Basis(self._solver.options.kernel, self._train.x[support]), machines._replace(support=places)
        return in_chunks(lambda x: vote(KernelRows.of(basis(x).T.copy()), machines).T, self._valid.x, 1).T
