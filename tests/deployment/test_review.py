"""Coding at a promised precision, finding wrong labels, and evaluating in full."""

import io
import json
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn import metrics

import hiergen
from hiergen.models import centroids, doubts
from hiergen.models.assurance import Assurance
from hiergen.models.examples import Examples
from hiergen.models.learners.squared_hinge import SquaredHinge
from hiergen.models.out_of_fold import with_record
from hiergen.models.training import TreeTrainer
from hiergen.solvers.kernels import Kernel, quick_gram
from tests.planted import blobs, documents


def answers(command, *arguments):
    return pd.read_csv(io.StringIO(command("predict", *arguments).stdout), keep_default_na=False)


@given(st.lists(st.tuples(st.integers(1, 9), st.integers(0, 9)), min_size=1, max_size=60), st.floats(0.3, 0.9))
def test_the_threshold_is_the_lowest_whose_bound_holds(rows, precision):
    confidences, is_right = np.array([own / 16 for own, _ in rows]), np.array([luck > 1 for _, luck in rows])

    def holds(least):
        test = binomtest(int(is_right[confidences >= least].sum()), int((confidences >= least).sum()))
        return test.proportion_ci(0.90003, "wilson").low >= precision

    found = Assurance.of(confidences, is_right, np.arange(len(rows))).threshold(precision)
    assert found == min(filter(holds, set(confidences)), default=np.inf)


@pytest.mark.parametrize("precision", [0.88, 0.92])
def test_rows_that_need_no_review_are_right_as_often_as_promised(command, work, precision):
    found = answers(command, work.run, work.files["test"], "--precision", precision)
    is_right, is_safe = found.label.to_numpy() == work.test.label.to_numpy(), ~found.review
    assert is_right[is_safe].mean() >= precision > is_right.mean()
    assert is_safe.mean() > 0.3
    assert found.label.equals(answers(command, work.run, work.files["test"]).label)
    assert found.safe_category[is_safe].equals(found.label[is_safe])
    assert set(found.safe_category[~is_safe]) <= {"", "team0", "team1"}


def test_text_unlike_any_training_row_goes_to_review(command, work, tmp_path):
    pd.DataFrame({"text": ["καλημέρα κόσμε", "", "12345 67890"]}).to_csv(tmp_path / "odd.csv", index=False)
    lines = command("predict", work.run, "odd.csv", "--precision", 0.5).stdout.splitlines()[1:]
    assert [line.partition(",")[2] for line in lines] == ["true,0,"] * 3


@pytest.mark.parametrize(
    ("options", "cause"), [([95], "between 0 and 1"), ([0.9, "--min-confidence", 0.5], "leave out --min-confidence")]
)
def test_a_bad_precision_is_refused(command, work, options, cause):
    assert cause in command("predict", work.run, work.files["test"], "--precision", *options).stderr


def test_a_multilabel_model_keeps_its_promise_for_whole_rows(command, tmp_path):
    x, y = blobs(4, 2000, noise=0.9)
    rows = pd.DataFrame(x).add_prefix("x").assign(label=[f"a{label // 2}@b{label % 2}" for label in y])
    rows[:800].to_csv(tmp_path / "train.csv", index=False)
    rows[800:].to_csv(tmp_path / "test.csv", index=False)
    command("fit", "train.csv", "--out", "model", "--kernel", "rbf", "--cost", 1, "--gamma", 0.2)
    found = answers(command, "model", "test.csv", "--precision", 0.95)
    is_right = np.array(
        [set(one.split("@")) == set(other.split("@")) for one, other in zip(found.label, rows.label[800:], strict=True)]
    )
    assert is_right[~found.review].mean() >= 0.95 > is_right.mean()
    assert (~found.review).mean() > 0.3
    assert "is right" in command("refit", "model", "test.csv", "--out", "new").stdout


def test_wrong_labels_come_first_with_their_true_class(work):
    review = pd.read_csv(work.run / "review.csv")
    assert sorted(review.row) == list(range(1, len(work.train) + 1))
    assert review.label.tolist() == work.train.label[review.row - 1].tolist()
    is_wrong = np.isin(review.row - 1, work.wrong)
    assert metrics.average_precision_score(is_wrong, review.score) > 0.5
    assert np.mean(review.suggested[is_wrong].str[-1].astype(int) == work.truth[review.row[is_wrong] - 1]) > 0.6


def test_wrong_labels_are_found_in_small_classes_too():
    x, y = blobs(60, 480, noise=0.3)
    is_wrong = np.arange(480) % 23 == 0
    trainer = TreeTrainer(SquaredHinge(Kernel("rbf", 0.05), 4.0), Examples(x, np.where(is_wrong, (y + 29) % 60, y)), 1)
    _, answers = with_record(
        trainer.blend([hiergen.Hierarchy.flat(tuple(map(str, range(60))))]), trainer, 1, np.arange(480)
    )
    assert metrics.average_precision_score(is_wrong, answers.doubts) > 0.95


def test_wrong_labels_that_vouch_for_each_other_are_found(monkeypatch):
    """Each class is two distant clusters, which its centroid describes poorly."""
    x, clusters = blobs(12, 1200, features=30, noise=1.0)
    y, is_wrong = clusters % 6, np.random.default_rng(0).random(1200) < 0.15
    trainer = TreeTrainer(SquaredHinge(Kernel("rbf", 0.01), 4.0), Examples(x, np.where(is_wrong, (y + 1) % 6, y)), 1)
    blend = trainer.blend([hiergen.Hierarchy.flat(tuple("abcdef"))])

    def precision():
        return metrics.average_precision_score(is_wrong, with_record(blend, trainer, 1, np.arange(1200))[1].doubts)

    twice_trained = precision()
    monkeypatch.setattr(doubts, "_MOST_ROWS", 0)
    assert 1 - twice_trained < (1 - precision()) * 2 / 3


