"""Each record gets exactly one answer, in order, whatever it holds and however it is saved."""

import csv
import io
import json

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.datasets import dump_svmlight_file
from typer.testing import CliRunner

from hiergen import TopDownClassifier
from hiergen.cli import app
from hiergen.data import read_chunks, read_dataset
from hiergen.errors import InputError
from hiergen.features import fit_view
from tests.planted import documents

HEADER = ("text", "note")
RECORDS = st.lists(st.sampled_from([("apple", "x"), ("leek", ""), ("", ""), ("", "y"), HEADER, ("leek\nleek", "a,b")]))


def run(*arguments):
    output = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout
    return [row["label"] for row in csv.DictReader(io.StringIO(output))] if arguments[0] == "predict" else output


def save_delimited(path, records, delimiter=","):
    with path.open("w", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([HEADER, records[0], (), *records[1:], ("", ""), ()])


def save_workbook(path, records):
    book = openpyxl.Workbook()
    for record in [HEADER, *records, ("", "")]:
        book.active.append([cell or None for cell in record])
    book.save(path)


def save_arff(path, records):
    lines = (",".join("'" + cell.replace("\n", " ") + "'" for cell in record) for record in records)
    path.write_text("@relation r\n@attribute text string\n@attribute note string\n@data\n" + "\n\n".join(lines))


def save_folder(path, records):
    for number, (text, _) in enumerate(records):
        (file := path / (f"{number:03}/t.txt" if number % 2 else f"{number:03}.txt")).parent.mkdir(
            parents=True, exist_ok=True
        )
        file.write_text(text)


def objects(records):
    return [{name: cell for name, cell in zip(HEADER, record, strict=True) if cell} for record in records]


SAVERS = {
    "t.csv": save_delimited,
    "t.tsv": lambda path, records: save_delimited(path, records, "\t"),
    "t.xlsx": save_workbook,
    "t.arff": save_arff,
    "t.jsonl": lambda path, records: path.write_text("\n\n".join(map(json.dumps, objects(records)))),
    "t.json": lambda path, records: path.write_text(json.dumps(objects(records), indent=1)),
    "t.parquet": lambda path, records: pd.DataFrame(records, columns=HEADER).to_parquet(path),
    "folder": save_folder,
}
MATRIX_SAVERS = {
    "t.npy": lambda path, x: np.save(path, x),
    "t.npz": lambda path, x: sparse.save_npz(path, sparse.csr_array(x)),
    "t.svm": lambda path, x: dump_svmlight_file(x, np.zeros(len(x)), str(path)),
}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    (folder / "t.csv").write_text("text,label\n" + "apple,apple\nleek,leek\ntext,text\n" * 9)
    run("fit", folder / "t.csv", "--out", folder / "model")
    return folder / "model"


@pytest.mark.parametrize("name", SAVERS)
@settings(max_examples=25)
@given(records=RECORDS)
@example(records=[("", ""), HEADER, ("", "")])
def test_a_table_gets_one_answer_for_each_record(tmp_path_factory, model, name, records):
    records = [*records, ("apple", "last")]
    SAVERS[name](path := tmp_path_factory.mktemp("rows") / name, records)
    for (text, _), label in zip(records, run("predict", model, path), strict=True):
        assert not text or label == text.split()[0]


@pytest.mark.parametrize("name", MATRIX_SAVERS)
@settings(max_examples=10)
@given(picks=st.lists(st.integers(0, 3)))
def test_a_matrix_gets_one_answer_for_each_row(tmp_path_factory, name, picks):
    folder, picks, x = tmp_path_factory.mktemp("rows"), [0, *picks], np.eye(4)[:, :3]
    train = np.tile(x, (5, 1))
    TopDownClassifier(features="plain").fit(
        train if name == "t.npy" else sparse.csr_array(train), [0, 1, 2, 3] * 5
    ).model_.save(folder / "model")
    MATRIX_SAVERS[name](folder / name, x[picks])
    assert run("predict", folder / "model", folder / name) == list(map(str, picks))


def test_a_sparse_model_means_the_same_columns_everywhere(tmp_path):
    x, y = documents(rows=240, length=30)
    estimator = TopDownClassifier().fit(x, y)
    estimator.model_.save(model := tmp_path / "model")
    sparse.save_npz(tmp_path / "t.npz", x)
    dump_svmlight_file(x, y, str(tmp_path / "zero.svm"))
    dump_svmlight_file(x, y, str(tmp_path / "one.svm"), zero_based=False)
    for name in ("t.npz", "zero.svm", "one.svm"):
        assert run("predict", model, tmp_path / name) == list(map(str, estimator.predict(x)))
    for name in ("zero.svm", "one.svm"):
        run("fit", tmp_path / name, "--out", tmp_path / "other")
        assert run("predict", tmp_path / "other", tmp_path / "t.npz") == run(
            "predict", tmp_path / "other", tmp_path / name
        )
    (tmp_path / "few.svm").write_text("1 5:1\n")
    with pytest.raises(InputError, match="--first-id"):
        run("predict", model, tmp_path / "few.svm")
    assert run("predict", model, tmp_path / "few.svm", "--first-id", 1) == [
        str(*estimator.predict(sparse.eye_array(400).tocsr()[[4]]))
    ]


def test_only_columns_in_use_tell_the_decimal_mark(write):
    train = read_dataset(write("train.csv", 'x,note,label\n1.125,"3,4",a\n2.250,fine,b\n3.375,late,a\n'))
    features = fit_view(train, "raw")
    assert features.transform(train).toarray()[:, 0].tolist() == [1.125, 2.25, 3.375]
    (chunk,) = read_chunks(write("new.csv", 'x,note,extra\n1.125,"3,4","5,6"\n'), train.options)
    assert features.transform(chunk).toarray()[0, 0] == 1.125
    with pytest.raises(InputError, match=r"'1\.125', the point may mark .* --decimal"):
        next(read_chunks(write("new.csv", 'x,note\n1.125,a\n2.250,b\n"3,4",c\n'), train.options))


def test_a_missing_vector_is_missing_numbers(write):
    rows = read_dataset(write("t.jsonl", '{"v": null, "label": "a"}\n{"v": [1, 2], "label": "b"}'))
    assert fit_view(rows, "raw").transform(rows).tolist() == [[1, 2], [1, 2]]


@pytest.mark.parametrize("depth", [400, 900, 100_000])
@pytest.mark.parametrize("key", ["label", "text"])
def test_deep_json_is_read_or_refused(write, key, depth):
    deep = "[" * depth + '"x"' + "]" * depth
    try:
        assert len(read_dataset(write("t.jsonl", f'{{"text": "a", "label": "b", "{key}": {deep}}}'))) == 1
    except InputError as error:
        assert "nested too deeply" in str(error)


def test_a_table_past_the_limit_on_columns_is_refused(write):
    with pytest.raises(InputError, match="100,001 columns, and the limit"):
        read_dataset(write("t.csv", "".join(f"c{n}," for n in range(100_000)) + "label\n" + "1," * 100_000 + "a\n"))
