"""Time and memory of the commands, with default options, on generated rows with a planted hierarchy."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from math import isqrt
from pathlib import Path

import numpy as np
from sklearn.datasets import dump_svmlight_file

from benchmarks.common import table, timed
from hiergen.arrays import Array, Matrix
from tests.planted import documents


def main(sizes: Sequence[int] = (1_000, 10_000, 100_000)) -> None:
    header = [
        "Rows",
        "Classes",
        "evolve",
        "fit",
        "predict",
        "Model",
        "Planted tree",
        "Flat",
        "Run folder, MB",
    ]
    for kind in ("sparse", "dense"):
        print(f"\n{kind}: seconds, and peak GB")
        table(header, (_measure(kind, rows) for rows in sizes))


def _measure(kind: str, rows: int) -> Iterator[str]:
    classes = rows // 10 if kind == "sparse" else 100
    group = isqrt(classes)
    x, y = (
        documents(classes, rows + 2000, 100_000, 40, group, telling=0.07)
        if kind == "sparse"
        else _points(rows + 2000, classes, group)
    )
    with tempfile.TemporaryDirectory() as folder:
        train, test, taxonomy, run = (Path(folder) / name for name in ("train.svm", "test.svm", "tree.csv", "run"))
        dump_svmlight_file(x[:rows], y[:rows], str(train))
        dump_svmlight_file(x[rows:], y[rows:], str(test))
        taxonomy.write_text("parent,child\n" + "".join(f"g{leaf // group},{leaf}\n" for leaf in range(classes)))
        yield from (f"{rows:,}", f"{classes:,}")
        yield _command("evolve", train, "--test", test, "--out", run)
        yield _command("fit", train, "--taxonomy", taxonomy, "--out", model := Path(folder) / "model")
        yield _command("predict", run, train)
        accuracy = json.loads((run / "summary.json").read_text())["test"]["accuracy"]
        planted = json.loads(
            subprocess.check_output([sys.executable, "-m", "hiergen", "evaluate", model, test, "--json"])
        )
        yield from (f"{own:.1%}" if own else "" for own in (accuracy["model"], planted["accuracy"], accuracy["flat"]))
        yield f"{sum(path.stat().st_size for path in run.rglob('*')) / 1e6:,.0f}"


def _points(rows: int, classes: int, group: int, features: int = 50) -> tuple[Matrix, Array]:
    rng = np.random.default_rng(0)
    centres = 0.6 * rng.normal(size=(classes, features))[np.arange(classes) // group]
    centres += 0.45 * rng.normal(size=centres.shape)
    labels = rng.permutation(np.arange(rows) % classes)
    return np.round(centres[labels] + rng.normal(size=(rows, features)), 3), labels


def _command(*words: object) -> str:
    process = subprocess.Popen([sys.executable, "-m", "hiergen", *map(str, words)], stdout=subprocess.DEVNULL)
    (_, status, usage), seconds = timed(lambda: os.wait4(process.pid, 0))
    assert status == 0
    return f"{seconds:.0f} s, {usage.ru_maxrss / 2**20:.1f} GB"
