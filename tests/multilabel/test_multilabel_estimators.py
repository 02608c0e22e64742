import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import average_precision_score
from sklearn.model_selection import GridSearchCV, KFold, cross_validate
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from hiergen.errors import InputError
from hiergen.estimators.multilabel import BSVM, HRLS, HSVM, HierarchicalScorer, h_loss

every_estimator = pytest.mark.parametrize("kind", [HSVM, BSVM, HRLS])
# A repeated row is left out together with its copies and changes the scaling, which a weight does not.
NOT_PROMISED = {f"check_sample_weight_equivalence_on_{kind}_data": "not promised" for kind in ("dense", "sparse")}
CORNERS = np.repeat(np.eye(3), 10, axis=0)


@parametrize_with_checks(
    [HSVM(n_jobs=1), BSVM(n_jobs=1), HRLS(n_jobs=1)], expected_failed_checks=lambda _: NOT_PROMISED
)
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@every_estimator
def test_every_form_of_labels_gives_the_same_model(sample, kind):
    forest, x, labels, _ = sample
    names, ends = forest.taxonomy.names, forest.names(forest.path_ends(labels))
    model = kind(forest.taxonomy, kernel="linear", C=1)
    expected = model.fit(x, labels.astype(int)).predict(x)
    for y in (sparse.csr_array(labels), labels.astype(int).tolist(), forest.path_ends(labels)):
        np.testing.assert_array_equal(model.fit(x, y).predict(x), expected)
    backwards = pd.DataFrame(labels, columns=names).iloc[:, ::-1]
    np.testing.assert_array_equal(model.fit(x, backwards).predict(x), expected[:, ::-1])
    for y in (ends, [set(row) for row in ends], pd.Series(ends)):
        assert model.fit(x, y).predict(x) == [list(row) for row in forest.names(expected)]
    joined = model.fit(x, ["@".join(row) for row in ends]).predict(x)
    assert joined.tolist() == ["@".join(row) for row in forest.names(expected)]


@every_estimator
def test_every_form_of_features_gives_the_same_model(sample, kind):
    x, wide = sample.x.astype(np.float32), sparse.csr_array(sample.x.astype(np.float32))
    wide.indices, wide.indptr = wide.indices.astype(np.int64), wide.indptr.astype(np.int64)
    model = kind(sample.forest.taxonomy, kernel="rbf", C=1, gamma=1)
    expected = model.fit(x, sample.labels).predict_proba(x)
    for rows in (wide, wide.tocsc(), pd.DataFrame(x).add_prefix("x")):
        again = pickle.loads(pickle.dumps(model.fit(rows, sample.labels)))
        np.testing.assert_allclose(again.predict_proba(rows), expected, atol=0.01)


@every_estimator
@pytest.mark.parametrize(
    "classes",
    [["a", "b/c", "b/d"], ["A", "A/B", "A/C"], ["a/other", "b/other", "007"], [9007199254740993, 1, -2]],
)
def test_one_class_a_row_comes_back_as_given(kind, classes):
    model = kind().fit(CORNERS, np.repeat(classes, 10))
    assert model.predict(np.eye(3)).tolist() == classes
    np.testing.assert_allclose(model.predict_proba(CORNERS).sum(axis=1), 1)


@every_estimator
def test_classes_of_one_row(kind):
    assert kind().fit(np.eye(4), list("abcd")).predict(np.eye(4)).tolist() == list("abcd")


def test_numbers_as_labels_and_a_child_listed_before_its_parent():
    model = HSVM({1: 7, 2: 7, 3: None}).fit(CORNERS, [[1]] * 10 + [[2, 3]] * 10 + [[]] * 10)
    assert [set(row) for row in model.predict(np.eye(3))] == [{1, 7}, {2, 3, 7}, set()]
    columns = HSVM([2, 2, -1]).fit(CORNERS, CORNERS.astype(int)).predict(np.eye(3))
    assert columns.tolist() == [[1, 0, 1], [0, 1, 1], [0, 0, 1]]


