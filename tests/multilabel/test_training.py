import numpy as np
import pytest
from scipy import sparse
from sklearn.svm import SVC, LinearSVC

from hiergen.models.examples import Examples
from hiergen.models.multilabel import svm
from hiergen.models.multilabel.calibration import platt_slopes, pooled_platt
from hiergen.models.multilabel.classifier import MultilabelClassifier
from hiergen.models.multilabel.evaluation import evaluate, multilabel_figures
from hiergen.models.multilabel.forest import Forest
from hiergen.models.multilabel.held_out import HeldOut
from hiergen.models.multilabel.options import METHODS, Options
from hiergen.models.multilabel.synthetic import generate
from hiergen.models.multilabel.training import fit
from hiergen.solvers.linear import LinearSolver
from hiergen.solvers.svm_options import SvmOptions
from hiergen.storage import archive
from hiergen.tree.taxonomy import Taxonomy


def trained(sample, options, threads=1, convert=np.asarray):
    return fit(sample.forest, Examples({"x": convert(sample.x)}, sample.labels), options, threads)


def train(views, labels, taxonomy, options):
    return fit(Forest(taxonomy), Examples(views, Forest(taxonomy).encode(labels)), options)


@pytest.mark.parametrize(
    ("options", "reference"),
    [
        (Options("hsvm", "linear", 2), LinearSVC(C=2)),
        (Options("hsvm", "rbf", 2, 0.5), SVC(C=2, gamma=0.5)),
        (Options("hsvm", svm=SvmOptions.parse("-t 0 -c 2", 6)), SVC(C=2, kernel="linear")),
    ],
)
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_each_node_is_an_svm_on_the_rows_of_its_parent(sample, options, reference, convert):
    forest, x, labels, _ = sample
    margins = trained(sample, options, convert=convert).machines(convert(x))
    for node, parent in enumerate(forest.taxonomy.parents):
        rows = labels[:, parent] | (parent < 0)
        expected = reference.fit(x[rows], labels[rows, node]).decision_function(x)
        np.testing.assert_allclose(margins[:, node], expected, atol=0.03)


def test_the_linear_solver_copes_with_badly_scaled_features(sample):
    x, y = sample.x * [1000, 1, 1, 1, 1, 1], sample.labels[:, 0]
    machine = LinearSolver(x, 1).solve(np.flatnonzero(y), np.flatnonzero(~y))
    assert ((x @ machine.coefficients > machine.rho) == y).mean() > LinearSVC().fit(x, y).score(x, y) - 0.02


def test_calibration_recovers_the_true_sigmoid():
    random, forest = np.random.default_rng(0), Forest(Taxonomy(("a", "b"), (-1, -1)))
    margins = random.standard_normal((20_000, 2))
    labels = random.logistic(size=margins.shape) < margins * [2, 1] + [0, -1]
    held_out = [HeldOut(margins, labels, np.ones(len(labels)))]
    found = pooled_platt(forest, held_out).calibration.coefficients
    np.testing.assert_allclose(found, [[2, 0, 0], [1, 0, -1]], atol=0.08)
    np.testing.assert_allclose(platt_slopes(forest, held_out).calibration.coefficients[0], [2, 0, 0], atol=0.08)


def test_held_out_margins_know_nothing_of_their_own_rows(sample):
    noise = np.random.default_rng(0).standard_normal((500, 300))
    svms = svm.NodeSvms(Examples(noise, sample.labels), SvmOptions(cost=0.01), 1)
    roots = svms.cross_validate(sample.forest, np.arange(0)).families[0]
    assert ((roots.margins > 0) == roots.labels).mean() < 0.6


@pytest.mark.parametrize("method", METHODS)
def test_results_survive_more_threads_and_the_model_file(sample, method, tmp_path):
    archive.save(tmp_path / "model", trained(sample, Options(method), threads=3))
    loaded, alone = archive.load(tmp_path / "model", MultilabelClassifier), trained(sample, Options(method))
    np.testing.assert_array_equal(loaded.probabilities(sample.x, 3), alone.probabilities(sample.x))
    on = loaded.multilabels(sample.x)
    np.testing.assert_array_equal(on, sample.forest.with_ancestors(on))


