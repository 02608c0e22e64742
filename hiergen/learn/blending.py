"""Choosing and weighing trees, from their log-probabilities on rows that played no part in making them."""

from collections.abc import Sequence

import numpy as np

from hiergen.arrays import Array
from hiergen.learn import softmax

_TOO_LIGHT = 0.04  # a tree that weighs less is not worth its time and size
_FLOOR = -30.0


def brier(log_probabilities: Array, truth: Array, row_weights: Array) -> float:
    """The mean squared error of the probabilities. It tracks accuracy, with less noise."""
    errors = np.exp(log_probabilities)
    errors[np.arange(len(truth)), truth] -= 1
    return float(np.average(np.square(errors).sum(axis=1), weights=row_weights))


def blend(tables: Sequence[Array], log_sizes: Array, truth: Array, row_weights: Array) -> tuple[Array, Array]:
    """A weight for each table and last for the log of class size, and the log-probabilities that they give."""
    cues = np.stack([*(np.maximum(table, _FLOOR) for table in tables), log_sizes], axis=1, dtype=np.float32)
    count = len(tables)
    prior = softmax.Prior(
        mean=np.array([1 / count] * count + [0]),
        spread=np.array([0.5 / count] * count + [0.3]),
        low=np.array([0.0] * count + [-1]),
        high=np.array([2.0] * count + [1]),
    )
    weights = softmax.fit(cues, truth, row_weights, prior)
    dropped = np.flatnonzero(weights[:-1] < min(_TOO_LIGHT, weights[:-1].max()))
    prior.mean[dropped] = prior.high[dropped] = 0
    weights = softmax.fit(cues, truth, row_weights, prior)
    return weights, softmax.log_softmax(np.einsum("c,rck->rk", weights.astype(np.float32), cues))
