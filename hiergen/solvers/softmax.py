"""Logistic regression on a few covariates, by Newton's method. It calibrates every kind of node, and blends trees."""

from typing import NamedTuple

import numpy as np

from hiergen.arrays import Array
from hiergen.solvers.native import jit

_STEPS = 30


class Prior(NamedTuple):
    """A normal belief about the covariates' weights, cut off at `low` and `high`. It decides where rows are few."""

    mean: Array
    precision: Array
    low: Array
    high: Array


class Posterior(NamedTuple):
    weights: Array  # the most probable
    precision: Array
    log_loss: float  # of the rows


def fit(covariates: Array, targets: Array, row_weights: Array, prior: Prior) -> Posterior:
    """A softmax. `covariates` is (rows, covariates, choices), and `targets` are the right choices."""
    return _newton(covariates, targets, row_weights, prior, prior.mean, 0.01)


def fit_binary(
    covariates: Array, targets: Array, row_weights: Array, mean: Array, precision: Array, start: Array
) -> Posterior:
    """A sigmoid. `covariates` is (rows, covariates), and `targets` are probabilities."""
    unbounded = np.full(len(mean), np.inf)
    return _newton(covariates, targets, row_weights, Prior(mean, precision, -unbounded, unbounded), start, 1e-3)


def log_softmax(logits: Array) -> Array:
    logits = logits - logits.max(axis=1, keepdims=True)
    return logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))


@jit()
def _newton(x: Array, targets: Array, row_weights: Array, prior: Prior, start: Array, enough: float) -> Posterior:
    """Stops when a step would gain less than `enough` log-likelihood, over all rows."""
    weights = start.copy()
    total, log_loss, gradient, hessian = _objective(x, targets, row_weights, prior, weights)
    for _ in range(_STEPS):
        stuck = (weights <= prior.low) & (gradient > 0) | (weights >= prior.high) & (gradient < 0)
        step = np.linalg.solve(hessian + np.diag(stuck * 1e12), gradient)
        while step @ gradient > enough:
            trial = np.minimum(np.maximum(weights - step, prior.low), prior.high)
            result = _objective(x, targets, row_weights, prior, trial)
            if result[0] < total:
                weights, (total, log_loss, gradient, hessian) = trial, result
                break
            step /= 4
        else:
            break
    return Posterior(weights, hessian, log_loss)


@jit()
def _objective(
    x: Array, targets: Array, row_weights: Array, prior: Prior, weights: Array
) -> tuple[float, float, Array, Array]:
    """The negative log-posterior, the rows' part of it, its gradient and its Hessian."""
    gradient, hessian = prior.precision @ (weights - prior.mean), prior.precision.copy()
    penalty = gradient @ (weights - prior.mean) / 2
    if x.ndim == 2:
        loss = _add_sigmoid(x, targets, row_weights, weights, gradient, hessian)
    else:
        loss = _add_softmax(x, targets, row_weights, weights, gradient, hessian)
    return penalty + loss, loss, gradient, hessian


@jit()
def _add_sigmoid(
    covariates: Array, targets: Array, row_weights: Array, weights: Array, gradient: Array, hessian: Array
) -> float:
    loss = 0.0
    for row, own in enumerate(covariates):
        z = 0.0
        for i in range(len(own)):
            z += own[i] * weights[i]
        small = np.exp(-abs(z))
        p = (1 if z > 0 else small) / (1 + small)
        loss += row_weights[row] * (max(z, 0) - targets[row] * z + np.log(1 + small))
        for i in range(len(own)):
            gradient[i] += row_weights[row] * (p - targets[row]) * own[i]
            for j in range(len(own)):
                hessian[i, j] += row_weights[row] * p * (1 - p) * own[i] * own[j]
    return loss


@jit(fastmath=True)
def _add_softmax(
    covariates: Array, targets: Array, row_weights: Array, weights: Array, gradient: Array, hessian: Array
) -> float:
    loss, odds, expected = 0.0, np.empty(covariates.shape[2], np.float32), np.empty(len(weights))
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
    return loss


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
