"""Work that is cut into tasks gives what it gives whole."""

from random import Random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hiergen.models.examples import Examples
from hiergen.models.learners import squared_hinge
from hiergen.models.learners.squared_hinge import SquaredHinge
from hiergen.models.training import TreeTrainer
from hiergen.options.settings import Settings
from hiergen.run.execution import Execution, Site
from hiergen.run.pool import planning
from hiergen.run.pool.sizing import split
from hiergen.search import steps, tuning
from hiergen.search.study import Split, Study
from hiergen.solvers.kernels import Kernel
from hiergen.storage import archive
from hiergen.tree.operators import random_tree
from hiergen.worker.tasks import STUDY

CLASSES, LABELS = tuple("abcdefg"), np.arange(140) % 7
X = np.random.default_rng(0).normal(size=(140, 4)) + np.random.default_rng(1).normal(size=(7, 4))[LABELS]
FINELY = Execution(site=Site(job_seconds=1e-9), jobs=5)


@given(st.lists(st.floats(0.001, 100), max_size=50), st.integers(1, 9))
def test_a_split_keeps_every_item_in_order(seconds, jobs):
    parts = split(items := list(range(len(seconds))), seconds, Execution(jobs=jobs))
    assert [item for part in parts for item in part] == items and len(parts) <= jobs


@pytest.mark.parametrize("smaller_side", [4_000, 30])
def test_machines_solved_elsewhere_are_the_trainers_own(tmp_path, monkeypatch, smaller_side):
    monkeypatch.setattr(squared_hinge, "_SMALLER_SIDE", smaller_side)  # then large nodes are solved in parts
    learners, rows = {"": SquaredHinge(Kernel("rbf", 0.2), 4)}, Examples(X, LABELS)
    trees = [random_tree(CLASSES, Random(seed)) for seed in range(4)]
    expected, trainer = TreeTrainer(learners, rows, 1).log_probabilities(trees, X), TreeTrainer(learners, rows, 1)
    for task in planning.fitting(trees, learners, rows, True, FINELY):
        archive.save(tmp_path / "solved", TreeTrainer(learners, rows, 1).solve(task.problems))
        trainer.recall(archive.load(tmp_path / "solved", object))
    monkeypatch.delattr(squared_hinge.hinge, "solve")
    assert np.array_equal(trainer.log_probabilities(trees, X), expected)


def test_losses_found_elsewhere_spare_the_tuning_its_work(tmp_path, monkeypatch):
    archive.save(tmp_path / STUDY, study := Study(Settings(), CLASSES, Split({"plain": X}, LABELS)))
    known = {point: loss for task in planning.tuning(study, FINELY) for point, loss in task.run(tmp_path, 1).items()}
    tried, evaluator = [], tuning.CrossValidationEvaluator
    monkeypatch.setattr(tuning, "CrossValidationEvaluator", lambda *given: tried.append(1) or evaluator(*given))
    alone, count = steps.choose_learner(study, 1).learner, len(tried)
    assert steps.choose_learner(study, 1, known).learner == alone
    assert len(tried) - count <= count - 5


def test_little_work_is_not_split():
    assert not planning.tuning(Study(Settings(), CLASSES, Split({"plain": X}, LABELS)), Execution())