def test_the_centroids_leave_each_row_out():
    x, y = np.random.default_rng(0).normal(size=(200, 300)), np.arange(200) % 4
    assert np.mean(centroids.log_odds_against(Examples(x, y), np.arange(200), 1) < 0) < 0.4


def test_the_report_quotes_rows_only_on_request(command, work, tmp_path):
    command("evolve", work.files["train"], "--out", "run", "--generations", 0, "--kernel", "linear", "--examples")
    quoted = re.findall(r"row (\d+)</span> ([a-z ]+)", (tmp_path / "run/report.html").read_text("utf-8"))
    assert quoted and all(text == work.train.text[int(row) - 1] for row, text in quoted)
    plain = (work.run / "report.html").read_text("utf-8")
    assert "most confused" in plain and not any(text in plain for text in work.train.text)


@pytest.mark.parametrize("kernel", [Kernel("linear"), Kernel("rbf", 0.05)])
def test_out_of_fold_answers_are_close_to_really_leaving_the_row_out(kernel):
    examples, tree = Examples(*documents(6, 120, group=3)), hiergen.Hierarchy.parse("(0 1 2) (3 4 5)")
    learner, rows = SquaredHinge(kernel, 1.0), np.arange(20)
    blend = (trainer := TreeTrainer(learner, examples, 1)).blend([tree])
    without = [TreeTrainer(learner, examples.take(np.delete(np.arange(120), row)), 1).blend([tree]) for row in rows]
    truly = np.vstack([own.probabilities(examples.x[[row]]) for row, own in enumerate(without)])
    estimated, seen = trainer.leaving_out(blend).probabilities(rows), blend.probabilities(examples.x[rows])
    assert abs(estimated - truly).mean() < abs(seen - truly).mean() / 3


def test_python_has_the_out_of_fold_probabilities():
    x, y = blobs(12, 360, noise=0.7)
    search = hiergen.HierarchySearch(generations=0).fit(x, labels := np.array([f"c{label}" for label in y]))
    assert 0.7 < np.mean(search.classes_[search.out_of_fold_.argmax(axis=1)] == labels) < search.score(x, labels)


@pytest.mark.parametrize("x", [documents(rows=1100)[0], blobs(rows=1100)[0]])
def test_the_quick_kernel_matrix_is_scikit_learns(x):
    found = quick_gram(Kernel("rbf", 0.03), x.astype(np.float32), 2)
    assert abs(found - metrics.pairwise.rbf_kernel(x, gamma=0.03)).max() < 1e-5


@pytest.mark.parametrize("options", [[], ["--weight", "sales"], ["--balanced"]])
def test_evaluation_agrees_with_scikit_learn(command, work, tmp_path, options):
    rows = work.test.assign(sales=1 + np.arange(len(work.test)) % 7)
    rows.to_csv(tmp_path / "rows.csv", index=False)
    balancing = 1 / rows.label.map(rows.label.value_counts())
    weights = {"sample_weight": {"--weight": rows.sales, "--balanced": balancing}.get(next(iter(options), ""))}
    figures, model = (
        json.loads(command("evaluate", work.run, "rows.csv", "--json", *options).stdout),
        hiergen.load(work.run),
    )
    predicted, probabilities = pd.Series(model.predict(rows)), model.predict_proba(rows)
    assert figures["accuracy"] == pytest.approx(metrics.accuracy_score(rows.label, predicted, **weights))
    assert figures["top_k"]["3"] == pytest.approx(
        metrics.top_k_accuracy_score(rows.label, probabilities, k=3, **weights)
    )
    teams = rows.label.str[:5], predicted.str[:5]
    assert figures["levels"][0]["precision"] == pytest.approx(
        metrics.precision_score(*teams, average="macro", **weights)
    )
    mistakes = metrics.confusion_matrix(rows.label, predicted) * (1 - np.eye(8))
    assert figures["confusions"][0]["rows"] == mistakes.max()
    bins = pd.DataFrame(figures["calibration"]["bins"])
    assert np.average(bins.confidence, weights=bins.rows) == pytest.approx(probabilities.max(axis=1).mean(), abs=0.002)


@pytest.mark.parametrize("options", [["--balanced"], ["--weight", "w"]])
def test_weights_in_training_favour_the_rare_class(command, tmp_path, options):
    rng = np.random.default_rng(0)
    is_rare = rng.random(400) < 0.1
    rows = pd.DataFrame(
        {"x": rng.normal(size=400) + is_rare, "w": rng.random(400) + 1 + 12 * is_rare, "label": is_rare}
    )
    rows.to_csv(tmp_path / "rows.csv", index=False)
    rows[["x"]].to_csv(tmp_path / "new.csv", index=False)
    for name, own in (("plain", []), ("weighted", options)):
        assert command("fit", "rows.csv", "--out", name, *["--ignore", "w"] * ("w" not in own), *own).returncode == 0
    plain, weighted = (answers(command, name, "new.csv").label[is_rare].mean() for name in ("plain", "weighted"))
    assert weighted > plain + 0.3
