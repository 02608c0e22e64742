"""Models and estimators take the rows and labels that users have, and agree with the command line."""

import csv
import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from typer.testing import CliRunner

import hiergen
from hiergen import BSVM, HRLS, HierarchySearch, TopDownClassifier
from hiergen.cli import app
from hiergen.errors import InputError
from tests.planted import blobs, documents, sentences

PARENTS = {"ant": "bug", "bee": "bug", "elm": "tree", "oak": "tree", "cod": "fish", "eel": "fish"}
TREE = "(ant bee) (cod eel) (elm oak)"
X, CODES = blobs(6, 90, noise=0.1)
Y = np.array(list(PARENTS))[CODES]
TABLE = pd.DataFrame(
    {
        "message": sentences(CODES),
        "amount": np.where(np.arange(90) % 9, X[:, 0], np.nan),
        "channel": pd.Categorical(np.random.default_rng(0).choice(["web", "phone"], 90)),
        "urgent": np.arange(90) % 4 == 0,
    }
)


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def printed(*arguments):
    return list(csv.DictReader(io.StringIO(run("predict", *arguments))))


def test_python_and_the_command_line_make_the_same_model(tmp_path):
    TABLE.assign(label=Y).to_csv(path := tmp_path / "t.csv", index=False)
    run("fit", path, "--out", tmp_path / "cli")
    (estimator := TopDownClassifier().fit(TABLE, Y)).model_.save(tmp_path / "python")
    model = hiergen.load(tmp_path / "cli")
    assert model.classes_.tolist() == estimator.classes_.tolist()
    for rows in (TABLE, TABLE.iloc[:, ::-1], TABLE.to_dict("records"), pd.read_csv(path)):
        assert model.predict_proba(rows) == pytest.approx(estimator.predict_proba(rows), abs=1e-4)
    assert [row["label"] for row in printed(tmp_path / "python", path)] == model.predict(TABLE).tolist()


@pytest.mark.parametrize("kind", [TopDownClassifier, HierarchySearch, BSVM, HRLS])
def test_texts_are_rows(kind, tmp_path):
    texts = sentences(CODES, telling=0.6)
    estimator = kind().fit(texts[:60], Y[:60])
    assert estimator.score(pd.Series(texts[60:]), Y[60:]) > 0.9
    estimator.model_.save(tmp_path / "model")
    probabilities = hiergen.load(tmp_path / "model").predict_proba([None, *texts])
    assert probabilities.shape == (91, 6)


def test_a_multilabel_model_predicts_lists(tmp_path):
    TABLE.assign(label=Y + np.where(TABLE["urgent"], "@urgent", "")).to_csv(path := tmp_path / "t.csv", index=False)
    run("fit", path, "--out", tmp_path / "model")
    predicted = hiergen.load(tmp_path / "model").predict(TABLE)
    assert ["@".join(names) for names in predicted] == [row["label"] for row in printed(tmp_path / "model", path)]


def test_a_model_from_a_libsvm_file_takes_a_matrix(tmp_path):
    from sklearn.datasets import dump_svmlight_file

    x, y = documents(length=30)
    dump_svmlight_file(x, y, str(path := tmp_path / "t.svm"), zero_based=False)
    run("fit", path, "--out", tmp_path / "model")
    expected = [row["label"] for row in printed(tmp_path / "model", path)]
    model = hiergen.load(tmp_path / "model")
    assert model.predict(x).tolist() == model.predict(x.toarray()).tolist() == expected


@pytest.mark.parametrize("rows", ["one text", [], [[np.nan] * 6], [1, 2]])
def test_what_is_no_rows_is_refused(rows):
    with pytest.raises(InputError, match="X "):
        TopDownClassifier().fit(X, Y).model_.predict(rows)


def test_paths_and_mappings_give_the_tree():
    children = {parent: [name for name in PARENTS if PARENTS[name] == parent] for parent in PARENTS.values()}
    for taxonomy in (children, {"all": children}, PARENTS):
        assert str(TopDownClassifier(taxonomy).fit(X, Y).hierarchy_) == TREE
    paths = [f"{PARENTS[name]}/{name}" for name in Y]
    assert (
        str(TopDownClassifier().fit(X, paths).hierarchy_) == "(bug/ant bug/bee) (fish/cod fish/eel) (tree/elm tree/oak)"
    )
    assert BSVM(children).fit(X, [[name] for name in Y]).predict(X[:1]) == [[PARENTS[Y[0]], Y[0]]]


