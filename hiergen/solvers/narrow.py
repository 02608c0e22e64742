"""The machine of `hinge.py` for a linear kernel, where dense rows outnumber their features.

Ridge regression on the support is then an equation in the features, and each row's leverage gives its left-out score.
"""

import numpy as np

from hiergen.arrays import Array
from hiergen.solvers.groups import Groups

_STEPS = 50
_TOLERANCE = 0.03  # of a score


def solve(x: Array, labels: Array, groups: Groups, ridges: Array, positive: int) -> tuple[Array, Array]:
    """One label against the rest: the weights, and each row's score when its group is left out."""
    targets, signs = (labels == positive).astype(float), np.where(labels == positive, 1.0, -1.0)
    weights, scores, is_active = np.zeros(x.shape[1]), np.zeros(len(x)), np.zeros(len(x), bool)
    hessian, goal = np.eye(len(weights)), np.zeros(len(weights))
    for _ in range(_STEPS):
        was_active, is_active = is_active, (shortfalls := signs * (targets - scores)) > 0
        for sign, rows in ((1, is_active > was_active), (-1, is_active < was_active)):  # later steps change few
            scaled = x[rows] * (scales := ridges[rows] ** -0.5)[:, None]
            hessian += sign * (scaled.T @ scaled)
            goal += sign * ((targets[rows] * scales) @ scaled)
        step = np.linalg.solve(hessian, goal) - weights
        length = _step_length(weights, step, shortfalls, signs * (change := x @ step), ridges)
        weights, scores = weights + length * step, scores + length * change
        if np.abs(change).max() < _TOLERANCE:
            break
    return weights, scores - _moves(x, hessian, groups, is_active / ridges, targets - scores)


def _step_length(weights: Array, step: Array, shortfalls: Array, gains: Array, ridges: Array) -> float:
    """To the lowest point along the step, by Newton's method again."""
    length = 1.0
    for _ in range(2):
        pulls = gains * (shortfalls > length * gains) / ridges
        length = (pulls @ shortfalls - weights @ step) / (step @ step + pulls @ gains or 1)
    return length


def _moves(x: Array, hessian: Array, groups: Groups, costs: Array, residuals: Array) -> Array:
    """How far each row's score falls when its group is left out. Groups of one size are solved together."""
    moves, sizes, inverse = np.zeros(len(x)), np.diff(groups.starts), np.linalg.inv(hessian)
    involved = np.flatnonzero(np.bincount(groups.of_row, costs))
    for size in np.unique(sizes[involved]):
        rows = groups.rows[groups.starts[involved[sizes[involved] == size], None] + np.arange(size)]
        own, pulls = x[rows], (costs * residuals)[rows][..., None]
        if size == 1:
            leverages = np.einsum("rf,rf->r", own[:, 0] @ inverse, own[:, 0])[:, None]
            moves[rows] = leverages * pulls[:, 0] / (1 - leverages * costs[rows])
        elif size < len(hessian):  # the smaller of two equations that say the same
            leverages = own @ inverse @ own.mT
            moves[rows] = np.linalg.solve(np.eye(size) - leverages * costs[rows][:, None], leverages @ pulls)[..., 0]
        else:
            shifts = np.linalg.solve(hessian - own.mT @ (costs[rows][..., None] * own), own.mT @ pulls)
            moves[rows] = (own @ shifts)[..., 0]
    return moves
