"""A softmax over a few weighted covariates. It calibrates each node, and it blends trees."""

from typing import NamedTuple

import numpy as np

from hiergen.arrays import Array
from hiergen.solvers.native import jit

_STEPS = 30
_ENOUGH = 0.01  # a gain in log-likelihood, over all rows, that is not worth another step


class Prior(NamedTuple):
    """A normal belief about each covariate's weight, cut off at `low` and `high`. It decides where rows are few."""

    mean: Array
    spread: Array
    low: Array
    high: Array


@jit()
def fit(covariates: Array, targets: Array, row_weights: Array, prior: Prior) -> Array:
    """The most probable weights, by Newton's method. `covariates` is (rows, covariates, choices)."""
    weights = prior.mean.copy()
    loss, gradient, hessian = _objective(covariates, targets, row_weights, prior, weights)
    for _ in range(_STEPS):
        stuck = (weights <= prior.low) & (gradient > 0) | (weights >= prior.high) & (gradient < 0)
        step = np.linalg.solve(hessian + np.diag(stuck * 1e12), gradient)
        while step @ gradient > _ENOUGH:
            trial = np.minimum(np.maximum(weights - step, prior.low), prior.high)
            result = _objective(covariates, targets, row_weights, prior, trial)
            if result[0] < loss:
                weights, (loss, gradient, hessian) = trial, result
                break
            step /= 4
        else:
            break
    return weights


def log_softmax(logits: Array) -> Array:
    logits = logits - logits.max(axis=1, keepdims=True)
    return logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))


@jit(fastmath=True)
def _objective(
    covariates: Array, targets: Array, row_weights: Array, prior: Prior, weights: Array
) -> tuple[float, Array, Array]:
    """The negative log-posterior, with its gradient and Hessian."""
    gradient = (weights - prior.mean) / prior.spread**2
    loss, hessian = gradient @ (weights - prior.mean) / 2, np.diag(prior.spread**-2.0)
    odds, expected = np.empty(covariates.shape[2], np.float32), np.empty(len(weights))
    for row in np.flatnonzero(row_weights):
        own, weight = covariates[row], row_weights[row]
        odds[:] = 0
        for covariate in range(len(own)):
            for choice in range(len(odds)):
                odds[choice] += np.float32(weights[covariate]) * own[covariate, choice]
        loss += weight * (_normalise(odds) - (weights * own[:, targets[row]]).sum())
        for covariate in range(len(own)):
            expected[covariate] = _mean(odds, own[covariate], None)
            gradient[covariate] += weight * (expected[covariate] - own[covariate, targets[row]])
            for other in range(covariate + 1):
                hessian[covariate, other] += weight * (
                    _mean(odds, own[covariate], own[other]) - expected[covariate] * expected[other]
                )
                hessian[other, covariate] = hessian[covariate, other]
    return loss, gradient, hessian


@jit(fastmath=True)
def _normalise(logits: Array) -> float:
    """Turn logits into probabilities, in place, and return the log of what they were divided by."""
    top, total = logits.max(), np.float32(0)
    for choice in range(len(logits)):
        logits[choice] = np.exp(logits[choice] - top)
        total += logits[choice]
    logits *= 1 / total
    return top + np.log(total)


@jit(fastmath=True)
def _mean(probabilities: Array, values: Array, factors: Array | None) -> np.float32:
    total = np.float32(0)
    for choice in range(len(values)):
        term = probabilities[choice] * values[choice]
        total += term if factors is None else term * factors[choice]
    return total
