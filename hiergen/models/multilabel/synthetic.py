"""Data from the generative model: a node is on with a probability of its own, if its parent is on."""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import expit
from sklearn.preprocessing import normalize

from hiergen.arrays import Array
from hiergen.models.multilabel.forest import Forest
from hiergen.tree.taxonomy import Taxonomy


class Sample(NamedTuple):
    forest: Forest
    x: Array  # rows of length 1
    labels: Array
    conditionals: Array  # the true P(node on | parent on, x)


def complete_forest(trees: int = 3, children: int = 3, height: int = 2) -> Forest:
    """Nodes are named by their paths: 1, 1/1, 1/1/1 and so on."""
    levels = [range(1, trees + 1)] + [range(1, children + 1)] * height
    return Forest(Taxonomy.from_paths([str(step) for step in path] for path in product(*levels)))


def parametric(cosines: Array, features: int) -> Array:
    """The model of the regret bound: (1 + u . x) / 2."""
    return (1 + cosines) / 2


def logistic(offset: float, cosines: Array, features: int) -> Array:
    return expit(4 * (np.sqrt(features) * cosines + offset))  # the root makes the variance 1


# The offsets give about 2.66 and 1.28 paths a label, which is nearly all that is known of the originals.
PRESETS: dict[str, Callable[[Array, int], Array]] = {
    "synth1": partial(logistic, -0.19),
    "synth2": partial(logistic, -0.586),
    "parametric": parametric,
}


def generate(
    preset: str, rows: int = 40_000, features: int = 20, seed: int = 0, forest: Forest | None = None
) -> Sample:
    """Each row x and each node's u is a random direction, and the preset turns u . x into a probability."""
    forest, random = forest or complete_forest(), np.random.default_rng(seed)
    u, x = (normalize(random.standard_normal((count, features))) for count in (len(forest), rows))
    conditionals = PRESETS[preset](x @ u.T, features)
    labels = forest.path_products(random.random(conditionals.shape) < conditionals)
    return Sample(forest, x, labels, conditionals)
