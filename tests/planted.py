"""Generated rows whose classes fall into known groups."""

import numpy as np
from scipy import sparse


def blobs(classes=8, rows=160, features=6, noise=1.0, seed=0):
    """Dense rows. Classes 2k and 2k + 1 lie close together."""
    rng = np.random.default_rng(seed)
    centres = 2 * rng.normal(size=(classes, features))[np.arange(classes) // 2]
    centres += 0.8 * rng.normal(size=centres.shape)
    labels = rng.permutation(np.arange(rows) % classes)
    return centres[labels] + noise * rng.normal(size=(rows, features)), labels


def documents(classes=12, rows=120, words=400, length=12, group=4, seed=0, telling=0.25):
    """Sparse term counts. A word comes from the row's class, from its group of classes, or from anywhere."""
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.arange(rows) % classes)
    own, shared = rng.integers(words, size=(classes, 30)), rng.integers(words, size=(classes, 30))
    picks, source = rng.integers(30, size=(rows, length)), rng.random((rows, length))
    common = (words * rng.random((rows, length)) ** 3).astype(int)
    topical = np.where(source < telling, own[labels[:, None], picks], shared[labels[:, None] // group, picks])
    terms = np.where(source < 2 * telling, topical, common).ravel().astype(np.int32)
    places = np.repeat(np.arange(rows, dtype=np.int32), length)
    return sparse.csr_array((np.ones(len(terms)), (places, terms)), (rows, words)), labels


def names(count):
    return tuple(map(str, range(count)))
