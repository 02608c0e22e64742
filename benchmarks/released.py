"""Whole commands beside those of an earlier release, on the same features. `HIERGEN_RELEASED` names its Python."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
from sklearn.datasets import dump_svmlight_file

from benchmarks.common import FILES, children_time, data_folder, table, timed
from tests.planted import documents

SERVICES = ("51", "52", "54", "56", "61", "62")  # sectors of NAICS, with 1,891 rows in 219 classes
WORDS_ALONE = ["--encoder", "none", "--no-names"]


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        pythons = {"released": os.environ["HIERGEN_RELEASED"], "today": sys.executable}
        for name, python in pythons.items():
            (Path(scratch) / name).mkdir()
            cpu_seconds(python, "demo", "--out", Path(scratch, name, "warm"))
        jobs = {
            "short texts": services(Path(scratch)),
            "wikivitals": _files("wikivitals"),
            "imclef07a, linear": [*_files("imclef07a"), "--kernel", "linear"],
            "10,000 sparse rows": _sparse(Path(scratch)),
        }
        rows = (
            [job, *(_evolve(python, Path(scratch, name, job), words) for name, python in pythons.items())]
            for job, words in jobs.items()
        )
        table(["Run: CPU seconds, accuracy, MB", *pythons], rows)
        pd.read_csv(jobs["short texts"][-1], nrows=1).to_csv(row := Path(scratch, "row.csv"), index=False)
        seconds = (
            min(cpu_seconds(python, "predict", Path(scratch, name, "short texts"), row) for _ in range(5))
            for name, python in pythons.items()
        )
        table(["Predicting one row: CPU seconds", *pythons], [["short texts", *(f"{own:.2f}" for own in seconds)]])


def services(folder: Path) -> list[object]:
    for part in ("train", "test"):
        rows = pd.read_csv(data_folder() / "naics" / f"{part}.csv.gz", dtype=str)
        rows[rows["label"].str.startswith(SERVICES)].to_csv(folder / f"{part}.csv", index=False)
    return [folder / "train.csv", "--test", folder / "test.csv"]


def cpu_seconds(python: str, *words: object) -> float:
    """Run outside the checkout, or that would be imported."""
    command = [python, "-m", "hiergen", *map(str, words)]
    return timed(lambda: subprocess.run(command, check=True, capture_output=True, cwd="/"), children_time)[1]


def _files(name: str) -> list[object]:
    train, test, _ = FILES[name]
    return [data_folder() / name / train, "--test", data_folder() / name / test]


def _sparse(folder: Path) -> list[object]:
    x, y = documents(1_000, 12_000, 100_000, 40, group=31, telling=0.07)
    for name, rows in (("train", slice(10_000)), ("test", slice(10_000, None))):
        dump_svmlight_file(x[rows], y[rows], str(folder / f"{name}.svm"))
    return [folder / "train.svm", "--test", folder / "test.svm"]


def _evolve(python: str, run: Path, words: list[object]) -> str:
    seconds = cpu_seconds(python, "evolve", *words, *WORDS_ALONE * (python == sys.executable), "--out", run)
    accuracy = json.loads((run / "summary.json").read_text())["test"]["accuracy"]["model"]
    return f"{seconds:.0f}, {100 * accuracy:.1f}, {sum(own.stat().st_size for own in run.rglob('*')) / 1e6:.1f}"
