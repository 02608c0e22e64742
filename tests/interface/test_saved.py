"""Runs and models saved in format 1 must keep opening. Add files here for a new format; never remake these."""

import shutil
from pathlib import Path

import pytest

SAVED = Path(__file__).parents[1] / "saved" / "format-1"


@pytest.mark.parametrize("name", ["run", "paper.model", "linear.model", "bsvm.model", "hrls.model"])
def test_a_saved_model_predicts_as_it_did(command, name):
    expected = (SAVED / f"{name}.csv").read_text("utf-8")
    assert command("predict", SAVED / name, SAVED / "rows.csv").stdout == expected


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
