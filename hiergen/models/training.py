"""Training calibrated trees. A binary problem that several trees share is solved once."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from hiergen.arrays import Array, Features, Matrix, of_view, row_numbers
from hiergen.errors import InputError
from hiergen.models import calibration
from hiergen.models.blend import Blend, Member
from hiergen.models.decoding import CalibratedTree
from hiergen.models.examples import Examples
from hiergen.models.learners import Learner, Recipe, Trained
from hiergen.models.membership import Membership
from hiergen.models.solved import BinaryProblems, Solved
from hiergen.parallel import in_chunks, parallel_map
from hiergen.solvers.softmax import log_softmax
from hiergen.tree.hierarchy import Hierarchy

_HEAVY = 1_000  # rows, from which one node has work for every thread


class _Node(NamedTuple):
    weights: Array  # (views, covariates)
    shares: Array  # of the views
    logits: list[Array]  # each view's, for the node's rows as if left out; kept only at the root


class _LeftOut(NamedTuple):
    """A machine has not seen the rows of other nodes, and has a cross-validated score for each of its own."""

    machines: Callable[[Array], Array]
    scores: Matrix  # rows by machines

    def __call__(self, rows: Array) -> Array:
        scores, own = self.machines(rows), self.scores[rows]
        scores[row_numbers(own), own.indices] = own.data
        return scores


class TreeTrainer:
    """Given several learners, by the names of their views, it trains each at every node."""

    def __init__(self, learners: Learner | Mapping[str, Learner], examples: Examples, threads: int) -> None:
        self.learners = dict(learners) if isinstance(learners, Mapping) else {"": learners}
        self._trainers = {view: learner.bind(examples.under(view), threads) for view, learner in self.learners.items()}
        self.examples, self._labels, self._threads = examples, examples.labels, threads
        self._row_weights = calibration.row_weights(examples)
        self._columns: dict[tuple[int, int], int] = {}  # by binary problem
        self._rows: dict[int, Array] = {}  # that each column's machines learnt from
        self._fits: dict[str, dict[int, Trained]] = {view: {} for view in self.learners}
        self._trees: dict[Hierarchy, list[tuple[CalibratedTree, Array]]] = {}

    def blend(
        self,
        trees: Sequence[Hierarchy],
        weights: Sequence[float] = (1,),
        size_weight: float = 0,
        beam: int | None = None,
    ) -> Blend:
        by_view = zip(*map(self._calibrated, trees), strict=True)
        members = [self._member(view, own) for view, own in zip(self.learners, by_view, strict=True)]
        offsets = size_weight * np.log(np.bincount(self._labels))
        recipe = Recipe(self.learners, self.examples.name_weight, float(size_weight))
        return Blend(members, np.array(weights, np.float32), offsets.astype(np.float32), beam, recipe=recipe)

    def solve(self, problems: BinaryProblems) -> Solved:
        """For another trainer of the same rows to recall."""
        for tree, nodes in zip(problems.trees, problems.nodes, strict=True):
            membership, columns, places = Membership(tree, self._labels), self._columns_of(tree), defaultdict(list)
            for node in nodes:
                places[tree.parents[node]].append(tree.children[tree.parents[node]].index(node))
            for parent, own in places.items():
                self._fit(problems.view, membership, columns, parent, own)
        return Solved.pack(problems, [self._fits[problems.view][column] for column in self._columns_in(problems)])

    def recall(self, solved: Solved) -> None:
        self._fits[solved.problems.view].update(zip(self._columns_in(solved.problems), solved.unpack(), strict=True))

    def leaving_out(self, blend: Blend) -> Blend:
        """One of this trainer's blends, taking the numbers of training rows, and answering as if each were new."""
        used = _used([self._calibrated(own.tree)[0][0] for own in blend.trees])
        rows = [self._rows[column] for column in used]
        places = np.concatenate(rows).astype(np.int32), np.cumsum([0, *map(len, rows)])

        def machines(member: Member) -> _LeftOut:
            trained, scores = zip(*(self._fits[member.view][column] for column in used), strict=True)
            table = sparse.csc_array((np.concatenate(scores), *places), (len(self._labels), len(used))).tocsr()
            x, shortcut = of_view(self.examples.x, member.view), self._trainers[member.view].shortcut(trained)
            return _LeftOut(shortcut or (lambda rows: member.machines(x[rows])), table)

        return replace(blend, members=[replace(own, machines=machines(own)) for own in blend.members])  # type: ignore[arg-type]

    def log_probabilities(self, trees: Sequence[Hierarchy], x: Features, beam: int | None = None) -> list[Array]:
        """For each tree, the (rows, classes) table of rows that it was not trained on."""
        blend = self.blend(trees, beam=beam)
        tables = in_chunks(lambda rows: np.stack([*blend.log_probabilities(rows)], axis=1), x, self._threads)
        return [log_softmax(tables[:, place]) for place in range(len(trees))]

    def out_of_fold(self, flat: Hierarchy) -> list[Array]:
        """Each view's (rows, classes) log-probabilities for the training rows, each as if left out."""
        root = self._node(Membership(flat, self._labels), self._columns_of(flat), None, flat.root)
        return list(map(log_softmax, root.logits))

    def _calibrated(self, tree: Hierarchy) -> list[tuple[CalibratedTree, Array]]:
        """For each view, the tree and its share at each node."""
        if tree not in self._trees:
            membership, columns = Membership(tree, self._labels), self._columns_of(tree)
            nodes = {tree.root: self._node(membership, columns, None, tree.root)}
            train = partial(self._node, membership, columns, nodes[tree.root].shares)
            light = [node for node in tree.inner_nodes[:-1] if membership.sizes[node] < _HEAVY]
            nodes |= zip(light, parallel_map(train, light, self._threads), strict=True)
            nodes |= {node: train(node) for node in tree.inner_nodes if node not in nodes}
            weights = np.stack([nodes[parent].weights for parent in tree.parents[:-1]], axis=1, dtype=np.float32)
            shares = np.stack([nodes[parent].shares for parent in tree.parents[:-1]], axis=1, dtype=np.float32)
            sizes = np.array(membership.sizes[:-1], np.float32)
            self._trees[tree] = [
                (CalibratedTree(tree, columns, sizes, own), share) for own, share in zip(weights, shares, strict=True)
            ]
        return self._trees[tree]

    def _node(self, membership: Membership, columns: Array, usual_shares: Array | None, node: int) -> _Node:
        tree, (rows, targets) = membership.tree, membership.targets(node)
        own, row_weights = columns[tree.children[node]].tolist(), self._row_weights[rows]
        self._rows.update(dict.fromkeys(own, rows))
        for view in self._fits:
            self._fit(view, membership, columns, node, range(len(own)))

        def calibrated(view: str) -> tuple[Array, Array]:
            scores = np.array([self._fits[view][column].scores for column in own])
            if self.learners[view].is_calibrated:
                return np.eye(calibration.COVARIATES)[0], scores.T
            return calibration.calibrate(scores, targets, row_weights)

        weights, logits = zip(*parallel_map(calibrated, self.learners, self._threads), strict=True)
        shares = (
            calibration.view_shares(logits, targets, row_weights, usual_shares).weights if logits[1:] else np.ones(1)
        )
        return _Node(np.array(weights), shares, list(logits) if node == tree.root else [])

    def _fit(self, view: str, membership: Membership, columns: Array, node: int, places: Iterable[int]) -> None:
        """The machines of these of the node's children, unless they are known."""
        fits, own = self._fits[view], columns[membership.tree.children[node]].tolist()
        if missing := [place for place in places if own[place] not in fits]:
            rows, targets = membership.targets(node)
            with _naming_the_node(membership.tree, node, len(rows)):
                trained = self._trainers[view].fit(rows, targets, missing, self._threads)
            fits.update(zip((own[place] for place in missing), trained, strict=True))

    def _columns_in(self, problems: BinaryProblems) -> list[int]:
        pairs = zip(problems.trees, problems.nodes, strict=True)
        return [column for tree, nodes in pairs for column in self._columns_of(tree)[nodes].tolist()]

    def _columns_of(self, tree: Hierarchy) -> Array:
        return np.array([self._columns.setdefault(problem, len(self._columns)) for problem in binary_problems(tree)])

    def _member(self, view: str, calibrated: Sequence[tuple[CalibratedTree, Array]]) -> Member:
        """With just the machines that these trees use, numbered anew."""
        trees, shares = zip(*calibrated, strict=True)
        used, numbers = _used(trees), np.empty(len(self._columns), int)
        numbers[used] = np.arange(len(used))
        machines = self._trainers[view].pack([self._fits[view][column].machine for column in used])
        renumbered = [replace(own, columns=numbers[own.columns]) for own in trees]
        return Member(machines, renumbered, shares if len(self.learners) > 1 else (), view)


def binary_problems(tree: Hierarchy) -> list[tuple[int, int]]:
    """For each node but the root, the classes of its parent and its own, as bit sets."""
    groups = tree.totals(1 << leaf for leaf in range(len(tree.classes)))
    return [(groups[parent], groups[node]) for node, parent in enumerate(tree.parents[:-1])]


def _used(trees: Sequence[CalibratedTree]) -> list[int]:
    return list(dict.fromkeys(np.concatenate([own.columns[own.tree.siblings] for own in trees]).tolist()))


@contextmanager
def _naming_the_node(tree: Hierarchy, node: int, rows: int) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        classes = ", ".join(repr(tree.classes[leaf]) for leaf in tree.leaves(node)[:4])
        raise InputError(f"at the node over {classes}, which has {rows:,} rows: {error}") from error.__cause__
