"""Evolving a tree for rows with several labels."""

import json
from itertools import product
from random import Random

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit

import hiergen
from hiergen.models.multilabel.forest import Forest
from hiergen.models.multilabel.losses import h_loss, hierarchical_f1, row_merits
from hiergen.models.multilabel.routing import Routing
from hiergen.tree.operators import random_tree
from hiergen.tree.taxonomy import Taxonomy

LABELS = Forest(Taxonomy.from_paths([["a", "x"], ["a", "y", "z"], ["b", "u"], ["b", "v"], ["c"], ["unused"]]))
CLASSES = ("a", "a/x", "a/y/z", "b/u", "b/v", "c")


@given(st.integers(0, 10**6))
def test_routing_gives_each_label_the_probability_that_brute_force_does(seed):
    """A label is on if a node is reached whose every leaf implies it."""
    routing = Routing(tree := random_tree(CLASSES, Random(seed)), LABELS)
    chances = np.random.default_rng(seed).random(tree.root)
    outcomes = np.array(list(product([False, True], repeat=tree.root)))
    reached = np.column_stack([outcomes[:, tree.path(node)[1:]].all(axis=1) for node in range(tree.root)])
    implied = np.array(
        [LABELS.encode([[name] for name in CLASSES])[tree.leaves(node)].all(axis=0) for node in range(tree.root)]
    )
    expected, own = (
        np.where(outcomes, chances, 1 - chances).prod(axis=1) @ (reached @ implied),
        logit(chances)[None, ::-1],
    )
    np.testing.assert_allclose(LABELS.path_products(expit(routing.log_odds(own)))[0], expected, atol=1e-9)


def test_the_rows_merits_average_to_the_measure():
    truth, predicted = map(LABELS.with_ancestors, np.random.default_rng(0).random((2, 50, len(LABELS))) < 0.2)
    unit = np.ones(len(LABELS))
    assert row_merits(LABELS, truth, predicted, None).mean() == pytest.approx(hierarchical_f1(truth, predicted))
    share = h_loss(LABELS, truth, predicted, unit) / h_loss(LABELS, truth, truth & False, unit)
    assert row_merits(LABELS, truth, predicted, unit).mean() == pytest.approx(1 - share)


def write(folder, groups, shuffled=False):
    """Each label is one side of a plane. A group of labels that are opposite sides is one that no line can learn."""
    x = np.random.default_rng(0).normal(size=(1000, 4))
    on = np.repeat(x, 2, axis=1) * np.tile([1, -1], 4) > 0.9
    names = [f"{axis}{side}" for axis in "pqrs" for side in "+-"]
    labels = ["@".join(np.compress(row, names)) for row in (on[::-1] if shuffled else on)]
    rows = pd.DataFrame(x).add_prefix("x").assign(label=labels)
    rows[:700].to_csv(folder / "train.csv", index=False)
    rows[700:].to_csv(folder / "test.csv", index=False)
    edges = [f"{group},{name}" for group, own in groups.items() for name in own.split()]
    (folder / "taxonomy.csv").write_text("\n".join(["parent,child", *edges]))
    return [
        "evolve",
        "train.csv",
        "--test",
        "test.csv",
        "--taxonomy",
        "taxonomy.csv",
        "--kernel",
        "linear",
        "--out",
        "run",
    ]


OPPOSITES = {"first": "p+ p-", "second": "q+ q-", "third": "r+ r- s+ s-"}


@pytest.mark.parametrize("costs", [[], ["--costs", "unit"]])
def test_a_taxonomy_that_hinders_is_changed_and_its_labels_are_still_predicted(command, tmp_path, costs):
    result = command(*write(tmp_path, OPPOSITES), *costs)
    assert "Your taxonomy: make" in result.stdout, result.stderr
    summary = json.loads((tmp_path / "run/summary.json").read_text())
    f1, loss = summary["test"]["hierarchical_f1"], summary["test"]["h_loss"]
    assert f1["evolved"] > f1["given"] + 0.05 and loss["evolved"] < loss["given"] / 2
    assert len(pd.read_csv(tmp_path / "run/changes.csv")) == summary["changes"] > 0
    figures = json.loads(command("evaluate", "run", "test.csv", "--json").stdout)
    assert (figures["f1"], figures["h_loss"]) == pytest.approx((f1["model"], loss["model"]))
    assert set(hiergen.load(tmp_path / "run").predict(pd.DataFrame([{"x0": 3, "x1": 0, "x2": 0, "x3": 0}]))[0]) == {
        "first",
        "p+",
    }
    assert "p+" in command("export", "run").stdout
    assert "hierarchical F1" in (page := (tmp_path / "run/report.html").read_text()) or "H-loss is" in page


def test_shuffled_labels_change_nothing_and_forecast_no_skill(command, tmp_path):
    assert "keep it" in command(*write(tmp_path, OPPOSITES, shuffled=True)).stdout
    summary = json.loads((tmp_path / "run/summary.json").read_text())
    assert summary["valid"]["hierarchical_f1"]["model"] == pytest.approx(
        summary["test"]["hierarchical_f1"]["model"], abs=0.06
    )


def test_an_evolved_model_is_refitted_with_its_tree(command, tmp_path):
    command(*write(tmp_path, OPPOSITES))
    rows = pd.read_csv(tmp_path / "train.csv")
    rows.loc[rows.x0 > 1.8, "label"] += "@far"
    rows.to_csv(tmp_path / "more.csv", index=False)
    assert "New label far" in command("refit", "run", "more.csv", "--out", "new").stdout
    assert "far" in hiergen.load(tmp_path / "new").predict(pd.DataFrame([{"x0": 3, "x1": 0, "x2": 0, "x3": 0}]))[0]


def test_labels_with_no_taxonomy_get_a_tree(command, tmp_path):
    write(tmp_path, OPPOSITES)
    assert command("evolve", "train.csv", "--kernel", "linear", "--generations", 1, "--out", "run").returncode == 0
    assert json.loads(command("evaluate", "run", "test.csv", "--json").stdout)["f1"] > 0.95
    assert "one label each" in command("evolve", "train.csv", "--preset", "paper", "--out", "other").stderr


def test_wrong_and_missing_labels_come_first_in_the_review(command, tmp_path):
    words = write(tmp_path, OPPOSITES)
    rows = pd.read_csv(tmp_path / "train.csv")
    wrong, missing = rows.index[rows.x0 < -1.5][:5], rows.index[(rows.label == "q+") & (rows.x1 > 1.5)][:5]
    rows.loc[wrong, "label"], rows.loc[missing, "label"] = "p+", "s-"
    rows.to_csv(tmp_path / "train.csv", index=False)
    command(*words)
    review = pd.read_csv(tmp_path / "run/review.csv")
    assert sorted(review.row) == list(rows.index + 1)
    assert {*wrong, *missing} <= set(review.row[:15] - 1)
    assert review.set_index("row").suggested[missing + 1].str.contains("q+", regex=False).all()
