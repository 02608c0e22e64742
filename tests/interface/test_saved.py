"""Runs and models saved in format 1 must keep opening. Add files here for a new format; never remake these."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import hiergen
from tests.planted import documents

SAVED = Path(__file__).parents[1] / "saved" / "format-1"


@pytest.mark.parametrize("name", ["run", "paper.model", "linear.model", "bsvm.model", "hrls.model"])
def test_a_saved_model_predicts_as_it_did(command, name):
    expected = (SAVED / f"{name}.csv").read_text("utf-8")
    assert command("predict", SAVED / name, SAVED / "rows.csv", "--no-spreadsheet").stdout == expected


@pytest.mark.parametrize("name", ["run", "linear.model", "bsvm.model", "hrls.model", "kernel.model"])
def test_a_saved_model_keeps_its_probabilities_and_can_be_saved_again(tmp_path, name):
    rows, expected = (pd.read_csv(SAVED / file, keep_default_na=False) for file in ("rows.csv", f"{name}.top.csv"))
    hiergen.load(SAVED / name).save(tmp_path / "again")
    for model in map(hiergen.load, (SAVED / name, tmp_path / "again")):
        top = -np.sort(-model.predict_proba(rows))[:, :3]
        assert top == pytest.approx(expected.filter(like="probability").to_numpy(), rel=1e-4)


def test_a_sparse_model_from_python_reads_a_matrix_file(command, tmp_path):
    x, y = documents(4, 40, words=60, length=30, telling=0.45)
    sparse.save_npz(tmp_path / "rows.npz", x)
    assert command("predict", SAVED / "python.model", "rows.npz").stdout.split()[1:] == list(map(str, y))


def test_a_saved_run_reports_again(command, tmp_path):
    shutil.copytree(SAVED / "run", tmp_path / "run")
    assert "Finished" in command("status", "run").stdout
    command("report", "run")
    assert "Flat classifier" in (tmp_path / "run" / "report.html").read_text("utf-8")


def test_an_interrupted_run_resumes(command, tmp_path):
    shutil.copytree(SAVED / "interrupted", tmp_path / "run")
    assert command("resume", "run").returncode == 0
    before, after = ((run / "history.csv").read_text() for run in (SAVED / "interrupted", tmp_path / "run"))
    assert after.startswith(before)
    assert after != before