@every_estimator
@pytest.mark.parametrize("as_lists", [False, True])
def test_grid_search_over_a_pipeline(sample, kind, as_lists):
    y = sample.forest.names(sample.labels) if as_lists else sample.labels
    pipeline = make_pipeline(StandardScaler(), kind(sample.forest.taxonomy, kernel="rbf", C=1))
    grid = {f"{kind.__name__.lower()}__gamma": [1000, 0.1]}
    search = GridSearchCV(pipeline, grid, cv=KFold(3) if as_lists else 3, error_score="raise").fit(sample.x, y)
    assert search.best_index_ == 1
    assert HierarchicalScorer()(search, sample.x, y) == search.score(sample.x, y) < 0


@pytest.mark.parametrize("is_ours", [True, False])
def test_scorers(sample, is_ours):
    forest, x, labels, _ = sample
    model = HRLS(forest.taxonomy) if is_ours else OneVsRestClassifier(GaussianNB())
    scoring = {
        name: HierarchicalScorer(name, taxonomy=forest.taxonomy) for name in ("h_loss", "precision", "recall", "f1")
    }
    scoring |= {str(depth): HierarchicalScorer(depth=depth, taxonomy=forest.taxonomy) for depth in range(3)}
    found = cross_validate(model, x, labels.astype(int), scoring=scoring, cv=2, error_score="raise")
    np.testing.assert_allclose(found["test_0"] + found["test_1"] + found["test_2"], found["test_h_loss"])
    np.testing.assert_allclose(2 / (1 / found["test_precision"] + 1 / found["test_recall"]), found["test_f1"])


def test_pooled_area_is_micro_average_precision(sample):
    model = HRLS(sample.forest.taxonomy).fit(sample.x, sample.labels)
    expected = average_precision_score(sample.labels, model.predict_proba(sample.x), average="micro")
    assert HierarchicalScorer("au_prc")(model, sample.x, sample.labels) == pytest.approx(expected)


def test_h_loss_charges_only_the_first_mistake_on_a_path():
    assert h_loss([["a/b/c"], ["a/b"]], [["d/e"], ["a/b"]]) == 1
    assert h_loss([["a/b/c"]], [["a"]], costs={"a/b": 5}) == 5


def test_partial_fit_equals_fit(sample):
    forest, x, labels, _ = sample
    whole, pieces = HRLS(forest.taxonomy).fit(x, labels), HRLS(forest.taxonomy)
    for rows in np.split(np.arange(500), [1, 2, 100]):
        pieces.partial_fit(x[rows], labels[rows]).predict(x[:1])
    np.testing.assert_allclose(pieces.predict_proba(x), whole.predict_proba(x))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (HSVM({"a": None}), "'b' is not in the taxonomy"),
        (HSVM({"a": "b", "b": "a"}), "cycle"),
        (HSVM([5, 0]), "taxonomy must be"),
        (BSVM(C=-1), "C must be"),
        (BSVM(costs={"z": 1}), "'z'"),
        (HRLS(kernel="rbf", form="primal"), "linear kernel"),
    ],
)
def test_mistakes_are_named(model, message):
    with pytest.raises(InputError, match=message):
        model.fit(CORNERS, [["a"], ["a", "b"]] * 15)


@pytest.mark.parametrize("kind", [HSVM, BSVM])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_heavy_rows_outweigh_rows_that_contradict_them(kind, kernel):
    x = np.random.default_rng(0).normal(size=(300, 2))
    truth, is_heavy = np.where(x[:, 0] > 0, "a", "b"), np.arange(300) % 3 == 0
    y = np.where(is_heavy, truth, np.where(truth == "a", "b", "a"))
    plain, weighted = (kind(kernel=kernel, C=1).fit(x, y, own) for own in (None, np.where(is_heavy, 10, 1)))
    assert plain.score(x, truth) < 0.3 < 0.8 < weighted.score(x, truth)
