"""Training calibrated trees. A binary problem that several trees share is solved once."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hiergen.arrays import Array, Matrix
from hiergen.learn import calibration
from hiergen.learn.decoding import CalibratedTree
from hiergen.learn.ensemble import Ensemble
from hiergen.learn.learners import Fit, Learner
from hiergen.learn.machines import Machines
from hiergen.learn.membership import Membership
from hiergen.parallel import each, in_chunks
from hiergen.tree.hierarchy import Hierarchy

_HEAVY = 1_000  # rows, from which one node has work for every thread


class Grower:
    def __init__(self, learner: Learner, x: Matrix, labels: Array, threads: int) -> None:
        self._trainer = learner.bind(x, threads)
        self._labels, self._threads = labels, threads
        self._columns: dict[tuple[int, int], int] = {}  # by the classes of a node and of its child, as bit sets
        self._fits: dict[int, Fit] = {}

    def ensemble(
        self,
        trees: Sequence[Hierarchy],
        weights: Sequence[float] = (1,),
        size_weight: float = 0,
        beam: int | None = None,
    ) -> Ensemble:
        row_weights = calibration.row_weights(self._labels)
        machines, grown = self._packed([self._calibrated(tree, row_weights)[0] for tree in trees])
        offsets = size_weight * np.log(np.bincount(self._labels))
        return Ensemble(machines, grown, np.array(weights, np.float32), offsets.astype(np.float32), beam)

    def judge(self, trees: Sequence[Hierarchy], x: Matrix, rows: Array | None = None) -> list[Array]:
        """For each tree, the (rows, classes) log-probabilities of `x`.

        If `x` is among the training rows, `rows` says which they are, and each is judged as if left out: a
        node that it does not belong to never learnt from it, and one that it does has cross-validated it.
        """
        places, row_weights = np.full(len(self._labels), -1), calibration.row_weights(self._labels)
        if rows is not None:
            places[rows] = np.arange(len(rows))
            if len(rows) < len(places):
                row_weights[rows] = 0  # the others are enough to calibrate with
        grown, own_logits = zip(*(self._calibrated(tree, row_weights) for tree in trees), strict=True)
        machines, packed = self._packed(grown)
        scores = in_chunks(machines, x, self._threads)
        tables = []
        for calibrated, nodes in zip(packed, own_logits, strict=True):
            logits = calibrated.logits(scores)
            for node, (members, own) in nodes.items():
                asked = places[members] >= 0
                logits[np.ix_(places[members[asked]], calibrated.tree.children[node])] = own[asked]
            tables.append(calibrated.descend(logits)[:, : len(calibrated.tree.classes)])
        return tables

    def _calibrated(self, tree: Hierarchy, row_weights: Array) -> tuple[CalibratedTree, dict[int, tuple[Array, Array]]]:
        """The tree, and for each inner node its rows and their cross-validated logits."""
        membership = Membership(tree, self._labels)
        columns, weights = self._columns_of(tree), np.empty((tree.root, calibration.CUES), np.float32)

        def train(node: int) -> tuple[Array, Array]:
            (rows, targets), own = membership.targets(node), columns[tree.children[node]].tolist()
            if missing := [place for place, column in enumerate(own) if column not in self._fits]:
                fits = self._trainer.fit(rows, targets, missing, self._threads)
                self._fits.update(zip((own[place] for place in missing), fits, strict=True))
            scores = np.array([self._fits[column].scores for column in own])
            weights[tree.children[node]], logits = calibration.calibrate(scores, targets, row_weights[rows])
            return rows, logits

        light = [node for node in tree.inner_nodes if membership.sizes[node] < _HEAVY]
        nodes = dict(zip(light, each(train, light, self._threads), strict=True))
        nodes |= {node: train(node) for node in tree.inner_nodes if node not in nodes}
        return CalibratedTree(tree, columns, np.array(membership.sizes[:-1], np.float32), weights), nodes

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
