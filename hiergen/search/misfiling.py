"""Which classes are filed under the wrong top category, judged by the other classes.

Ridge regression predicts each class's top category from those of all the others. Some share of the classes is taken to
be misfiled at random, and that share is estimated too. So in a sound taxonomy an odd class gets the benefit of the
doubt, and in a disordered one it does not.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from hiergen.arrays import Array
from hiergen.models.examples import Examples
from hiergen.search.likeness import class_cosines
from hiergen.storage.schema import stored
from hiergen.tree.edits import Edit
from hiergen.tree.hierarchy import Hierarchy

LIKELY = 0.5

_POSSIBLE = 0.1
_RIVAL = 0.3  # of the likeliest home's probability, from which another is tried too
_MOST_CLASSES = 3_000  # the largest ones take part; the time grows as their cube
_RIDGE, _INTERCEPT = 0.8, 0.1
_ROUNDS = 3  # each learns from the categories that the last believed; more would feed on their own mistakes
_DECISIVE = 2  # a prior for sharp predictions: among few classes, vague ones would explain any misfiling as well
_SMALLEST = 3  # classes of a top category; fewer cannot vouch for each other


@stored("misfit")
@dataclass(frozen=True)
class Misfit:
    edit: Edit  # the move that sends the class home
    probability: float  # that it is misfiled


def misfits(tree: Hierarchy, examples: Examples) -> list[Misfit]:
    """The likeliest first. A class is listed once for each home that it may have."""
    tops = np.array([tree.path(leaf)[1] for leaf in range(len(tree.classes))])
    leaves = np.sort(np.argsort(-np.bincount(examples.labels), kind="stable")[:_MOST_CLASSES])
    leaves = leaves[np.bincount(tops[leaves])[tops[leaves]] >= _SMALLEST]
    categories, filed = np.unique(tops[leaves], return_inverse=True)
    if len(categories) < 2:
        return []
    cosines = class_cosines(examples, leaves)
    beliefs = _beliefs(cosines, filed)
    doubts = 1 - beliefs[np.arange(len(filed)), filed]
    beliefs[np.arange(len(filed)), filed] = 0
    parents, found = np.take(tree.parents, leaves), []
    for place in np.argsort(-doubts, kind="stable")[: np.count_nonzero(doubts > _POSSIBLE)]:
        for category in np.flatnonzero(beliefs[place] >= _RIVAL * beliefs[place].max()):
            if len(kin := np.flatnonzero((filed == category) & (doubts < LIKELY))):
                host = parents[kin[cosines[place, kin].argmax()]]
                found.append(Misfit(Edit("move", int(leaves[place]), int(host)), round(float(doubts[place]), 4)))
    return found


def _beliefs(cosines: Array, filed: Array) -> Array:
    """(classes, categories): the probability of each class's true category."""
    from scipy.optimize import minimize

    precision = np.linalg.inv(cosines.astype(float) + _INTERCEPT + _RIDGE * np.eye(len(filed)))
    leave_one_out = np.eye(len(filed)) - precision / precision.diagonal()[:, None]
    beliefs = is_filed = np.eye(filed.max() + 1)[filed]

    def joint(parameters: Array, scores: Array) -> Array:
        """The probability of each true category together with the filed one."""
        sharpness, misfiled = parameters
        return softmax(sharpness * scores, axis=1) * np.where(is_filed, 1 - misfiled, misfiled / filed.max())

    def loss(parameters: Array, scores: Array) -> float:
        return float(-np.log(joint(parameters, scores).sum(axis=1)).sum() - _DECISIVE * np.log(parameters[0]))

    for _ in range(_ROUNDS):
        scores = leave_one_out @ beliefs
        beliefs = joint(minimize(loss, [15, 0.1], (scores,), bounds=[(0.1, 50), (0.001, 0.3)]).x, scores)
        beliefs /= beliefs.sum(axis=1, keepdims=True)
    return beliefs
