import numpy as np
import pytest

import hiergen
from hiergen.models import reduction
from tests.planted import blobs

X, Y = blobs(8, 2400, noise=1.2)


def fitted(rows, n_jobs=1):
    return hiergen.TopDownClassifier(kernel="rbf", gamma=0.03, C=1, n_jobs=n_jobs).fit(X[:rows], Y[:rows])


def points(estimator):
    return len(estimator.model_.classifier.members[0].machines.basis)


@pytest.mark.parametrize("rows", [900, 1800])
def test_more_rows_do_not_make_a_larger_model(monkeypatch, tmp_path, rows):
    whole = fitted(rows)
    monkeypatch.setattr(reduction, "POINTS", 150)
    small = fitted(rows)
    assert points(small) <= 150 < points(whole) / 2
    assert np.mean(small.predict(X[1800:]) == whole.predict(X[1800:])) > 0.97
    small.model_.save(tmp_path / "model")
    assert np.array_equal(hiergen.load(tmp_path / "model").predict_proba(X), small.model_.predict_proba(X))


def test_a_reduced_model_does_not_depend_on_threads_or_on_the_other_rows_asked_about(monkeypatch):
    monkeypatch.setattr(reduction, "POINTS", 300)
    one, two = fitted(1800), fitted(1800, n_jobs=2)
    assert points(one) <= 300
    together = one.predict_proba(X[1800:])
    assert np.array_equal(together, two.predict_proba(X[1800:]))
    assert np.allclose(together[:1], one.predict_proba(X[1800:1801]), rtol=0, atol=1e-6)
