"""What every evaluator shares: one cache, names for groups of classes, and threads."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from random import Random

from hiergen.arrays import Array
from hiergen.parallel import parallel_map
from hiergen.search.evolution.trials import Score, Trial
from hiergen.search.fitness.cache import Cache, Memo, digest
from hiergen.storage.archive import fingerprint
from hiergen.tree.hierarchy import Hierarchy

DIGITS = 7  # of a score; processors round differently beyond this

_SLICES_PER_THREAD = 64


class Evaluator(ABC):
    """A tree's score is made of its nodes' results, and a node's result depends only on the groups of classes
    that its children hold. So a population, whose trees repeat those groups endlessly, pays for each once.

    `given` is the data and the settings. Their fingerprint enters every key.
    """

    def __init__(self, classes: int, given: object, threads: int) -> None:
        rng = Random(fingerprint(given))
        self._codes = [rng.getrandbits(128) for _ in range(classes)]
        self._threads = threads
        self._cache = Cache()

    def score(
        self, trials: Sequence[Trial], cutoff: float | None = None, done: Callable[[], object] = lambda: None
    ) -> list[Score]:
        """A score for each trial, the same whatever else has been scored, and in whatever order."""

        def score_slice(start: int) -> list[Score]:
            scores = []
            for trial in trials[start : start + step]:
                scores.append(self._score(trial, cutoff))
                done()
            return scores

        # Neighbours need the same nodes, so threads that took turns would only wait for each other.
        step = min(1 + len(trials) // (self._threads * _SLICES_PER_THREAD), 8)
        slices = parallel_map(score_slice, range(0, len(trials), step), self._threads)
        return [score for scores in slices for score in scores]

    def learned(self) -> Memo:
        return self._cache.learned()

    def recall(self, memo: Memo) -> None:
        self._cache.recall(memo)

    @abstractmethod
    def rows(self, tree: Hierarchy) -> tuple[Array, Array]:
        """For each row that trees are scored on, its fitness, and whether it gets its class."""

    @abstractmethod
    def gain(self, before: Array, after: Array) -> tuple[float, float]:
        """The change in the mean of a figure from `rows`, and its variance."""

    @abstractmethod
    def _score(self, trial: Trial, cutoff: float | None) -> Score: ...

    def _names(self, tree: Hierarchy) -> tuple[list[bytes], dict[int, bytes]]:
        """A name for the group of classes under each node, and a key for the way each inner node splits its."""
        groups = [total.to_bytes(20) for total in tree.totals(self._codes)]
        splits = {node: digest(b"".join([groups[c] for c in tree.children[node]])) for node in tree.inner_nodes}
        return groups, splits
