import csv
import io
import json
import re

import pandas as pd
import pytest

from hiergen.errors import InputError
from hiergen.models.model import Model
from hiergen.spreadsheet import as_text, as_typed


def table(text):
    return [{name: as_typed(cell) for name, cell in row.items()} for row in csv.DictReader(io.StringIO(text))]


def test_predict_and_evaluate_agree_with_the_run(hiergen, files):
    truth, predicted = (
        table(files.test.read_text("utf-8")),
        table(hiergen("predict", files.run, files.test, "--keep", "id")),
    )
    assert [row["id"] for row in predicted] == [row["id"] for row in truth]
    assert {row["label"] for row in predicted} == {row["label"] for row in truth}
    accuracy = sum(one["label"] == other["label"] for one, other in zip(truth, predicted, strict=True)) / len(truth)
    assert accuracy > 0.6
    assert json.loads(hiergen("evaluate", files.run, files.test, "--json"))["accuracy"] == accuracy
    assert json.loads((files.run / "summary.json").read_text())["test"]["accuracy"]["model"] == accuracy


def test_top_labels_are_ranked_probabilities(hiergen, files):
    plain = table(hiergen("predict", files.run, files.test))
    for row, alone in zip(table(hiergen("predict", files.run, files.test, "--top", 99)), plain, strict=True):
        probabilities = [float(row[f"probability_{rank}"]) for rank in range(1, 13)]
        assert probabilities == sorted(probabilities, reverse=True)
        assert sum(probabilities) == pytest.approx(1, abs=1e-4)
        assert row["label"] == row["label_1"] == alone["label"]


def test_the_confidence_of_a_category_is_that_of_its_classes(hiergen, files):
    parents = {row["child"]: row["parent"] for row in table(files.taxonomy.read_text("utf-8"))}
    for row in table(hiergen("predict", files.run, files.test, "--top", 12, "--explain")):
        team, confidence, leaf = re.fullmatch(r"(\w+) \((.*?)\) > (.*) \(.*\)", row["path"]).groups()
        inside = [float(row[f"probability_{rank}"]) for rank in range(1, 13) if parents[row[f"label_{rank}"]] == team]
        assert (leaf, team) == (row["label"], parents[leaf])
        assert float(confidence) == pytest.approx(sum(inside), abs=0.006)


def test_an_unsure_prediction_stops_at_a_category(hiergen, files, tmp_path):
    (path := tmp_path / "new.csv").write_text("text\nshippinga shippingb anya anyb\n")
    (row,) = table(hiergen("predict", files.run, path, "--explain"))
    team, topic = map(float, re.findall(r"\(([\d.]+)\)", row["path"]))
    for least, label in ((topic / 2, row["label"]), ((topic + team) / 2, "shipping"), (1, "")):
        assert table(hiergen("predict", files.run, path, "--min-confidence", least)) == [{"label": label}]


def test_csv_has_no_formula_unless_asked(hiergen, files):
    assert "'=1+1" in hiergen("predict", files.run, files.test).splitlines()
    assert "=1+1" in hiergen("predict", files.run, files.test, "--no-spreadsheet").splitlines()


@pytest.mark.parametrize("text", ["=1+1", " =A1", "+cmd", "-2+3", "@SUM(A1)", "\t1", "-1\n=2"])
def test_formulas_become_text(text):
    assert (as_text(text), as_typed(as_text(text))) == (f"'{text}", text)


@pytest.mark.parametrize("text", ["-1", "+1", "-1.5e-07", "-0,5", "-3%", "a=b"])
def test_numbers_and_words_stay(text):
    assert as_text(text) == text


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "jsonl"])
def test_other_formats_keep_the_exact_text(hiergen, files, tmp_path, suffix):
    expected, out = table(hiergen("predict", files.run, files.test, "--top", 1)), tmp_path / f"out.{suffix}"
    for _ in range(2):
        assert hiergen("predict", files.run, files.test, "--top", 1, "--out", out) == ""
    found = {
        "xlsx": lambda: pd.read_excel(out, dtype={"label": str}, keep_default_na=False),
        "parquet": lambda: pd.read_parquet(out),
        "jsonl": lambda: pd.read_json(out, lines=True, dtype=False),
    }[suffix]()
    assert found["label"].tolist() == [row["label"] for row in expected]
    assert found["probability_1"].tolist() == pytest.approx([float(row["probability_1"]) for row in expected])


def test_predict_replaces_only_predictions_and_keeps_their_mode(hiergen, files, tmp_path):
    hiergen("predict", files.run, files.test, "--out", out := tmp_path / "out.csv")
    out.chmod(0o600)
    hiergen("predict", files.run, files.test, "--out", out, "--keep", "id")
    assert (out.stat().st_mode & 0o777, out.read_text()[:9]) == (0o600, "id,label\n")
    for mine in (files.train, files.test, files.taxonomy):
        with pytest.raises(InputError, match="not a file of predictions"):
            hiergen("predict", files.run, files.test, "--out", mine, "--keep", "id")


def test_a_kept_column_is_never_overwritten(hiergen, files, tmp_path):
    (path := tmp_path / "new.csv").write_text("text,label,path,input_label\nshippinga shiwa shiwb,old,/tmp,x\n")
    keep = ["--keep", "label", "--keep", "path", "--keep", "input_label"]
    (row,) = table(hiergen("predict", files.run, path, "--explain", *keep))
    assert list(row.items())[:4] == [
        ("input_input_label", "old"), ("input_path", "/tmp"), ("input_label", "x"), ("label", "late"),
    ]  # fmt: skip


