"""The paper's fitness: the accuracy, on validation rows, of one-against-one LibSVM at every node."""

from functools import cache, partial
from itertools import compress, count
from operator import not_

import numpy as np

from hiergen.arrays import Array, Matrix
from hiergen.learn.binary import KERNEL_BUDGET, BinarySolver
from hiergen.learn.kernels import Basis, Lines
from hiergen.learn.membership import Membership
from hiergen.learn.svm_options import SvmOptions
from hiergen.learn.voting import ballot, check_width, elect
from hiergen.parallel import in_chunks
from hiergen.search.cache import pair_keys
from hiergen.search.evaluator import Evaluator
from hiergen.search.study import Examples
from hiergen.search.trials import Score, Trial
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
            self._kernel = Lines.of(in_chunks(Basis(options.kernel, train.x), self._valid.x, threads).T.copy())

    def rows(self, tree: Hierarchy) -> tuple[Array, Array]:
        right = self._right(tree, None)
        return right, right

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
        children = train.tree.children[node]
        side = cache(lambda place: train.rows(children[place]))
        firsts, seconds = np.triu_indices(len(children), 1)
        names = [groups[child] + self._weight_name(place) for place, child in enumerate(children)]
        keys = pair_keys(names, firsts, seconds)
        ballots = self._cache.peek_all(keys)
        for pair in compress(count(), map(not_, ballots)):
            first, second = int(firsts[pair]), int(seconds[pair])
            compute = partial(self._ballot, side(first), side(second), self._solver.options.weigh(first, second))
            is_dear = min(len(side(first)), len(side(second))) >= _WORTH_SHARING
            ballots[pair] = self._cache.get(keys[pair], compute, share=is_dear)
        rows, truth = valid.targets(node)
        table = np.frombuffer(b"".join(ballots), np.uint8).reshape(-1, (len(self._valid) + 7) // 8)
        return rows[elect(table, len(children), rows) != truth].astype(np.int32).tobytes()

    def _weight_name(self, place: int) -> bytes:
        return repr(self._solver.options.weights.get(place, 1)).encode()

    def _ballot(self, positive: Array, negative: Array, weights: tuple[float, float]) -> bytes:
        support, coefficients, rho = self._solver.solve(positive, negative, weights)
        if self._kernel is not None:
            return ballot(self._kernel, support, coefficients, rho).tobytes()
        basis, places = Basis(self._solver.options.kernel, self._train.x[support]), np.arange(len(support))

        def vote(x: Matrix) -> Array:
            return ballot(Lines.of(basis(x).T.copy()), places, coefficients, rho)

        return in_chunks(vote, self._valid.x, 1).tobytes()
