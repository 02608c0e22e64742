"""A tree from a taxonomy in which categories have several parents."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from hiergen.models.examples import Examples
from hiergen.search.evolution.clustering import centroid_cosines
from hiergen.tree.taxonomy import Taxonomy


def nearest_parents(taxonomy: Taxonomy, classes: Sequence[str], examples: Examples) -> Taxonomy:
    """Each such category goes under the parent whose other classes are, on average, most like its own."""
    cosines, under = centroid_cosines(examples), defaultdict(set)
    for leaf, node in enumerate(map(taxonomy.node, classes)):
        for category in (node, *taxonomy.ancestors(node)):
            under[category].add(leaf)

    def likeness(node: int, parent: int) -> float:
        own, others = list(under[node]), list(under[parent] - under[node])
        return float(cosines[np.ix_(own, others)].mean()) if own and others else 0.0

    return taxonomy.with_parents(likeness)
