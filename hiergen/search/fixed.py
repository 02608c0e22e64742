"""Trees that the user supplies: training one, or scoring several, with no search."""

from collections.abc import Callable, Sequence

import numpy as np

from hiergen.learn.binary import BinarySolver
from hiergen.learn.growing import Grower
from hiergen.learn.learners import LibSvm
from hiergen.learn.voting import VotingTree
from hiergen.search import clustering
from hiergen.search.finals import Classifier
from hiergen.search.study import Study
from hiergen.search.trials import Trial
from hiergen.search.tuning import tune
from hiergen.search.validation import ValidationEvaluator
from hiergen.tree.hierarchy import Hierarchy


def fit(study: Study, threads: int) -> tuple[str, Classifier]:
    """The chosen view, and a top-down classifier over the given tree. With none given, the tree is flat."""
    study.check()
    view, learner = tune(study, np.arange(len(study.train)), threads)
    train, tree = study.train[view], study.given or Hierarchy.flat(study.classes)
    if study.settings.is_paper:
        assert isinstance(learner, LibSvm)
        solver = BinarySolver(train.x, learner.options, threads)
        return view, VotingTree.train(tree, solver, train.x, train.labels, threads)
    if not study.given and study.widest < len(study.classes):
        tree = clustering.divide(
            study.classes, clustering.centroid_cosines(train), clustering.agglomerate, study.widest
        )
    return view, Grower(learner, train, threads).ensemble([tree], beam=study.settings.beam)


def count_correct(study: Study, trees: Sequence[Hierarchy], threads: int, done: Callable[[], object]) -> list[int]:
    """The validation rows that each tree gets right. With LibSVM's options, that is plain LibSVM's count."""
    study.check()
    assert study.valid
    view, learner = tune(study, np.arange(len(study.train)), threads)
    train, valid = study.train[view], study.valid[view]
    if isinstance(learner, LibSvm):
        scores = ValidationEvaluator(train, valid, learner.options, threads).score([Trial(t) for t in trees], done=done)
        return [round((score.fitness or 0) * len(valid)) for score in scores]
    grower, counts = Grower(learner, train, threads), []
    for tree in trees:
        counts.append(int((grower.ensemble([tree]).predict(valid.x, threads) == valid.labels).sum()))
        done()
    return counts
