import io
import json

import pandas as pd
import pytest
from typer.testing import CliRunner

from hiergen.cli import app
from hiergen.cli.multilabel import read_costs
from hiergen.errors import InputError
from hiergen.estimators.multilabel import h_loss


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def table(text):
    return pd.read_csv(io.StringIO(text), dtype={"label": str}, keep_default_na=False, skip_blank_lines=False)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("synthetic")
    run("synthesize", "synth2", "--out", path, "--rows", 800, "--features", 4)
    return path


@pytest.mark.parametrize("method", ["hsvm", "bsvm", "hrls"])
def test_evaluate_gives_the_loss_of_what_predict_prints(folder, tmp_path, method):
    model, test = tmp_path / "model", folder / "test.csv"
    run("fit", folder / "train.csv", "--out", model, "--method", method)
    truth, predicted = table(test.read_text())["label"], table(run("predict", model, test))["label"]
    loss = json.loads(run("evaluate", model, test, "--json"))["h_loss"]
    assert loss == pytest.approx(h_loss(truth, predicted))
    assert loss < h_loss(truth, [[]] * len(truth))


def test_stream_reports_loss_and_regret(folder):
    report = table(run("stream", folder / "train.csv", "--truth", folder / "truth.csv", "--every", 250))
    assert report["rows"].tolist() == [250, 500, 600]
    assert report["mean_loss"].is_monotonic_decreasing
    assert 0 < report["regret"].iloc[-1] < report["cumulative_loss"].iloc[-1]


def test_commands_refuse_what_they_cannot_use(folder):
    with pytest.raises(InputError, match="not empty"):
        run("synthesize", "synth1", "--out", folder)
    with pytest.raises(InputError, match="would need"):
        run("stream", folder / "train.csv", "--kernel", "rbf", "--max-memory", 1)
    with pytest.raises(InputError, match=r"test\.csv"):
        run("stream", folder / "train.csv", "--truth", folder / "test.csv")


def test_a_cost_file_keeps_its_names_as_typed(tmp_path):
    (path := tmp_path / "costs.csv").write_text("\ufeffNode, Cost\r\n007, 2\r\nNA,0.5\r\n", newline="")
    assert read_costs(str(path)) == {"007": 2, "NA": 0.5}


@pytest.mark.parametrize("text", ["", "a,1\nb,2\n", "node,cost\na,dear\n", "node,cost\na,1\na,2\n"])
def test_a_bad_cost_file_is_named(tmp_path, text):
    (path := tmp_path / "costs.csv").write_text(text)
    with pytest.raises(InputError, match=r"costs\.csv"):
        read_costs(str(path))