@pytest.mark.parametrize("kind", [TopDownClassifier, HierarchySearch, BSVM])
def test_a_column_for_each_level(kind):
    levels = np.array([[PARENTS[name], "" if name == "eel" else name] for name in Y])
    estimator = kind().fit(X, levels)
    assert estimator.predict(X).tolist() == levels.tolist()
    assert estimator.score(X, pd.DataFrame(levels)) == 1


def test_cross_val_predict_keeps_the_taxonomy():
    probabilities = cross_val_predict(TopDownClassifier(PARENTS), X, Y, cv=2, method="predict_proba")
    assert (np.unique(Y)[probabilities.argmax(axis=1)] == Y).all()
    ranks = np.unique(Y, return_inverse=True)[1]
    assert str(TopDownClassifier(PARENTS).fit(X, ranks).hierarchy_) == "(0 1) (2 3) (4 5)"
    with pytest.raises(InputError, match="encode y yourself"):
        TopDownClassifier(PARENTS | {"fir": "tree"}).fit(X, ranks)


@pytest.mark.parametrize(
    "estimator",
    [TopDownClassifier(), HierarchySearch(generations=1), TopDownClassifier(None, LogisticRegression())],
    ids=["kernel", "search", "scikit-learn"],
)
def test_rows_of_little_weight_teach_little(estimator):
    x, y = blobs(4, 400, noise=0.3)
    is_wrong = np.arange(300) % 3 > 0
    spoilt = np.where(is_wrong, (y[:300] + 1) % 4, y[:300])
    assert estimator.fit(x[:300], spoilt).score(x[300:], y[300:]) < 0.3
    assert estimator.fit(x[:300], spoilt, sample_weight=np.where(is_wrong, 0.02, 1)).score(x[300:], y[300:]) > 0.85


def test_sparse_rows_take_weights_too():
    x, y = documents(4, 3000, length=8, telling=0.45)
    spoilt = np.where(is_wrong := np.arange(3000) % 3 > 0, (y + 1) % 4, y)
    model = TopDownClassifier(kernel="linear", C=1).fit(x, spoilt, sample_weight=np.where(is_wrong, 0.02, 1))
    assert model.score(x, y) > 0.85


def test_a_class_weight_scales_its_odds():
    x, y = blobs(4, noise=2)
    plain, weighted = (TopDownClassifier(class_weight=own).fit(x, y).predict_proba(x) for own in (None, {0: 5}))
    assert weighted[:, 0] / weighted[:, 1] == pytest.approx(5 * plain[:, 0] / plain[:, 1], rel=1e-3)


def test_a_node_learner_that_takes_texts_gets_them():
    learner, texts = make_pipeline(TfidfVectorizer(), LogisticRegression()), sentences(CODES, telling=0.6)
    assert TopDownClassifier(PARENTS, learner).fit(texts, Y).score(texts, Y) == 1


def test_a_node_learner_that_fails_is_placed():
    rows = np.concatenate([np.flatnonzero(CODES > 1), np.flatnonzero(CODES == 0)[:2], np.flatnonzero(CODES == 1)[:1]])
    with pytest.raises(InputError, match="node over 'ant', 'bee', which has 3 rows"):
        TopDownClassifier(PARENTS, KNeighborsClassifier()).fit(X[rows], Y[rows])


@pytest.mark.parametrize(
    ("estimator", "words"),
    [
        (HierarchySearch(max_children=1), "`max_children` should be"),
        (HierarchySearch(max_children=2, max_depth=1), "`max_depth` 1"),
        (TopDownClassifier(C=-1), "`C` should be"),
        (TopDownClassifier(svm="-t 9"), "`svm`: -t"),
    ],
)
def test_errors_name_parameters(estimator, words):
    with pytest.raises(InputError, match=words):
        estimator.fit(X, Y)


def test_predicting_a_few_rows_loads_neither_numba_nor_scikit_learn(command, tmp_path):
    labels = np.arange(60) % 3
    pd.DataFrame({"text": sentences(labels), "label": labels}).to_csv(tmp_path / "rows.csv", index=False)
    assert command("fit", "rows.csv", "--out", "model").returncode == 0
    (tmp_path / "new.csv").write_text(f"text\n{sentences(labels)[1]}\n")
    words = [sys.executable, "-X", "importtime", "-m", "hiergen", "predict", "model", "new.csv"]
    result = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert result.stdout.split() == ["label", "1"]
    assert {"numpy", "numba", "sklearn"} & set(result.stderr.split()) == {"numpy"}
