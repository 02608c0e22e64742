"""Trees made by clustering classes. A method measures how alike classes are, then splits them from the top."""

from collections.abc import Callable
from math import ceil, sqrt

import numpy as np
from scipy import sparse
from scipy.linalg import qr

from hiergen.arrays import Array, Matrix, class_means, dense
from hiergen.models.examples import Examples
from hiergen.models.sampling import sample_rows
from hiergen.solvers.kernels import product
from hiergen.tree.hierarchy import NO_PARENT, Hierarchy

Split = Callable[[Array, int], Array]  # from cosines between some classes, and a count, to a group for each

_PROJECTED = 200  # dimensions kept of sparse features, before the discriminant projection
_PROJECTED_ROWS = 50_000
_ITERATIONS = 3
_SHRINKAGE = 0.1
_FAINTEST = 1e-12
_RESTARTS, _ROUNDS = 5, 20
_BROWSED = 8  # classes in a group of the lowest level
_MOST_RUNS, _CONSENSUS_ROUNDS, _VOTES = 60, 12, 200_000_000  # the last bounds runs times pairs of classes


def centroid_cosines(examples: Examples) -> Array:
    centroids = class_means(examples.x, examples.labels)
    products = product(centroids, centroids.T.tocsr() if sparse.issparse(centroids) else centroids.T)
    return centred_cosines(products)


def discriminant_cosines(examples: Examples) -> Array:
    """Li, Zhu and Ogihara's Linear Projection: centroids, in the space where classes are spherical."""
    if len(examples) > _PROJECTED_ROWS:
        examples = examples.take(sample_rows(examples.labels, _PROJECTED_ROWS, np.random.default_rng(0)))
    x, width = examples.x, examples.x.shape[1]
    if min(x.shape) > _PROJECTED:
        x, width = _principal_coordinates(x), _PROJECTED
    elif x.shape[0] < width:  # the rows span few of the dimensions, and the rest change nothing
        x = _square_root(dense(x @ x.T))
    centroids = class_means(x := dense(x), examples.labels)
    residuals = x - centroids[examples.labels]
    scatter = residuals.T @ residuals
    scatter += np.eye(len(scatter)) * (_SHRINKAGE * scatter.trace() / width or 1)
    return centred_cosines(centroids @ np.linalg.solve(scatter, centroids.T))


def _principal_coordinates(x: Matrix) -> Array:
    """By subspace iteration among the rows. Text has far more features than rows, so a usual SVD would be slower."""
    basis = np.random.default_rng(0).standard_normal((x.shape[0], _PROJECTED), np.float32)
    for _ in range(_ITERATIONS):
        basis = qr(x @ (x.T @ basis), mode="economic")[0]
    return basis @ _square_root(basis.T @ (x @ (x.T @ basis)))


def _square_root(products: Array) -> Array:
    """Rows that have these inner products."""
    values, vectors = np.linalg.eigh(products.astype(float))
    return vectors * np.sqrt(np.maximum(values, 0))


def confusion_cosines(beliefs: Array, truth: Array) -> Array:
    """Classes are alike when a classifier holds the same (rows, classes) beliefs about their rows.

    On a log scale even a hopeless row says where its class belongs, which counts most when rows are few.
    """
    logs = np.log(beliefs + _FAINTEST, dtype=np.float32)
    profiles = class_means(logs - logs.mean(axis=0), truth, beliefs.shape[1])
    profiles -= profiles.mean(axis=1, keepdims=True)
    return centred_cosines(profiles @ profiles.T)


def kinship_cosines(tree: Hierarchy) -> Array:
    """Classes are alike when they share ancestors."""
    paths = [tree.path(leaf) for leaf in range(len(tree.classes))]
    starts = np.cumsum([0, *map(len, paths)])
    ancestors = sparse.csr_array((np.ones(starts[-1], np.float32), np.concatenate(paths), starts))
    return centred_cosines(product(ancestors, ancestors.T.tocsr()))


