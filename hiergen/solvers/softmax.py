"""Logistic regression on a few covariates, by Newton's method. It calibrates every kind of node, and blends trees."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from hiergen.arrays import Array
from hiergen.solvers.native import jit

_STEPS = 30

Loss = Callable[[Array], tuple[float, Array, Array]]  # from weights to the rows' log loss, its gradient and its Hessian


class Prior(NamedTuple):
    """A normal belief about the covariates' weights, cut off at `low` and `high`. It decides where rows are few."""

    mean: Array
    precision: Array
    low: Array | float = -np.inf
    high: Array | float = np.inf


class Posterior(NamedTuple):
    weights: Array  # the most probable
    precision: Array
    log_loss: float  # of the rows


def fit(covariates: Array, targets: Array, row_weights: Array, prior: Prior) -> Posterior:
    """A softmax. `covariates` is (covariates, choices, rows), and `targets` are the right choices."""
    rows = np.flatnonzero(row_weights)
    x = covariates.take(rows, axis=2).astype(np.float32, copy=False)
    x -= x[:, targets[rows], np.arange(len(rows))][:, None]  # which changes no probability, and keeps sums small
    return _newton(partial(_softmax_loss, x, row_weights[rows].astype(np.float32)), prior, prior.mean, 0.01)


def fit_binary(covariates: Array, targets: Array, row_weights: Array, prior: Prior, start: Array) -> Posterior:
    """A sigmoid. `covariates` is (rows, covariates), and `targets` are probabilities."""
    return _newton(partial(_sigmoid_loss, covariates, targets, row_weights), prior, start, 1e-3)


def log_softmax(logits: Array) -> Array:
    """Over the second axis. The sum is in double precision, so that the other axes do not change its rounding."""
    logits = logits - logits.max(axis=1, keepdims=True)
    logits -= np.log(np.exp(logits).sum(axis=1, keepdims=True, dtype=float)).astype(logits.dtype)
    return logits


def _newton(loss: Loss, prior: Prior, weights: Array, enough: float) -> Posterior:
    """Stops when a step would gain less than `enough` log-likelihood, over all rows."""

    def at(weights: Array) -> tuple[float, Array, Posterior]:
        (log_loss, gradient, hessian), pull = loss(weights), prior.precision @ (weights - prior.mean)
        posterior = Posterior(weights, hessian + prior.precision, log_loss)
        return log_loss + pull @ (weights - prior.mean) / 2, gradient + pull, posterior

    total, gradient, best = at(weights)
    for _ in range(_STEPS):
        is_stuck = np.where(gradient > 0, best.weights <= prior.low, best.weights >= prior.high)
        step = np.linalg.solve(best.precision + np.diag(is_stuck * 1e12), gradient)
        while step @ gradient > enough:
            if (trial := at(np.minimum(np.maximum(best.weights - step, prior.low), prior.high)))[0] < total:
                total, gradient, best = trial
                break
            step /= 4
        else:
            break
    return best


def _softmax_loss(x: Array, row_weights: Array, weights: Array) -> tuple[float, Array, Array]:
    """The right choice's covariates are 0. `einsum` rounds alike on any number of cores, which BLAS may not."""
    odds = np.einsum("c,ckr->kr", weights.astype(np.float32), x)
    odds -= (top := odds.max(axis=0))
    totals = np.exp(odds, out=odds).sum(axis=0)
    odds *= row_weights / totals
    expected = (weighted := x * odds).sum(axis=1)
    hessian = np.einsum("ckr,dkr->cd", weighted, x) - np.einsum("cr,dr->cd", expected / row_weights, expected)
    return float((row_weights * (top + np.log(totals))).sum(dtype=float)), expected.sum(axis=1, dtype=float), hessian


@jit()
def _sigmoid_loss(x: Array, targets: Array, row_weights: Array, weights: Array) -> tuple[float, Array, Array]:
    loss, gradient, hessian = 0.0, np.zeros(len(weights)), np.zeros((len(weights), len(weights)))
    for row in range(len(x)):
        z = 0.0
        for i in range(len(weights)):
            z += x[row, i] * weights[i]
        small = np.exp(-abs(z))
        p = (1 if z > 0 else small) / (1 + small)
        loss += row_weights[row] * (max(z, 0) - targets[row] * z + np.log(1 + small))
        for i in range(len(weights)):
            gradient[i] += row_weights[row] * (p - targets[row]) * x[row, i]
            for j in range(len(weights)):
                hessian[i, j] += row_weights[row] * p * (1 - p) * x[row, i] * x[row, j]
    return loss, gradient, hessian
