"""What the commands show and do with codes, titles and several parents."""

import io
import json

import numpy as np
import pandas as pd
import pytest

from hiergen import BSVM, HRLS, HSVM, TopDownClassifier
from tests.planted import sentences

CODES = "code,title\n1,Plants\n11,Apple\n12,Pear\n13,Plum\n2,Animals\n21,Cod\n22,<b>Tuna</b>\n"
GRAPH = {"A": ["a", "both"], "B": ["b", "both"], "top": ["B"]}


@pytest.fixture
def files(tmp_path):
    labels = np.arange(80) % 4
    rows = pd.DataFrame({"text": sentences(labels, telling=0.6), "label": np.array([11, 12, 21, 22])[labels]})
    pd.concat([rows, rows[:3]]).to_csv(tmp_path / "train.csv", index=False)
    (tmp_path / "codes.csv").write_text(CODES)


def test_inspect(command, files):
    alone, both = (
        json.loads(command("inspect", *data, "--taxonomy", "codes.csv", "--json").stdout)
        for data in ([], ["train.csv"])
    )
    assert [alone["taxonomy"][key] for key in ("roots", "nodes", "depth")] == [2, 7, 2]
    assert [both[key] for key in ("rows", "classes", "multilabel", "duplicates", "columns")] == [
        83,
        4,
        False,
        3,
        {"text": "text"},
    ]
    assert "'1 - Plants' [4] '11 - Apple'" in command("inspect", "train.csv", "--taxonomy", "codes.csv").stdout


def test_titles_stand_beside_codes(command, files, tmp_path):
    run = command(
        "evolve", "train.csv", "--taxonomy", "codes.csv", "--out", "run", "--start", "given", "--generations", 0
    )
    assert "Taxonomy: codes (7 categories, 2 at the top, 2 levels)" in run.stderr
    assert "11 - Apple" in run.stdout
    answers = pd.read_csv(io.StringIO(command("predict", "run", "train.csv", "--top", 1, "--explain").stdout))
    assert answers.loc[0, ["label", "title", "title_1"]].tolist() == [11, "Apple", "Apple"]
    assert answers.path[0].startswith("1 - Plants (")
    assert "22 - &lt;b&gt;Tuna" in (tmp_path / "run/report.html").read_text("utf-8")
    assert command("export", "run").stdout.startswith("parent,child,title\n,1,Plants\n1,11,Apple\n")


@pytest.mark.parametrize(("place", "tree"), [(0.3, "(a both) b"), (2.7, "a (b both)")])
def test_a_class_with_two_parents_goes_where_its_rows_fit(place, tree):
    y = np.arange(90) % 3
    x = np.array([[0, 0], [3, 0], [place, 1]])[y] + np.random.default_rng(0).normal(0, 0.1, (90, 2))
    assert str(TopDownClassifier(GRAPH, features="raw").fit(x, np.array(["a", "b", "both"])[y]).hierarchy_) == tree


@pytest.mark.parametrize("kind", [HSVM, BSVM, HRLS])
def test_predictions_are_closed_under_all_ancestors(kind):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 3))
    y = [
        {name for name, value in zip(("a", "b", "both"), row + rng.normal(size=3), strict=True) if value > 0.5}
        for row in x
    ]
    model = kind(GRAPH, kernel="linear", C=1).fit(x, y)
    predicted, chances = model.predict(x), pd.DataFrame(model.predict_proba(x), columns=model.classes_)
    assert sum("both" in row for row in predicted) > 20
    for parent, children in GRAPH.items():
        assert all(parent in row for row in predicted if set(row) & set(children))
        assert (chances[parent] >= chances[children].max(axis=1)).all()
