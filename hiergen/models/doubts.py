"""How likely each training label is to be wrong.

Wrong labels in one class vouch for each other, so the model alone misses many. The classes' centroids give a second
opinion, and then a model that all but ignores the suspects gives a third.
"""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from hiergen.arrays import Array
from hiergen.models import centroids
from hiergen.models.examples import MOST_CELLS, Examples
from hiergen.models.learners.squared_hinge import SquaredHinge
from hiergen.models.sampling import group_counts
from hiergen.models.training import TreeTrainer
from hiergen.tree.hierarchy import Hierarchy

_BY_CENTROIDS = 2 / 3  # their part in the doubt, where they are as accurate as the model
_SUSPECT, _SUSPECTS_WEIGHT = 2.0, 0.01  # the first is log odds
_ENOUGH = 8  # rows in the usual row's class; a smaller one cannot spare its suspects
_MOST_ROWS = 50_000  # for which training once more is cheap beside the run


def doubts(by_model: Array, trainer: TreeTrainer, rows: Array, threads: int) -> Array:
    """From 0 to 1, given the model's log odds of the likeliest other class against each of these rows' labels.

    A class's only row could not be predicted whether or not its label is right, so it gets the benefit of the doubt.
    """
    examples = trainer.examples
    sizes = group_counts(examples.labels, examples.groups)[examples.labels[rows]]
    by_centroids = centroids.log_odds_against(examples, rows, threads)
    part = _BY_CENTROIDS * min((by_centroids < 0).sum() / max((by_model < 0).sum(), 1), 1) ** 2

    def with_centroids(log_odds: Array) -> Array:
        log_odds = (1 - part) * log_odds + part * by_centroids
        return np.where(sizes == 1, np.minimum(log_odds, 0), log_odds)

    log_odds = with_centroids(by_model)
    views = [view for view, learner in trainer.learners.items() if isinstance(learner, SquaredHinge)]
    if views and np.median(sizes) >= _ENOUGH and _is_small(examples):
        weights = examples.weights.astype(float)
        weights[rows[log_odds > _SUSPECT]] *= _SUSPECTS_WEIGHT
        view = views[-1]  # an encoder's, if there is one: it is the quickest to train, and the hardest to mislead
        again = TreeTrainer(trainer.learners[view], replace(examples.under(view), weights=weights), threads)
        log_odds = with_centroids(_flat_log_odds_against(again)[rows])
    return expit(log_odds)


def _is_small(examples: Examples) -> bool:
    return len(examples) <= min(_MOST_ROWS, MOST_CELLS // (examples.labels.max() + 1))


def _flat_log_odds_against(trainer: TreeTrainer) -> Array:
    labels = trainer.examples.labels
    (table,) = trainer.out_of_fold(Hierarchy.flat(tuple(map(str, range(labels.max() + 1)))))
    return centroids.against(table, labels)