def regroupings(tree: Hierarchy, cosines: Array, widest: int) -> list[Hierarchy]:
    """A crossover of a tree with the data: the classes clustered by both alike, into large, small and tiny groups."""
    both, count = (kinship_cosines(tree) + cosines) / 2, len(tree.classes)
    widths = {min(max(width, 2), widest) for width in (count, count // 2, count // 4)}
    return [divide(tree.classes, both, agglomerate, width) for width in sorted(widths)]


def agglomerate(cosines: Array, count: int) -> Array:
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial.distance import squareform

    distances = np.sqrt(np.maximum(1 - squareform(cosines, checks=False), 0))
    return fcluster(linkage(distances, "ward"), count, "maxclust")


def spherical_kmeans(cosines: Array, count: int) -> Array:
    """The splitting step of Punera, Rajan and Ghosh's top-down clustering."""
    rng, results = np.random.default_rng(0), []
    for _ in range(_RESTARTS):
        closeness = cosines[:, rng.choice(len(cosines), count, replace=False)]
        for _ in range(_ROUNDS):
            members = sparse.csr_array(np.eye(count, dtype=cosines.dtype)[closeness.argmax(axis=1)]).T
            sums = members @ cosines
            closeness = sums.T / np.sqrt(np.maximum((members * sums).sum(axis=1), 1e-9))
        results.append((closeness.max(axis=1).sum(), closeness.argmax(axis=1)))
    return max(results, key=lambda result: result[0])[1]


def consensus(cosines: Array, most: int) -> Array:
    """Groups to browse by: those on which many runs of k-means agree, with no class on its own."""
    cosines, rng = centred_cosines(cosines.copy()), np.random.default_rng(0)
    count, runs = min(most, ceil(len(cosines) / _BROWSED)), np.clip(_VOTES // len(cosines) ** 2, 3, _MOST_RUNS)
    votes = np.hstack([_memberships(cosines, max(count, 2), rng) for _ in range(runs)])
    groups = agglomerate(votes @ votes.T / runs, max(count, 2))
    if (is_grouped := np.bincount(groups)[groups] > 1).any():
        groups[~is_grouped] = groups[is_grouped][cosines[~is_grouped][:, is_grouped].argmax(axis=1)]
    return groups


def _memberships(cosines: Array, count: int, rng: np.random.Generator) -> Array:
    """Spherical k-means in which a class is left out of its own centre, which would otherwise hold on to it."""
    selves, groups = cosines.diagonal()[:, None], cosines[:, rng.choice(len(cosines), count, replace=False)].argmax(1)
    for _ in range(_CONSENSUS_ROUNDS):
        members = np.eye(count, dtype=np.float32)[groups]
        sums = cosines @ members
        squares = (members * sums).sum(axis=0) - members * (2 * sums - selves)
        nearest = ((sums - members * selves) / np.sqrt(np.maximum(squares, 1e-6))).argmax(axis=1)
        groups = np.where(rng.random(len(groups)) < 0.7, nearest, groups)  # all at once, they would swing to and fro
    return np.eye(count, dtype=np.float32)[groups]


def divide(classes: tuple[str, ...], cosines: Array, split: Split, widest: int) -> Hierarchy:
    """Split the classes into `widest` groups, and again wherever a group has more classes than that.

    Where one node could hold them all, make two levels of equal width instead.
    """
    groups = widest if widest < len(classes) else ceil(sqrt(len(classes)))
    parents = [NO_PARENT] * (len(classes) + 1)
    pending = [(np.arange(len(classes)), len(classes), groups)]
    while pending:
        members, node, count = pending.pop()
        if len(members) <= count:
            for member in members:
                parents[member] = node
            continue
        parts = split(cosines[np.ix_(members, members)], count)
        if len(set(parts)) == 1:  # nothing tells them apart
            parts = np.arange(len(members)) % count
        for part in set(parts):
            parents.append(node)
            pending.append((members[parts == part], len(parents) - 1, widest))
    return Hierarchy.from_parents(parents, classes)


def centred_cosines(products: Array) -> Array:
    """Cosines about the mean class, from inner products."""
    products = products.astype(np.float32, copy=False)
    products -= products.mean(axis=0)
    products -= products.mean(axis=1, keepdims=True)
    lengths = np.sqrt(np.maximum(products.diagonal(), 1e-12))
    products /= lengths
    products /= lengths[:, None]
    return products