@pytest.mark.parametrize("method", METHODS)
def test_the_default_finds_the_features_and_the_kernel_that_the_data_need(method):
    noise, x = np.random.default_rng(0).standard_normal((2, 300, 2))
    labels = [("in",) if radius < 1.2 else ("out",) for radius in np.hypot(*x.T)]
    classifier = train({"noise": noise, "x": x}, labels, Taxonomy(("in", "out"), (-1, -1)), Options(method))
    assert list(classifier.recipe.learners) == ["x"]
    assert evaluate(classifier, x, labels)["exact_match"] > 0.9


@pytest.mark.parametrize("options", [*map(Options, METHODS), Options(published=True)])
def test_rare_empty_and_certain_nodes(options):
    taxonomy = Taxonomy.from_paths([["a", "only", "child"], ["b", "x"], ["b", "y"], ["empty", "below"]])
    labels = [("a/only/child",)] * 8 + [("b/x",)] * 8 + [("b/y",)]
    x = np.repeat([[1.0, 0, 0], [0, 1, 0], [0, 1, 3]], [8, 8, 1], axis=0)
    classifier = train({"x": x}, labels, taxonomy, options)
    assert classifier.predict(x)[:16] == labels[:16]
    assert not classifier.probabilities(x)[:, taxonomy.node("empty") :].any()


def test_dearer_children_make_bsvm_stop_higher(sample):
    dear = {name: 50 for name in sample.forest.taxonomy.names if "/" in name}
    plain, wary = (trained(sample, Options("bsvm", "linear", 1, costs=costs)) for costs in ("unit", dear))
    assert wary.multilabels(sample.x).sum() < plain.multilabels(sample.x).sum() / 2


def test_parts_do_nearly_as_well_as_one_kernel_matrix(sample, monkeypatch):
    whole = trained(sample, Options("bsvm", "rbf", 3, 1)).probabilities(sample.x)
    monkeypatch.setattr(svm, "KERNEL_ROWS", 300)
    parts = trained(sample, Options("bsvm", "rbf", 3, 1)).probabilities(sample.x)
    assert 0 < np.abs(parts - whole).mean() < 0.05


def test_an_unknown_label_is_an_error_at_its_own_depth():
    x, labels = np.repeat(np.eye(2), 5, axis=0), [("a",)] * 5 + [("b",)] * 5
    classifier = train({"x": x}, labels, Taxonomy(("a", "b"), (-1, -1)), Options("hsvm"))
    figures = evaluate(classifier, np.eye(2), [("a/new",), ("b",)])
    assert (figures["h_loss_by_depth"], figures["unknown_labels"]) == ([0, 0.5], ["a/new"])


def test_copies_do_not_make_the_probabilities_overconfident(sample):
    noise, rows = np.random.default_rng(0).standard_normal((700, 300)), np.arange(1000) % 500
    options = Options("bsvm", "linear", 0.1)
    classifier = fit(sample.forest, Examples({"x": noise[rows]}, sample.labels[rows], rows), options)
    assert classifier.probabilities(noise[500:])[:, 0].std() < 0.1


def test_the_default_decodes_for_f1_and_unit_costs_for_h_loss():
    forest, x, labels, _ = generate("synth2", 4000, 6)

    def figures(**options):
        classifier = fit(forest, Examples({"x": x[:1000]}, labels[:1000]), Options(kernel="linear", cost=1, **options))
        return multilabel_figures(forest, labels[1000:], classifier.multilabels(x[1000:]))

    default, unit, hsvm = figures(), figures(costs="unit"), figures(method="hsvm")
    assert default["f1"] > hsvm["f1"] > unit["f1"]
    assert unit["h_loss"] < hsvm["h_loss"]