def test_a_folder_is_predicted_file_by_file(hiergen, files, tmp_path):
    (tmp_path / "one.txt").write_text("shippinga shippingb shiwa shiwb")
    (tmp_path / "more").mkdir()
    (tmp_path / "more/two.txt").write_text("shippinga shippingb shixa shixb")
    assert hiergen("predict", files.run, tmp_path) == "file,label\nmore/two.txt,lost\none.txt,late\n"


def test_a_new_class_is_an_error_and_is_reported(hiergen, files, tmp_path):
    (path := tmp_path / "new.csv").write_text("text,label\nshippinga shiwa shiwb,late\nshippinga,stolen\n")
    assert json.loads(hiergen("evaluate", files.run, path, "--json"))["accuracy"] == 0.5
    assert "'stolen'" in hiergen("evaluate", files.run, path)


@pytest.mark.parametrize("notation", ["table", "paths", "json", "newick", "notation"])
def test_an_exported_tree_serves_as_a_taxonomy(hiergen, files, tmp_path, notation):
    (tmp_path / "tree.txt").write_text(hiergen("export", files.run, "--format", notation), "utf-8")
    hiergen("fit", files.train, "--taxonomy", tmp_path / "tree.txt", "--preset", "paper", "--out", tmp_path / "m")
    assert Model.load(tmp_path / "m").tree == Model.load(files.run).tree


def fit(hiergen, folder, labels, *options):
    """Train on rows whose words give their labels away, and return the predictions for the same rows."""
    rows = "".join(f"about {re.sub('[/@]', 'x', label.swapcase())}word{len(label)} here,{label}\n" for label in labels)
    (folder / "t.csv").write_text("text,label\n" + rows)
    hiergen("fit", folder / "t.csv", "--out", folder / "m", "--jobs", 1, *options)
    return table(hiergen("predict", folder / "m", folder / "t.csv", "--top", 9))


@pytest.mark.parametrize(
    "labels",
    [["a", "b/c", "b/d"], ["A", "A/B", "A/C"], ["a/other", "b/other", "b/c"], ["a/b/c/d", "e"]],
    ids=["unequal depths", "inner class", "one name twice", "only children"],
)
def test_every_kind_of_path_can_be_predicted(hiergen, tmp_path, labels):
    rows = fit(hiergen, tmp_path, labels * 6)
    assert [row["label"] for row in rows] == labels * 6
    assert sum(float(rows[0][f"probability_{rank + 1}"]) for rank in range(len(labels))) == pytest.approx(1, abs=1e-4)


def test_an_empty_branch_is_never_chosen_and_a_lone_row_trains(hiergen, tmp_path):
    (tmp_path / "tree.txt").write_text("p/a\np/b\nq/c\nempty/d\n")
    row, *_ = fit(hiergen, tmp_path, ["a", "b"] * 6 + ["c"], "--taxonomy", tmp_path / "tree.txt")
    assert {label for column, label in row.items() if column.startswith("label")} == {"a", "b", "c"}


@pytest.mark.parametrize("method", [[], ["--method", "hsvm"], ["--method", "hrls"]])
def test_multilabel_rows(hiergen, tmp_path, method):
    labels = ["a/x@b", "a/y", "b"] * 10
    assert [row["label"] for row in fit(hiergen, tmp_path, labels, *method)] == labels
    assert json.loads(hiergen("evaluate", tmp_path / "m", tmp_path / "t.csv", "--json"))["h_loss"] == 0


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (["a", "a"], [], "class"),
        (["a@b", "a"], ["--method", "topdown"], "line 2: the row has 2 labels"),
        (["a", "b"], ["--published"], "for --method bsvm"),
    ],
)
def test_what_cannot_be_fitted(hiergen, tmp_path, labels, options, message):
    with pytest.raises(InputError, match=message):
        fit(hiergen, tmp_path, labels, *options)


def test_fit_uses_the_settings_that_it_is_given(hiergen, tmp_path):
    fit(hiergen, tmp_path, ["a@b", "b"] * 6, "--kernel", "rbf", "--gamma", 0.25, "--cost", 7)
    assert Model.load(tmp_path / "m").classifier.description.endswith("rbf kernel, gamma 0.25, C 7")
    row, *_ = fit(hiergen, tmp_path, ["a/x", "a/y", "b"] * 6, "--beam", 1)
    assert float(row["probability_1"]) == 1


def test_fit_counts_duplicates(hiergen, files, tmp_path):
    lines = files.train.read_text("utf-8").splitlines(keepends=True)
    (tmp_path / "t.csv").write_text("".join(lines[:61] + lines[1:8]), "utf-8")
    assert "near-duplicate training rows: 7," in hiergen("fit", tmp_path / "t.csv", "--out", tmp_path / "m")


def test_fit_overwrites_no_file_but_a_model(hiergen, files):
    before = files.test.read_bytes()
    with pytest.raises(InputError, match="not a model file"):
        hiergen("fit", files.train, "--out", files.test)
    assert files.test.read_bytes() == before
