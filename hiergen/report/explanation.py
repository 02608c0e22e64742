"""Why a row got its label: the path to its class, and the confidence at each node."""

from functools import cached_property

import numpy as np
from scipy import sparse

from hiergen.arrays import Array
from hiergen.models.model import Model


class Explainer:
    """Paths run through the user's taxonomy, whose names they know, or else through the model's best tree.

    The confidence at a node is the probability of all the classes under it, so it falls along a path.
    """

    def __init__(self, model: Model) -> None:
        taxonomy, tree = model.taxonomy, model.tree
        assert tree
        if taxonomy:
            self._names = taxonomy.names
            coded = zip(taxonomy.names, taxonomy.titles, strict=True)
            self._titles = tuple(taxonomy.caption(name) if taxonomy.title_of(name) else title for name, title in coded)
            self._paths = [taxonomy.path(taxonomy.node(name)) for name in tree.classes]
        else:
            self._names = self._titles = model.names
            self._paths = [tree.path(leaf)[1:] for leaf in range(len(tree.classes))]

    def steps(self, probabilities: Array) -> list[dict[int, float]]:
        """For each row, the nodes down to its most probable class, each with its confidence."""
        confidences = probabilities @ self._under
        paths = (self._paths[leaf] for leaf in probabilities.argmax(axis=1))
        return [dict(zip(path, own[path].tolist(), strict=True)) for path, own in zip(paths, confidences, strict=True)]

    def path(self, steps: dict[int, float]) -> str:
        return " > ".join(f"{self._titles[node]} ({confidence:.2f})" for node, confidence in steps.items())

    def deepest(self, steps: dict[int, float], least: float, but: str | None = None) -> str:
        """The last node with at least this confidence; empty if even the first has less."""
        names = (self._names[node] for node in reversed(steps) if steps[node] >= least)
        return next((name for name in names if name != but), "")

    @cached_property
    def _under(self) -> sparse.csr_array:
        nodes, starts = np.concatenate(self._paths), np.cumsum([0, *map(len, self._paths)])
        return sparse.csr_array((np.ones(len(nodes)), nodes, starts), (len(self._paths), len(self._names)))
