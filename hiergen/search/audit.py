"""Where a tree loses its rows, and which classes of the user's taxonomy would do better elsewhere."""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np

from hiergen.arrays import Array
from hiergen.models.examples import UNSEEN
from hiergen.models.metrics import Z_95
from hiergen.models.multilabel.doubts import Doubts
from hiergen.models.out_of_fold import OutOfFold
from hiergen.parallel import parallel_map
from hiergen.search.boundaries import Division, Merge, divisions, merges
from hiergen.search.evolution.base import Change
from hiergen.search.misfiling import LIKELY, misfits
from hiergen.search.problem import Problem
from hiergen.search.strategies.base import FinalModels, Strategy
from hiergen.storage.checks import require_indices
from hiergen.storage.schema import stored
from hiergen.tree.edits import Edit, apply
from hiergen.tree.hierarchy import Hierarchy

SUGGESTIONS = 15

_CANDIDATES = 20


@stored("tally")
@dataclass(frozen=True)
class Tally:
    """Rows that the model had not learnt from, counted for each node of a tree."""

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
    changes: tuple[Change, ...] | None = None  # from the given tree to the evolved one, if the search kept account
    answers: OutOfFold | None = None
    merges: tuple[Merge, ...] = ()
    divisions: tuple[Division, ...] = ()
    texts: dict[int, str] = field(default_factory=dict)  # of the rows that the report cites, if the user asked
    doubts: Doubts | None = None  # in place of the answers, where rows have several labels


def findings(problem: Problem, strategy: Strategy, result: FinalModels, threads: int) -> Findings:
    """From the model's out-of-fold answers or, if it has none, from those for the validation rows."""
    answers, given = result.out_of_fold, problem.study.given
    if problem.study.is_multilabel:
        evolved = _tally_labels(problem, result, result.winner.tree)
        own = _tally_labels(problem, result, given) if given else None
        return Findings(evolved, own, changes=result.winner.changes, doubts=result.doubts)
    truth, predicted = (
        (answers.labels, answers.predictions) if answers else (problem.valid.labels, result.on_valid.get("model"))
    )
    found = Findings(tally(result.winner.tree, truth, predicted))
    if answers:
        found = replace(
            found, answers=answers, merges=tuple(merges(answers)), divisions=tuple(divisions(problem.train))
        )
    if not given:
        return found
    moves, together = suggest(problem, strategy, given, threads)
    return replace(
        found, given=tally(given, truth, predicted), moves=moves, together=together, changes=result.winner.changes
    )


def tally(tree: Hierarchy, truth: Array, predicted: Array | None) -> Tally:
    rows, right, lost = np.zeros((3, len(tree.parents)), int)
    pairs = Counter(zip(truth.tolist(), [] if predicted is None else predicted.tolist(), strict=False))
    for (true, guess), count in pairs.items():
        if true != UNSEEN:
            rows[path := tree.path(true)] += count
            right[path] += count * (true == guess)
            lost[min(set(path) & set(tree.path(guess)))] += count * (true != guess)
    return Tally(tree, rows, right, lost)


def _tally_labels(problem: Problem, result: FinalModels, tree: Hierarchy) -> Tally:
    """Where rows have several labels, each label of a validation row counts, and is right if it is predicted."""
    forest, truth = problem.study.train.forest, problem.valid.labels
    nodes = list(map(forest.node, tree.classes))
    ends = forest.path_ends(truth[:, : len(forest)])[:, nodes]
    found = ends & result.on_valid.get("model", truth)[:, nodes]
    rows, right = (np.array(tree.totals(own.sum(axis=0).tolist())) for own in (ends, found))
    return Tally(tree, rows, right, np.zeros_like(rows))


def suggest(
    problem: Problem, strategy: Strategy, given: Hierarchy, threads: int
) -> tuple[tuple[Move, ...], Gain | None]:
    """One move changes few rows, so noise would win a contest among all of them. Instead the classes that are probably
    misfiled are moved, each alone, and the moves that do not help are dropped."""
    found = problem.misfits if problem.study.method == "revise" else misfits(given, problem.split(problem.learners)[0])
    if not (edits := [misfit.edit for misfit in found if misfit.probability >= LIKELY][:_CANDIDATES]):
        return (), None
    evaluator = strategy.evaluator(problem, threads)
    before = evaluator.rows(given)
    if not evaluator.gain(np.zeros_like(before[0]), np.ones_like(before[0]))[0]:  # no row can be left out
        return (), None

    def measure(changes: list[Edit]) -> list[Gain]:
        after = evaluator.rows(apply(given, changes))
        return [Gain(mean, Z_95 * variance**0.5) for mean, variance in map(evaluator.gain, before, after)]

    measured = parallel_map(lambda edit: Move(edit.node, edit.host, *measure([edit])), edits, threads)
    fittest = {
        move.leaf: move for move in sorted(measured, key=lambda move: move.fitness.mean) if move.fitness.mean > 0
    }
    moves = [*fittest.values()][-SUGGESTIONS:]
    _, together = measure([Edit("move", move.leaf, move.host) for move in moves])
    return tuple(sorted(moves, key=lambda move: -move.fitness.mean)), together
