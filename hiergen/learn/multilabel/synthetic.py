"""Data from the generative model: a node is on with a probability of its own, if its parent is on."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit
from sklearn.preprocessing import normalize

from hiergen.arrays import Array
from hiergen.learn.multilabel.forest import Forest
from hiergen.tree.hierarchy import NO_PARENT
from hiergen.tree.taxonomy import Taxonomy

# The offsets give about 2.66 and 1.28 paths a label, which is nearly all that is known of the originals.
PRESETS = {"synth1": -0.21, "synth2": -0.61}


class Sample(NamedTuple):
    forest: Forest
    x: Array  # rows of length 1
    labels: Array
    conditionals: Array  # the true P(node on | parent on, x)


def complete_forest(trees: int = 3, children: int = 3, height: int = 2) -> Forest:
    """Nodes are named by their paths: 1, 1/1, 1/1/1 and so on."""
    names, parents = [str(root + 1) for root in range(trees)], [NO_PARENT] * trees
    for node, name in enumerate(names):  # which grows, level by level
        if name.count("/") < height:
            names += [f"{name}/{child + 1}" for child in range(children)]
            parents += [node] * children
    return Forest(Taxonomy(tuple(names), tuple(parents)))


def parametric(forest: Forest, rows: int, features: int = 10, seed: int = 0) -> Sample:
    """The model of the regret bound: P(node on | parent on, x) = (1 + u . x) / 2, with |u| = |x| = 1."""
    random = np.random.default_rng(seed)
    u, x = _directions(len(forest), features, random), _directions(rows, features, random)
    return _labelled(forest, x, (1 + x @ u.T) / 2, random)


def synth_like(preset: str, rows: int = 40_000, features: int = 20, seed: int = 0) -> Sample:
    """Three complete ternary trees, with a logistic model at each of the 39 nodes."""
    forest, random = complete_forest(), np.random.default_rng(seed)
    u, x = _directions(len(forest), features, random), _directions(rows, features, random)
    scores = np.sqrt(features) * x @ u.T  # of variance 1
    return _labelled(forest, x, expit(_STEEPNESS * (scores + PRESETS[preset])), random)


_STEEPNESS = 4


def _directions(count: int, features: int, random: np.random.Generator) -> Array:
    return normalize(random.standard_normal((count, features)))


def _labelled(forest: Forest, x: Array, conditionals: Array, random: np.random.Generator) -> Sample:
    labels = forest.path_products(random.random(conditionals.shape) < conditionals)
    return Sample(forest, x, labels, conditionals)
