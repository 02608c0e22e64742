import numpy as np
import pytest
from scipy import sparse

from hiergen.errors import InputError
from hiergen.models.multilabel.hrls import OnlineRls, final_weights
from hiergen.models.multilabel.streaming import stream
from hiergen.models.multilabel.synthetic import generate
from hiergen.solvers.kernels import Kernel
from hiergen.solvers.least_squares import Space

PUBLISHED = Space(Kernel(), intercept=False)


def by_the_formula(forest, x, labels, selective=False):
    margins = np.empty(labels.shape)
    for node, parent in enumerate(forest.taxonomy.parents):
        a, b, stored = np.eye(x.shape[1]), np.zeros(x.shape[1]), 0
        for t, row in enumerate(x):
            margins[t, node] = np.linalg.solve(a + np.outer(row, row), b) @ row
            is_sure = selective and stored and abs(margins[t, node]) > np.sqrt(5 * np.log(t + 1) / stored)
            if (parent < 0 or labels[t, parent]) and not is_sure:
                a, b, stored = a + np.outer(row, row), b + (2 * labels[t, node] - 1) * row, stored + 1
    return margins


@pytest.mark.parametrize("form", ["auto", "primal", "dual"])
@pytest.mark.parametrize("selective", [False, True])
def test_margins_equal_the_formula(sample, form, selective):
    forest, x, labels, _ = sample
    learner = OnlineRls(forest, 6, PUBLISHED, selective, form)
    found = [learner.predict_then_learn(x[rows], labels[rows]) for rows in np.split(np.arange(500), [1, 4, 30])]
    np.testing.assert_allclose(np.vstack(found), by_the_formula(forest, x, labels, selective), atol=1e-9)
    assert (learner.stored[0] < 500) == selective


def test_a_kernel_equals_its_explicit_features(sample):
    forest, x, labels, _ = sample
    squares = np.einsum("ni,nj->nij", x, x).reshape(500, -1)
    learner = OnlineRls(forest, 6, Space(Kernel("polynomial", degree=2), cost=4))
    expected = by_the_formula(forest, 2 * np.column_stack([squares, np.ones(500)]), labels)
    np.testing.assert_allclose(learner.predict_then_learn(sparse.csr_array(x), labels), expected, atol=1e-9)


@pytest.mark.parametrize(("kind", "form"), [("linear", "primal"), ("linear", "dual"), ("rbf", "dual")])
@pytest.mark.parametrize("selective", [False, True])
def test_the_kept_machines_have_the_signs_of_the_next_margins(sample, kind, form, selective):
    forest, x, labels, _ = sample
    learner = OnlineRls(forest, 6, Space(Kernel(kind), 2), selective, form)
    learner.learn(x[:400], labels[:400])
    margins = learner.margins(x[400:])
    np.testing.assert_array_equal(np.sign(learner.machines()(x[400:])), np.sign(margins))
    np.testing.assert_allclose(learner.predict_then_learn(x[400:], labels[400:])[0], margins[0])


def test_iteration_ends_where_the_online_run_does(sample):
    forest, x, labels, _ = sample
    learner = OnlineRls(forest, 6, Space(Kernel(), 2))
    learner.learn(x, labels)
    expected = learner.machines()(x)
    np.testing.assert_allclose(final_weights(forest, x, labels, 2, 1)(x), expected, atol=1e-4)


def test_regret_flattens_on_the_parametric_model(sample):
    forest, x, labels, conditionals = generate("parametric", 12_000, 5, forest=sample.forest)
    reports = stream(OnlineRls(forest, 5, PUBLISHED), x, labels, np.ones(len(forest)), 500, conditionals)
    gains = np.diff([0, *(report.regret for report in reports)])
    assert abs(gains[12:].mean()) < gains[0] / 5


def test_rows_beyond_the_memory_are_refused_and_nothing_is_lost(sample):
    forest, x, labels, _ = sample
    learner = OnlineRls(forest, 6, Space(Kernel("rbf")), budget=2**20)
    learner.learn(x[:100], labels[:100])
    before = learner.margins(x)
    with pytest.raises(InputError, match="would need"):
        learner.learn(x[100:], labels[100:])
    np.testing.assert_array_equal(learner.margins(x), before)
