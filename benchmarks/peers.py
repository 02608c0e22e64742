"""The classifiers that a user would otherwise reach for, each tuned on held-out training rows."""

import tempfile
import warnings
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
from hiclass import LocalClassifierPerParentNode
from napkinxc.models import PLT
from scipy import sparse
from sklearn import config_context
from sklearn.metrics.pairwise import euclidean_distances, rbf_kernel
from sklearn.svm import SVC, LinearSVC

from benchmarks.common import THREADS
from hiergen.arrays import Array, Matrix
from hiergen.models.examples import Examples
from hiergen.models.sampling import hold_out, sample_rows
from hiergen.parallel import parallel_map
from hiergen.tree.hierarchy import Hierarchy

Method = Callable[..., Array]  # from training rows, rows to predict and settings, to class numbers

_TUNING_ROWS = 6_000


def predictions(train: Examples, valid: Examples | None, test: Matrix, given: Hierarchy) -> dict[str, Array]:
    """Like hiergen, each peer chooses on `valid`, or else on a fifth of `train`, and is refitted on both."""
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(0)
    if valid:
        everything = train.joined(valid)
    else:
        held, _ = hold_out(train.labels, train.groups, len(train) // 5, rng)
        everything, valid, train = train, train.take(held), train.take(np.delete(np.arange(len(train)), held))
    train = train.take(sample_rows(train.labels, _TUNING_ROWS, rng))

    def tuned(method: Method, **grids: Sequence[Any]) -> tuple[float, Method]:
        """One setting at a time, starting from the first of each grid."""
        chosen = {name: grid[0] for name, grid in grids.items()}
        accuracy = cache(lambda **settings: np.mean(method(train, valid.x, **settings) == valid.labels))
        for name, grid in grids.items():
            scores = [accuracy(**chosen | {name: value}) for value in grid]
            chosen[name] = grid[int(np.argmax(scores))]
        return accuracy(**chosen), partial(method, **chosen)

    scale = 1 / float(euclidean_distances(train.x[rng.permutation(len(train))[:500]], squared=True).mean())
    gammas = [scale * factor for factor in (1, 0.5, 2, 4)]
    flats = [tuned(kernel_svm, gamma=gammas, cost=[10, 2, 50])]
    if is_sparse := sparse.issparse(train.x):
        flats.append(tuned(linear_svm, cost=[1, 0.3, 3, 10], bias=[True, False]))
    gamma = flats[0][1].keywords["gamma"]
    learners = [LinearSVC(C=cost) for cost in (1, 10)] if is_sparse else [SVC(C=c, gamma=gamma) for c in (10, 50)]
    peers = {
        "flat SVM": max(flats, key=lambda flat: flat[0])[1],
        "HiClass": tuned(partial(hiclass, tree=given), learner=learners)[1],
        "napkinXC": tuned(napkinxc, cost=[10, 1, 100])[1],
    }
    return {name: method(everything, test) for name, method in peers.items()}


def kernel_svm(train: Examples, x: Matrix, gamma: float, cost: float) -> Array:
    gram = rbf_kernel(train.x.astype(float), gamma=gamma)
    across = rbf_kernel(train.x, x, gamma=gamma)

    def scores(label: int) -> Array:
        with config_context(assume_finite=True):
            svc = SVC(C=cost, kernel="precomputed").fit(gram, train.labels == label)
        return svc.dual_coef_[0] @ across[svc.support_] + svc.intercept_

    return np.argmax(parallel_map(scores, range(train.labels.max() + 1), THREADS), axis=0)


def linear_svm(train: Examples, x: Matrix, cost: float, bias: bool) -> Array:
    return LinearSVC(C=cost, fit_intercept=bias, random_state=0).fit(train.x, train.labels).predict(x)


def hiclass(train: Examples, x: Matrix, tree: Hierarchy, learner: Any) -> Array:
    model = LocalClassifierPerParentNode(learner).fit(as_matrix(train.x), levels(tree)[train.labels])
    return np.array(
        [int([node for node in path if node][-1]) for path in model.predict(as_matrix(x)).reshape(x.shape[0], -1)]
    )


def napkinxc(train: Examples, x: Matrix, cost: float) -> Array:
    with tempfile.TemporaryDirectory() as folder:
        model = PLT(folder, liblinear_c=cost, threads=THREADS, seed=0)
        model.fit(sparse.csr_matrix(train.x), train.labels[:, None].tolist())
        return np.array(model.predict(sparse.csr_matrix(x), top_k=1))[:, 0]


def levels(tree: Hierarchy) -> Array:
    """Each class's path as HiClass takes it: a column a level, padded with empty names."""
    paths = [[str(node) for node in tree.path(leaf)[1:]] for leaf in range(len(tree.classes))]
    return np.array([path + [""] * (tree.depth - len(path)) for path in paths])


def as_matrix(x: Matrix) -> Matrix:
    return sparse.csr_matrix(x) if sparse.issparse(x) else x
