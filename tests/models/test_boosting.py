from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import hiergen
from hiergen import TopDownClassifier
from hiergen.models.examples import Examples
from hiergen.models.learners.boosting import Boosting


def steps(rows, seed=0):
    """Narrow stripes of one column decide the class, which suits trees and not a kernel."""
    x = np.random.default_rng(seed).random((rows, 8)).astype(np.float32)
    return x, (x[:, 0] * 12).astype(int) % 3


def test_the_arrays_predict_what_lightgbm_does():
    x, y = steps(300)
    trainer = Boosting().bind(Examples(x, y), 2)
    machines, new = trainer.pack([np.array([0]), np.array([1, 2])]), steps(200, 1)[0]
    expected = trainer._booster.predict(new)
    np.testing.assert_allclose(np.exp(machines(new)), np.c_[expected[:, 0], expected[:, 1:].sum(axis=1)], atol=1e-4)
    assert np.array_equal(machines.sums(new[:5], 3), machines.sums(new, 3)[:5])
    machines.check(8)
    for damage in ({"features": machines.features + 8}, {"rights": np.ones_like(machines.rights)}):
        with pytest.raises(ValueError, match="not valid"):
            replace(machines, **damage).check(8)


def test_out_of_fold_scores_know_nothing_of_their_own_labels():
    x, y = steps(300)[0], np.random.default_rng(0).integers(3, size=300)
    trained = (
        Boosting()
        .bind(Examples(np.tile(x, (2, 1)), np.tile(y, 2), np.arange(600) % 300), 2)
        .fit(np.arange(600), np.tile(y, 2), range(3), 1)
    )
    assert np.mean(np.argmax([own.scores for own in trained], axis=0) == np.tile(y, 2)) < 0.42


def test_boosted_trees_join_the_blend_of_a_table_and_are_saved_as_data(tmp_path):
    x, y = steps(1000)
    rows = pd.DataFrame(x).add_prefix("x").assign(colour=np.random.default_rng(0).choice(list("abc"), 1000))
    TopDownClassifier("(0 1) 2").fit(rows[:600], y[:600]).model_.save(tmp_path / "model")
    assert np.mean(hiergen.load(tmp_path / "model").predict(rows[600:]) == y[600:].astype(str)) > 0.9
    assert TopDownClassifier(kernel="rbf").fit(rows[:600], y[:600]).score(rows[600:], y[600:]) < 0.7
