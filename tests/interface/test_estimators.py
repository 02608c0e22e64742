import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from hiergen import Hierarchy, HierarchySearch, Model, TopDownClassifier
from hiergen.errors import InputError
from tests.planted import blobs, documents

PAIRS = "(0 1) (2 3) (4 5) (6 7)"


class WantsCodes(ClassifierMixin, BaseEstimator):
    """Takes no sample weights, gives no scores, and insists on labels 0..k-1."""

    def fit(self, X, y):
        assert set(y) == set(range(len(set(y))))
        self.inner_ = NearestCentroid().fit(X, y)
        return self

    def predict(self, X):
        return self.inner_.predict(X)


def expected_failures(estimator):
    """Repeating a row is not the same as weighing it: copies are left out together, and change the scaling."""
    names = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    if estimator.preset == "paper":
        names += ["check_class_weight_classifiers", "check_sample_weights_not_overwritten"]  # it takes no weights
    return dict.fromkeys(names, "not promised")


@parametrize_with_checks(
    [TopDownClassifier(), HierarchySearch(generations=1), TopDownClassifier(preset="paper")],
    expected_failed_checks=expected_failures,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "learner", [LogisticRegression(), LinearSVC(), GaussianNB(), KNeighborsClassifier(), WantsCodes()]
)
def test_any_classifier_can_be_the_node_learner(learner):
    x, y = blobs(rows=300, noise=0.4)
    for estimator in (
        TopDownClassifier(PAIRS, learner),
        HierarchySearch(PAIRS, learner, generations=1, population=4),
    ):
        assert estimator.fit(x[:200], y[:200]).score(x[200:], y[200:]) > 0.75


def test_pipeline_grid_search_and_pickle():
    x, y = documents(rows=240, length=30)
    grid = {"hierarchysearch__max_children": [3, None]}
    search = GridSearchCV(make_pipeline(TfidfTransformer(), HierarchySearch(generations=1)), grid, cv=2).fit(x, y)
    assert search.best_score_ > 0.6
    assert (pickle.loads(pickle.dumps(search)).predict(x) == search.predict(x)).all()


def test_input_types_agree():
    x, y = documents(length=30)
    wide = sparse.csr_array((x.data, x.indices.astype(np.int64), x.indptr.astype(np.int64)), x.shape)
    expected = TopDownClassifier().fit(x, y).predict_proba(x)
    for other in (wide, x.astype(np.float32), sparse.csc_matrix(x), x.toarray(), pd.DataFrame(x.toarray())):
        assert TopDownClassifier().fit(other, y).predict_proba(other) == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("kind", [TopDownClassifier, HierarchySearch])
def test_awkward_classes(kind):
    """An inner class, a lone row, an empty branch, and a chain of only children."""
    taxonomy = {"B": "A", "C": "A", "empty": "A", "link": "top", "D": "link", "lone": "top"}
    x, codes = blobs(4, 80, noise=0.2)
    x, y = np.vstack([x, np.full(6, 9.0)]), np.append(np.array(["A", "B", "C", "D"])[codes], "lone")
    model = kind(taxonomy).fit(x, y)
    probabilities = model.predict_proba(x)
    assert probabilities.sum(axis=1) == pytest.approx(1)
    assert (model.classes_[probabilities.argmax(axis=1)] == model.predict(x)).all()
    assert (model.predict(x) == y).all()


@pytest.mark.parametrize("kind", [TopDownClassifier, HierarchySearch])
def test_one_row_a_class(kind):
    x, y = np.eye(3), np.array([9007199254740993, 10, 9])
    assert kind().fit(x, y).predict(x).tolist() == y.tolist()


def test_a_given_tree_is_kept_and_a_missing_label_named():
    x, y = blobs()
    assert TopDownClassifier(Hierarchy.parse(PAIRS)).fit(x, y).hierarchy_ == Hierarchy.parse(PAIRS)
    with pytest.raises(InputError, match="'7' is not in the taxonomy"):
        TopDownClassifier("(0 1) (2 3) (4 5 6)").fit(x, y)


def test_a_run_folder_gives_the_same_model(tmp_path):
    x, y = blobs()
    in_memory, on_disk = HierarchySearch().fit(x, y), HierarchySearch(out=tmp_path / "run").fit(x, y)
    assert in_memory.hierarchy_ == on_disk.hierarchy_ == Model.load(tmp_path / "run").tree
    assert (in_memory.predict_proba(x) == on_disk.predict_proba(x)).all()
