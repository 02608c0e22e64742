from random import Random

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import log_softmax
from scipy.stats import binomtest
from sklearn.metrics import f1_score
from sklearn.preprocessing import normalize

from hiergen import Hierarchy, Model
from hiergen.data import Dataset, ReadOptions
from hiergen.features import fit_view
from hiergen.models import calibration, metrics
from hiergen.models.decoding import CalibratedTree
from hiergen.models.examples import Examples
from hiergen.models.learners import squared_hinge
from hiergen.models.learners.libsvm import LibSvm
from hiergen.models.learners.squared_hinge import SquaredHinge
from hiergen.models.machines import WeightMatrix, dense_weights, over_features
from hiergen.models.reduction import reduced
from hiergen.models.sampling import hold_out
from hiergen.models.training import TreeTrainer
from hiergen.solvers import hinge, narrow, primal, softmax
from hiergen.solvers.binary import Machine
from hiergen.solvers.groups import Groups
from hiergen.solvers.kernels import Kernel
from hiergen.solvers.svm_options import SvmOptions
from hiergen.tree.operators import random_tree
from tests.planted import blobs, documents, indicators_and_amount, names, sentences

RBF = SquaredHinge(Kernel("rbf", 0.1), 4.0)


def solve(gram, labels, ridge, positive, groups=None):
    return hinge.solve(
        gram,
        labels,
        Groups.of(np.arange(len(labels)) if groups is None else groups),
        np.full(len(labels), ridge),
        positive,
    )


def test_the_solver_minimises_the_squared_hinge():
    x, y = blobs(rows=120)
    gram = RBF.kernel(x, x)

    def objective(alpha):
        shortfall = np.maximum(np.where(y == 0, 1 - gram @ alpha, gram @ alpha), 0)
        return alpha @ gram @ alpha / 2 + shortfall @ shortfall / (2 * 0.2)

    support, coefficients, _ = solve(gram.astype(np.float32), y, 0.2, 0)
    ours = objective(np.bincount(support, coefficients, len(y)))
    assert ours <= minimize(objective, np.zeros(len(y)), method="L-BFGS-B").fun * 1.005


def test_left_out_scores_are_close_to_training_without_the_row():
    x, y = blobs(rows=120)
    gram = RBF.kernel(x, x).astype(np.float32)
    support, coefficients, left_out = solve(gram, y, 0.2, 0)
    truth = []
    for row in range(len(y)):
        rest = np.delete(np.arange(len(y)), row)
        own, weights, _ = solve(gram[np.ix_(rest, rest)], y[rest], 0.2, 0)
        truth.append(gram[row, rest[own]] @ weights)
    error = np.abs(left_out - truth).mean()
    assert error < 0.01
    assert error < np.abs(gram[:, support] @ coefficients - truth).mean() / 3


def test_softmax_weights_match_a_general_optimiser():
    rng = np.random.default_rng(0)
    covariates, weights = rng.normal(size=(300, 3, 5)).astype(np.float32), rng.random(300)
    targets = (2 * covariates[:, 0] - covariates[:, 1] + rng.gumbel(size=(300, 5))).argmax(axis=1)
    prior = softmax.Prior(np.ones(3), np.eye(3) / 4, np.zeros(3), np.full(3, 9.0))

    def loss(w):
        return -weights @ log_softmax(w @ covariates, axis=1)[np.arange(300), targets] + ((w - 1) ** 2).sum() / 8

    expected = minimize(loss, np.ones(3), bounds=[(0, 9)] * 3).x
    assert softmax.fit(np.moveaxis(covariates, 0, -1), targets, weights, prior).weights == pytest.approx(
        expected, abs=0.02
    )


@given(st.integers(2, 20), st.integers(0, 999))
def test_decoders_against_walking_the_tree(count, seed):
    tree = random_tree(names(count), Random(seed))
    logits = np.random.default_rng(seed).normal(size=(1, tree.root)).astype(np.float32)
    decoder = CalibratedTree(tree, np.arange(tree.root), np.ones(tree.root), np.ones((tree.root, 3)))
    steps = {
        child: value
        for family in filter(None, tree.children)
        for child, value in zip(family, log_softmax(logits[0, family]), strict=True)
    }
    exact = [sum(steps[node] for node in tree.path(leaf)[1:]) for leaf in range(count)]
    assert decoder.descend(logits)[0, :count] == pytest.approx(exact, abs=1e-4)
    node = tree.root
    while tree.children[node]:
        node = max(tree.children[node], key=steps.get)
    assert np.flatnonzero(np.isfinite(decoder.descend(logits, 1)[0, :count])).tolist() == [node]


