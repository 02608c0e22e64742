"""Where a tree loses its rows, and which classes of the user's taxonomy would do better elsewhere."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
from scipy import sparse

from hiergen.arrays import Array, dense
from hiergen.models.examples import UNSEEN, Examples
from hiergen.parallel import parallel_map
from hiergen.search.evolution.clustering import centred_cosines, class_means
from hiergen.search.problem import Problem
from hiergen.search.strategies.base import Strategy
from hiergen.storage.checks import require_indices
from hiergen.storage.schema import stored
from hiergen.tree.edits import Edit, apply
from hiergen.tree.hierarchy import Hierarchy

SUGGESTIONS = 15

_CANDIDATES = 20
_CLASSES = 3_000  # the largest ones; the time to compare them grows as their cube
_RIDGE = 0.2
_FEW_ROWS = 3  # a class of this size is trusted half as much as a large one
_Z = 1.96  # for 95%


@stored("tally")
@dataclass(frozen=True)
class Tally:
    """Held-out rows, counted for each node of a tree."""

    tree: Hierarchy
    rows: Array  # whose class is under the node
    right: Array  # of those, given the right class
    lost: Array  # of those, that reached the node and were sent to the wrong child

    def check_stored(self) -> None:
        for counts in (self.rows, self.right, self.lost):
            require_indices(counts, len(self.tree.parents), 2**62)


@stored("gain")
@dataclass(frozen=True)
class Gain:
    """A change from the given tree, and half the width of its 95% interval."""

    mean: float
    margin: float


@stored("move")
@dataclass(frozen=True)
class Move:
    leaf: int
    host: int  # the new parent, a node of the given tree
    fitness: Gain
    accuracy: Gain


@stored("findings")
@dataclass(frozen=True)
class Findings:
    evolved: Tally
    given: Tally | None = None
    moves: tuple[Move, ...] = ()
    together: Gain | None = None  # in accuracy, from all the moves


def findings(
    problem: Problem, strategy: Strategy, evolved: Hierarchy, predictions: dict[str, Array], threads: int
) -> Findings:
    """`predictions` are those of the "evolved" and "given" trees for the problem's validation rows."""
    truth, given = problem.valid.labels, problem.study.given
    own = tally(evolved, truth, predictions.get("evolved"))
    if not given:
        return Findings(own)
    return Findings(own, tally(given, truth, predictions.get("given")), *suggest(problem, strategy, given, threads))


def tally(tree: Hierarchy, truth: Array, predicted: Array | None) -> Tally:
    rows, right, lost = np.zeros((3, len(tree.parents)), int)
    for true, guess in zip(truth.tolist(), [] if predicted is None else predicted.tolist(), strict=False):
        if true != UNSEEN:
            rows[path := tree.path(true)] += 1
            right[path] += true == guess
            lost[min(set(path) & set(tree.path(guess)))] += true != guess
    return Tally(tree, rows, right, lost)


def suggest(
    problem: Problem, strategy: Strategy, given: Hierarchy, threads: int
) -> tuple[tuple[Move, ...], Gain | None]:
    """One move changes few rows, so noise would win a contest among all of them. Instead the moves are chosen
    by how badly classes fit where they are, and measured afterwards; those that prove harmful are dropped."""
    if not (edits := list(islice(misfits(given, problem.train), _CANDIDATES))):
        return (), None
    evaluator = strategy.evaluator(problem, threads)
    before = evaluator.rows(given)
    if not evaluator.gain(np.zeros_like(before[0]), np.ones_like(before[0]))[0]:  # no row can be left out
        return (), None

    def measure(changes: list[Edit]) -> list[Gain]:
        after = evaluator.rows(apply(given, changes))
        return [Gain(mean, _Z * variance**0.5) for mean, variance in map(evaluator.gain, before, after)]

    measured = parallel_map(lambda edit: Move(edit.node, edit.host, *measure([edit])), edits, threads)
    moves = [move for move in measured if move.fitness.mean + move.fitness.margin > 0][:SUGGESTIONS]
    _, together = measure([Edit("move", move.leaf, move.host) for move in moves])
    return tuple(sorted(moves, key=lambda move: -move.fitness.mean)), together


def misfits(tree: Hierarchy, train: Examples) -> Iterator[Edit]:
    """Moves of classes to the group they most resemble, the clearest first. Each assumes those before."""
    sizes = np.bincount(train.labels)
    leaves = np.sort(np.argsort(-sizes, kind="stable")[:_CLASSES])
    hosts, homes = np.unique(np.take(tree.parents, leaves), return_inverse=True)
    if len(hosts) < 2:
        return
    ancestry = np.array([np.isin(hosts, tree.path(host)) for host in hosts], float)
    members, affinity = ancestry[homes], _affinity(train, leaves)
    closeness, everyone = affinity @ members, np.arange(len(leaves))
    trust = sizes[leaves] / (sizes[leaves] + _FEW_ROWS)  # none, once a class has been moved
    while True:
        fit = closeness / np.sqrt(np.maximum(members.sum(axis=0) - members, 1))
        advantage = (fit - fit[everyone, homes][:, None]) * trust[:, None]
        place, host = divmod(int(advantage.argmax()), len(hosts))
        if advantage[place, host] <= 1e-9:
            return
        yield Edit("move", int(leaves[place]), int(hosts[host]))
        closeness += np.outer(affinity[:, place], ancestry[host] - members[place])
        members[place], trust[place] = ancestry[host], 0


def _affinity(train: Examples, leaves: Array) -> Array:
    """The weight of each class when ridge regression rebuilds the mean row of another from all the rest.

    Unlike a cosine, this does not credit two classes with what they merely share with a third. Means of
    counts enter by their square roots, so that a class's few keywords do not drown its wider vocabulary.
    """
    means = class_means(train.x, train.labels)[leaves]
    if sparse.issparse(means):
        means.data = np.sign(means.data) * np.sqrt(np.abs(means.data))
        means = sparse.diags_array(1 / np.maximum(np.sqrt(means.power(2).sum(axis=1)), 1e-12)) @ means
    precision = np.linalg.inv(centred_cosines(dense(means @ means.T)) + _RIDGE * np.eye(len(leaves)))
    others = 1 - np.eye(len(leaves))
    weights = -precision / precision.diagonal()[:, None] * others
    weights = (weights - weights.sum(axis=1, keepdims=True) / (len(leaves) - 1)) * others
    return weights / np.maximum(np.linalg.norm(weights, axis=1, keepdims=True), 1e-6)
