"""Whole commands beside those of an earlier release, on the same features. `HIERGEN_RELEASED` names its Python."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import dump_svmlight_file

from benchmarks import usual
from benchmarks.common import FILES, accuracies_of, children_time, data_folder, nothing_encoded, table, timed
from hiergen.run.inputs import read_datasets
from hiergen.run.pool.sizing import size_of
from tests.planted import documents

SERVICES = ("51", "52", "54", "56", "61", "62")  # sectors of NAICS, with 1,891 rows in 219 classes
WORDS_ALONE = ["--encoder", "none", "--no-names"]


def main() -> None:
    against_release()
    quick()


def against_release() -> None:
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


def quick() -> None:
    """CPU seconds to train and to answer the test rows. hiergen is a whole command; the peers have their libraries."""
    with tempfile.TemporaryDirectory() as scratch:
        words, taxonomy = services(Path(scratch)), Path(scratch, "taxonomy.csv")
        codes = pd.read_csv(whole := data_folder() / "naics" / "taxonomy.csv", dtype=str)
        codes[codes["code"].str.startswith(SERVICES)].to_csv(taxonomy, index=False)
        train, _, test = read_datasets({}, words[0], None, words[-1], taxonomy)
        givens = {
            "no taxonomy": [],
            "its sectors' taxonomy": ["--taxonomy", taxonomy],
            "all of NAICS": ["--taxonomy", whole],
        }
        cpu_seconds(sys.executable, "evolve", *words, "--effort", "quick", "--out", Path(scratch, "compiling"))
        rows = []
        for name, given in givens.items():
            run = Path(scratch, name)
            seconds = cpu_seconds(sys.executable, "evolve", *words, *given, "--effort", "quick", "--out", run)
            rows.append([f"hiergen, {name}", accuracies_of(run)["model"], seconds])
    for who, fit in usual.peers(train).items():
        with nothing_encoded():
            labels, seconds = timed(lambda fit=fit: fit()(test), time.process_time)
        rows.append([who, np.mean(labels == test.single_labels()), seconds])
    table(["", "Accuracy", "CPU seconds"], ([who, f"{own:.1%}", f"{seconds:.1f}"] for who, own, seconds in rows))


def services(folder: Path) -> list[object]:
    for part in ("train", "test"):
        rows = pd.read_csv(data_folder() / "naics" / f"{part}.csv.gz", dtype=str)
        rows[rows["label"].str.startswith(SERVICES)].to_csv(folder / f"{part}.csv", index=False)
    return [folder / "train.csv", "--test", folder / "test.csv"]


def cpu_seconds(python: str, *words: object) -> float:
    """Another Python is isolated, or it would import this checkout."""
    command = [python, *["-I"] * (python != sys.executable), "-m", "hiergen", *map(str, words)]
    return timed(lambda: subprocess.run(command, check=True, capture_output=True), children_time)[1]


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
    return f"{seconds:.0f}, {100 * accuracies_of(run)['model']:.1f}, {size_of(run) / 1e6:.1f}"
