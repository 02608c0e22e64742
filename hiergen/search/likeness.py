"""How alike the classes are in meaning: by their rows' words and embeddings, and by their names."""

import numpy as np
from scipy import sparse

from hiergen.arrays import Array, Matrix, class_means, dense
from hiergen.models.examples import Examples
from hiergen.models.tuning import BOOSTED
from hiergen.search.evolution.clustering import centred_cosines

# The weights of a view's titles alone, and of words, beside that of embeddings or numbers. People who write about one
# field share a vocabulary, where an encoder sees only each text's own topic.
_NAMES, _WORDS = 0.4, 3.0


def class_cosines(examples: Examples, classes: Array | None = None) -> Array:
    """The mean over all views, for all classes or for some."""
    count, names = examples.labels.max() + 1, np.flatnonzero(examples.is_name)
    titles = names[np.unique(examples.labels[names], return_index=True)[1]]  # a path would vouch for its own category
    own = np.append(np.flatnonzero(~examples.is_name), titles)
    total: Array = np.zeros((), np.float32)
    weights = 0.0
    for x in (x for view, x in examples.views.items() if view != BOOSTED):  # whose numbers are on no common scale
        for rows, weight in ((own, _WORDS if sparse.issparse(x) else 1.0), (titles, _NAMES))[: 1 + bool(len(names))]:
            means = class_means(x[rows], examples.labels[rows], count)
            means = directions(means if classes is None else means[classes])
            total, weights = total + weight * centred_cosines(dense(means @ means.T)), weights + weight
    return total / np.float32(weights)


def directions(means: Matrix) -> Matrix:
    """Means of counts enter by their square roots, so that a class's few keywords do not drown its wider vocabulary."""
    if not sparse.issparse(means):
        return means
    means = means.sign().multiply(abs(means).sqrt())
    return sparse.diags_array(1 / np.maximum(np.sqrt(means.power(2).sum(axis=1)), 1e-12)) @ means
