"""Training calibrated trees. A binary problem that several trees share is solved once."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from hiergen.arrays import Array, Matrix
from hiergen.errors import InputError
from hiergen.models import calibration
from hiergen.models.blend import Blend, Member
from hiergen.models.decoding import CalibratedTree
from hiergen.models.examples import Examples
from hiergen.models.learners import Learner, Trained
from hiergen.models.machines import Machines
from hiergen.models.membership import Membership
from hiergen.parallel import in_chunks, parallel_map
from hiergen.solvers.softmax import log_softmax
from hiergen.tree.hierarchy import Hierarchy

_HEAVY = 1_000  # rows, from which one node has work for every thread


class TreeTrainer:
    def __init__(self, learner: Learner, examples: Examples, threads: int) -> None:
        self._trainer = learner.bind(examples, threads)
        self._labels, self._threads = examples.labels, threads
        self._row_weights = calibration.row_weights(examples)
        self._columns: dict[tuple[int, int], int] = {}  # by the classes of a node and of its child, as bit sets
        self._fits: dict[int, Trained] = {}

    def member(self, trees: Sequence[Hierarchy], weights: Sequence[float] = (1,), view: str = "") -> Member:
        machines, calibrated = self._packed([self._calibrated(tree)[0] for tree in trees])
        return Member(machines, calibrated, np.array(weights, np.float32), view)

    def blend(
        self,
        trees: Sequence[Hierarchy],
        weights: Sequence[float] = (1,),
        size_weight: float = 0,
        beam: int | None = None,
    ) -> Blend:
        offsets = size_weight * np.log(np.bincount(self._labels))
        return Blend([self.member(trees, weights)], offsets.astype(np.float32), beam)

    def log_probabilities(self, trees: Sequence[Hierarchy], x: Matrix, beam: int | None = None) -> list[Array]:
        """For each tree, the (rows, classes) table of rows that it was not trained on."""
        member = self.member(trees)
        tables = in_chunks(lambda rows: np.stack([*member.log_probabilities(rows, beam)], axis=1), x, self._threads)
        return [log_softmax(tables[:, place]) for place in range(len(trees))]

    def out_of_fold(self, flat: Hierarchy) -> Array:
        """The flat tree's (rows, classes) log-probabilities for the training rows, each as if left out."""
        return log_softmax(self._calibrated(flat)[1])

    def _calibrated(self, tree: Hierarchy) -> tuple[CalibratedTree, Array]:
        """The tree, and the cross-validated logits of its root."""
        membership = Membership(tree, self._labels)
        columns, weights = self._columns_of(tree), np.empty((tree.root, calibration.COVARIATES), np.float32)

        def train(node: int) -> Array:
            (rows, targets), own = membership.targets(node), columns[tree.children[node]].tolist()
            if missing := [place for place, column in enumerate(own) if column not in self._fits]:
                with _naming_the_node(tree, node, len(rows)):
                    fits = self._trainer.fit(rows, targets, missing, self._threads)
                self._fits.update(zip((own[place] for place in missing), fits, strict=True))
            scores = np.array([self._fits[column].scores for column in own])
            weights[tree.children[node]], logits = calibration.calibrate(scores, targets, self._row_weights[rows])
            return logits if node == tree.root else logits[:0].copy()

        light = [node for node in tree.inner_nodes if membership.sizes[node] < _HEAVY]
        nodes = dict(zip(light, parallel_map(train, light, self._threads), strict=True))
        nodes |= {node: train(node) for node in tree.inner_nodes if node not in nodes}
        return CalibratedTree(tree, columns, np.array(membership.sizes[:-1], np.float32), weights), nodes[tree.root]

    def _columns_of(self, tree: Hierarchy) -> Array:
        groups = tree.totals(1 << leaf for leaf in range(len(tree.classes)))
        problems = ((groups[parent], groups[node]) for node, parent in enumerate(tree.parents[:-1]))
        return np.array([self._columns.setdefault(problem, len(self._columns)) for problem in problems])

    def _packed(self, trees: Sequence[CalibratedTree]) -> tuple[Machines, list[CalibratedTree]]:
        """Just the machines that these trees use, and the trees numbering them anew."""
        used = list(dict.fromkeys(np.concatenate([own.columns[own.tree.siblings] for own in trees]).tolist()))
        numbers = np.empty(len(self._columns), int)
        numbers[used] = np.arange(len(used))
        machines = self._trainer.pack([self._fits[column].machine for column in used])
        return machines, [replace(own, columns=numbers[own.columns]) for own in trees]


@contextmanager
def _naming_the_node(tree: Hierarchy, node: int, rows: int) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        classes = ", ".join(repr(tree.classes[leaf]) for leaf in tree.leaves(node)[:4])
        raise InputError(f"at the node over {classes}, which has {rows:,} rows: {error}") from error.__cause__