@given(st.integers(0, 999))
def test_best_first_search_finds_the_most_probable_class(seed):
    x, y = documents(seed=seed)
    x = (x / 4).astype(np.float32)
    trainer = TreeTrainer(SquaredHinge(Kernel(), 1.0), Examples(x[:80], np.arange(80) % 12), 1)
    trainer.blend([random_tree(names(12), Random(seed + 1))])
    blend = trainer.blend([random_tree(names(12), Random(seed))])
    probabilities = blend.probabilities(x)
    assert probabilities[np.arange(len(y)), blend.predict(x)] == pytest.approx(probabilities.max(axis=1))


@pytest.mark.parametrize("rows_a_class", [6, 60])
@pytest.mark.parametrize("solver", ["kernel", "primal"])
def test_positive_rows_score_as_if_they_were_really_left_out(solver, rows_a_class):
    x, y = documents(600 // rows_a_class, 600, words=6000, length=30, telling=0.08)
    x = normalize(x).astype(np.float32)
    gram, own = (x @ x.T).toarray(), np.flatnonzero(y == 0)

    def refitted(row):
        rest = np.delete(np.arange(600), row)
        support, coefficients, _ = solve(hinge.submatrix(gram, rest), y[rest], 0.05, 0)
        return gram[row, rest[support]] @ coefficients

    if solver == "kernel":
        scores = solve(gram, y, 0.05, 0)[-1]
    else:
        scores = primal.solve(
            primal.NodeRows.of(x, np.arange(600), np.full(600, 0.05)), y, Groups.of(np.arange(600)), 0
        )[-1]
    assert np.mean(scores[own]) == pytest.approx(np.mean([refitted(row) for row in own]), abs=0.005 * len(own) ** 0.4)


@pytest.mark.parametrize("rows_a_class", [3, 16])
def test_rows_that_are_left_out_side_by_side_do_not_disturb_each_other(rows_a_class):
    x, y = documents(480 // rows_a_class, 480, words=6000, length=30)
    x, ridges = normalize(x).astype(np.float32), np.full(480, 0.5)

    def refitted(row):
        rest = np.delete(np.arange(480), row)
        support, coefficients, _ = solve((x[rest] @ x[rest].T).toarray(), y[rest], 0.5, 0)
        return (x[[row]] @ (x[rest[support]].T @ coefficients)).item()

    scores = primal.solve(primal.NodeRows.of(x, np.arange(480), ridges), y, Groups.of(np.arange(480)), 0)[-1]
    assert scores[y == 0] == pytest.approx([refitted(row) for row in np.flatnonzero(y == 0)], abs=0.01)


@pytest.mark.parametrize(("scale", "is_rounded"), [(1e-9, False), (0.01, True), (1e9, False)])
def test_weights_are_rounded_only_if_each_keeps_its_digits(scale, is_rounded):
    weights = np.random.default_rng(0).uniform(1, 2, 50).astype(np.float32)
    packed = over_features([Machine(np.arange(50), own * weights, 0.0) for own in (1, scale)], 50)
    kept = reduced(packed, 1).weights.data
    assert kept == pytest.approx(packed.weights.data, rel=1e-3, abs=0)
    assert (kept != packed.weights.data).any() == is_rounded


@pytest.mark.parametrize("learner", [SquaredHinge(Kernel(), 1.0), LibSvm(SvmOptions.parse("-t 0", 201))])
def test_the_small_weight_of_a_large_feature_is_kept(learner):
    x, y = indicators_and_amount(600, scale=50)
    blend = TreeTrainer(learner, Examples(x[::2], y[::2]), 1).blend([Hierarchy.flat(names(6))])
    assert np.mean(blend.predict(x[1::2]) == y[1::2]) > 0.9


def test_features_and_the_kernel_matrix_give_the_same_weights():
    x, y = documents(rows=400)
    x = normalize(x).astype(np.float32)
    support, coefficients, _ = solve((x @ x.T).toarray(), y, 0.5, 3)
    own = primal.NodeRows.of(x, np.arange(400), np.full(400, 0.5))
    assert primal.solve(own, y, Groups.of(np.arange(400)), 3)[0] == pytest.approx(
        (x[support].T @ coefficients)[own.features], abs=0.03
    )


@pytest.mark.parametrize("size", [1, 3, 20])
def test_dense_features_give_the_machine_and_the_left_out_scores_of_the_kernel_matrix(size):
    x, y = blobs(4, 400, noise=2)
    gram, groups = (x @ x.T).astype(np.float32), np.arange(400) // size
    weights, scores = narrow.solve(x, y, Groups.of(groups), np.full(400, 5.0), 0)
    support, coefficients, left_out = solve(gram, y, 5.0, 0, groups)
    assert x @ weights == pytest.approx(gram[:, support] @ coefficients, abs=0.02)
    assert np.abs(scores - left_out).mean() < np.abs(x @ weights - left_out).mean() / 3


def test_few_long_rows_are_kept_instead_of_their_weights():
    x, _ = documents(40, 160, words=20_000, length=100)
    x = normalize(x).astype(np.float32)
    blend = TreeTrainer(SquaredHinge(Kernel(), 4.0), Examples(x[:80], np.arange(80) % 40), 1).blend(
        [Hierarchy.flat(names(40))]
    )
    machines = blend.members[0].machines
    assert machines.basis.nnz + machines.coefficients.nnz < np.count_nonzero(dense_weights(machines)) / 5
    assert x @ dense_weights(machines) == pytest.approx(machines(x), abs=1e-5)


def test_probabilities_are_calibrated():
    x, y = blobs(rows=4000, noise=1.3)
    tree = Hierarchy.parse("(0 1) (2 3) (4 5) (6 7)")
    probabilities = (
        TreeTrainer(RBF, Examples(x[:800], y[:800]), 2).blend([tree]).probabilities(x[800:].astype(np.float32))
    )
    assert probabilities.sum(axis=1) == pytest.approx(1)
    assert probabilities.max(axis=1).mean() == pytest.approx(np.mean(probabilities.argmax(axis=1) == y[800:]), abs=0.04)


def test_rows_judged_as_left_out_cannot_be_memorised():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(400, 40)).astype(np.float32), rng.integers(4, size=400)
    beliefs = TreeTrainer(RBF, Examples(x, y), 1).out_of_fold(Hierarchy.flat(names(4)))
    assert np.mean(beliefs[0].argmax(axis=1) == y) < 0.35


@pytest.mark.parametrize("solver", ["kernel", "primal"])
def test_a_group_scores_as_if_it_were_really_left_out(solver):
    x, y = documents(6, 150, words=3000, length=30, telling=0.08)
    groups = np.arange(300) % 150
    x = normalize(x[groups] + documents(6, 300, words=3000, length=3, seed=1)[0]).astype(np.float32)
    gram, y = (x @ x.T).toarray(), y[groups]
    truth = np.empty(300)
    for group in range(150):
        rest = np.flatnonzero(groups != group)
        support, coefficients, _ = solve(hinge.submatrix(gram, rest), y[rest], 0.05, 0)
        truth[groups == group] = gram[groups == group][:, rest[support]] @ coefficients
    if solver == "kernel":
        scores = solve(gram, y, 0.05, 0, groups)[-1]
    else:
        scores = primal.solve(primal.NodeRows.of(x, np.arange(300), np.full(300, 0.05)), y, Groups.of(groups), 0)[-1]
    assert np.abs(scores - truth)[y == 0].mean() < 0.05 < np.abs(solve(gram, y, 0.05, 0)[-1] - truth)[y == 0].mean() / 5
    assert np.abs(scores - truth)[y != 0].mean() < 0.03


def test_class_size_does_not_mark_a_left_out_rows_class():
    labels = np.arange(200) % 10
    _, logits = calibration.calibrate(np.zeros((10, 200), np.float32), labels, np.ones(200))
    assert (logits == logits[0]).all()


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_large_raw_values_keep_their_distances(convert):
    x, y = blobs(4, 120, noise=0.2)
    x = convert(np.vstack([x, x + 1e-3]) + 5e5)
    blend = TreeTrainer(RBF, Examples(x, np.tile(y, 2)), 1).blend([Hierarchy.flat(names(4))])
    assert np.mean(blend.predict(x) == np.tile(y, 2)) > 0.95


def test_a_kernel_matrix_that_is_not_finite_ends_in_an_error():
    with pytest.raises(FloatingPointError):
        solve(np.full((4, 4), -np.inf, np.float32), np.arange(4) % 2, 0.1, 0)


@pytest.mark.parametrize("limit", [10**6, 500])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_every_size_of_problem_learns(monkeypatch, limit, kernel):
    monkeypatch.setattr(squared_hinge, "GRAM_ROWS", limit)
    x, y = documents(rows=1500, length=30)
    x = (x / 30**0.5).astype(np.float32)
    blend = TreeTrainer(SquaredHinge(Kernel(kernel, 0.3), 1.0), Examples(x[:1200], y[:1200]), 2).blend(
        [Hierarchy.flat(names(12))]
    )
    assert isinstance(blend.members[0].machines, WeightMatrix) == (kernel == "linear")
    assert np.mean(blend.predict(x[1200:]) == y[1200:]) > 0.9


@given(st.lists(st.integers(0, 9), min_size=2, max_size=60), st.integers(0, 99))
def test_holding_out_leaves_every_class_a_row(labels, seed):
    labels = np.array(labels)
    held, lone = hold_out(labels, np.arange(len(labels)), len(labels) // 5, np.random.default_rng(seed))
    assert set(np.delete(labels, held)) == set(labels)
    assert len(set(held)) + lone == len(labels) // 5


def test_metrics_against_libraries_and_by_hand():
    truth, first, second = np.random.default_rng(0).integers(-1, 4, size=(3, 200))
    assert metrics.macro_f1(truth, abs(first)) == pytest.approx(f1_score(truth, abs(first), average="macro"))
    assert metrics.wilson_interval(30, 200) == pytest.approx(binomtest(30, 200).proportion_ci(method="wilson"))
    duel = metrics.mcnemar(first == truth, second == truth, np.arange(200))
    assert duel["p"] == pytest.approx(binomtest(duel["wins"], duel["wins"] + duel["losses"]).pvalue)
    assert metrics.hierarchical_f1(np.array([0, 2]), np.array([1, 2]), Hierarchy.parse("(a b) c")) == 2 / 3


def test_members_with_views_and_learners_of_their_own_blend(tmp_path):
    """Each view tells only half of a class, so that neither member alone can pass a half."""
    rng, y = np.random.default_rng(0), np.arange(400) % 4
    table = pa.table({"text": sentences(y // 2, telling=0.6), "size": y % 2 + rng.normal(0, 0.1, 400)})
    rows = {
        name: Dataset(table, options=ReadOptions(ignore=(other,), columns=("text", "size")))
        for name, other in (("words", "size"), ("standard", "text"))
    }
    views = {name: fit_view(own, name) for name, own in rows.items()}
    learners = {"words": SquaredHinge(Kernel("linear"), 1.0), "standard": LibSvm(SvmOptions(Kernel("rbf")))}
    x = {name: view.transform(rows[name]) for name, view in views.items()}
    tree, accuracies = Hierarchy.flat(names(4)), []
    for chosen in (["words"], ["standard"], list(views)):
        blend = TreeTrainer({name: learners[name] for name in chosen}, Examples(x, y).take(np.arange(300)), 1).blend(
            [tree]
        )
        own = {name: views[name] for name in chosen}
        Model(rows["words"].options, own, blend, None, tree, (*names(4), "all")).save(tmp_path / "model")
        predicted = Model.load(tmp_path / "model").predict(table.to_pandas())
        accuracies.append(np.mean(predicted[300:] == np.array(names(4))[y[300:]]))
    assert max(accuracies[:2]) < 0.7 < 0.95 < accuracies[2]


def test_each_node_weighs_the_views_in_its_own_way():
    rng, y = np.random.default_rng(0), np.arange(800) % 4
    x = {view: rng.normal(size=(800, 3)) + 1.5 * (y == label)[:, None] for view, label in (("left", 0), ("right", 2))}
    tree = Hierarchy.parse("(0 1) (2 3)")
    left, right = TreeTrainer(dict.fromkeys(x, RBF), Examples(x, y), 1).blend([tree]).members
    left, right = (own.shares[0] * own.trees[0].weights[:, :2].sum(axis=1) for own in (left, right))
    assert left[0] > 2 * right[0] and right[2] > 2 * left[2]


@pytest.mark.parametrize("size", [1, 32, 33, 100, 450])
def test_the_inverse_by_blocks_is_the_inverse(size):
    rows = np.random.default_rng(size).normal(size=(size, 2 * size))
    matrix = rows @ rows.T / size + np.eye(size)
    factor = np.linalg.cholesky(matrix).T.astype(np.float32, order="C")
    np.testing.assert_allclose(hinge._inverse(factor), np.linalg.inv(matrix), atol=1e-5)
