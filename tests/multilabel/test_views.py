"""Several views in one multilabel model."""

import numpy as np
import pandas as pd
import pytest

import hiergen
from hiergen import BSVM
from hiergen.models.examples import Examples
from hiergen.models.multilabel.forest import Forest
from hiergen.models.multilabel.options import METHODS, Options
from hiergen.models.multilabel.training import fit
from hiergen.tree.taxonomy import Taxonomy

PAIR = Forest(Taxonomy(("a", "b"), (-1, -1)))


@pytest.mark.parametrize("method", METHODS)
def test_each_node_trusts_the_view_that_knows_it(method):
    views = dict(zip(("one", "other", "noise"), np.random.default_rng(0).normal(size=(3, 800, 4)), strict=True))
    labels = np.column_stack([views["one"][:, 0] > 0, views["other"][:, 0] > 0])
    rows = Examples(views, labels)
    classifier = fit(PAIR, rows.take(np.arange(400)), Options(method, "linear", 1), partners=["other", "noise"])
    assert list(classifier.machines.members) == ["one", "other"]
    assert (classifier.machines.shares.diagonal() > 0.8).all()
    assert np.mean(classifier.multilabels(rows.take(np.arange(400, 800)).x) == labels[400:]) > 0.93


def test_boosted_trees_join_on_a_table_and_survive_the_model_file(tmp_path):
    """Steps in two of many columns are easy for trees, and hard for a kernel."""
    x = pd.DataFrame(np.random.default_rng(0).random((900, 8)) * 4).add_prefix("x")
    top, below = x.x0.astype(int) % 2 == 1, x.x1.astype(int) % 2 == 1
    y = np.where(top, np.where(below, "a/b@c", "a@c"), "c")
    model = BSVM().fit(x[:600], y[:600])
    assert "trees" in model.model_.views
    assert np.mean(model.predict(x[600:]) == np.char.replace(y[600:], "a/b", "a@a/b")) > 0.9
    model.model_.save(tmp_path / "model")
    np.testing.assert_array_equal(hiergen.load(tmp_path / "model").predict_proba(x), model.model_.predict_proba(x))
