"""Changes worth trying on a tree: those at the borders across which the most rows are confused."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest

import numpy as np
from scipy import sparse

from hiergen.arrays import Array, Matrix
from hiergen.search.evolution.clustering import agglomerate, centred_cosines
from hiergen.tree.edits import Edit, edited_parents
from hiergen.tree.hierarchy import Hierarchy, path_to

_SPLITTABLE = range(4, 500)  # children

Proposals = Iterator[tuple[float, Edit]]  # each with the confusion that is at stake


class Proposer:
    """Looks at `start` after some edits, and names only nodes of `start` itself, which its owner knows."""

    def __init__(self, start: Hierarchy, edits: Sequence[Edit], confusion: Matrix) -> None:
        self._root, self._classes, self._parents = start.root, len(start.classes), edited_parents(start, edits)
        paths = [path_to(leaf, self._parents) for leaf in range(self._classes)]
        self._children: dict[int, list[int]] = defaultdict(list)
        for node in sorted(set(chain(*paths)) - {self._root}):
            self._children[self._parents[node]].append(node)
        self._groups = {node for node, own in self._children.items() if node <= self._root and len(own) > 1}
        entries = np.ones(sum(map(len, paths))), np.concatenate(paths), np.cumsum([0, *map(len, paths)])
        under = sparse.csr_array(entries, (self._classes, len(self._parents)))
        self._between = (under.T @ (confusion + confusion.T) @ under).tocsr()  # nodes by nodes

    def edits(self, kinds: Sequence[str]) -> Iterator[Edit]:
        """The kinds take turns, each with its most promising first."""
        proposers = {"dissolve": self._dissolves, "join": self._joins, "split": self._splits, "move": self._moves}
        queues = [sorted(proposers[kind](), key=lambda proposal: -proposal[0]) for kind in kinds]
        return (edit for stake, edit in filter(None, chain(*zip_longest(*queues))) if stake > 0)

    def _dissolves(self) -> Proposals:
        for node in sorted(self._groups - {self._root}):
            yield self._between[node, self._parents[node]] - self._between[node, node], Edit("dissolve", node)

    def _joins(self) -> Proposals:
        for children in self._children.values():
            if len(groups := [child for child in children if child in self._groups]) > 1 and len(children) > 2:
                between = self._among(groups)
                for pair in sorted({tuple(sorted(pair)) for pair in enumerate(between.argmax(axis=1).tolist())}):
                    node, host = sorted((groups[place] for place in pair), key=lambda own: len(self._children[own]))
                    yield between[pair], Edit("join", node, host)

    def _splits(self) -> Proposals:
        for node in sorted(self._groups):
            if len(children := self._children[node]) in _SPLITTABLE and (between := self._among(children)).any():
                profiles = np.sqrt(between / between.max()) + np.eye(len(children))
                halves = agglomerate(centred_cosines(profiles @ profiles.T), 2)
                is_leaving = halves == min(set(halves), key=lambda half: (halves == half).sum())
                leaving = tuple(np.compress(is_leaving, children).tolist())
                if 1 < len(leaving) < len(children) and max(leaving) < self._root:
                    yield between[np.ix_(is_leaving, is_leaving)].sum(), Edit("split", node, leaving=leaving)

    def _moves(self) -> Proposals:
        """A class or branch goes beside the node that it is most confused with, if that outweighs its siblings."""
        for parent, children in self._children.items():
            above = set(path_to(parent, self._parents))
            for node in (child for child in children if child < self._root):
                line = slice(*self._between.indptr[node : node + 2])
                stakes = dict(zip(self._between.indices[line].tolist(), self._between.data[line], strict=True))
                at_home = stakes.get(parent, 0) - stakes.get(node, 0)
                hosts = [own for own in stakes if own in self._groups and own not in above and stakes[own] > at_home]
                hosts = [own for own in hosts if node not in path_to(own, self._parents)]
                if hosts:  # the lowest group that holds most of what its branch does
                    enough = max(stakes[own] for own in hosts) / 2
                    host = max(
                        hosts, key=lambda own: (stakes[own] > enough, len(path_to(own, self._parents)), stakes[own])
                    )
                    yield stakes[host] - at_home, Edit("move", node, host)

    def _among(self, nodes: list[int]) -> Array:
        return self._between[nodes][:, nodes].toarray() * (1 - np.eye(len(nodes)))
