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


def sentences(labels, seed=0, telling=0.25):
    """Twelve made-up words for each label, some from its class's own twenty."""
    rng = np.random.default_rng(seed)
    words = np.array(["".join(word) for word in rng.choice(list("abcdefghijklmnopqrstuvwxyz"), (2000, 6))])
    own = 20 * np.asarray(labels)[:, None] + rng.integers(20, size=(len(labels), 12))
    picks = np.where(rng.random(own.shape) < telling, own, rng.integers(2000, size=own.shape))
    return [" ".join(row) for row in words[picks]]


def names(count):
    return tuple(map(str, range(count)))


def indicators_and_amount(rows=600, scale=1.0, offset=0.0):
    """As a one-hot encoder that passes a number through gives them. The class depends on a category and the number."""
    rng = np.random.default_rng(0)
    y = rng.integers(0, 6, rows)
    categories = [np.eye(100)[own] for own in (y // 2 * 10 + rng.integers(0, 10, rows), rng.integers(0, 100, rows))]
    amounts = offset + scale * (2 * (y % 2) - 1 + rng.normal(0, 0.3, rows))
    return sparse.csr_array(np.column_stack([*categories, amounts])), y
