"""Time and memory of the commands, with default options, on generated rows with a planted hierarchy."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from itertools import pairwise
from math import isqrt
from pathlib import Path
from string import ascii_lowercase

import numpy as np
import pandas as pd
from sklearn.datasets import dump_svmlight_file

from benchmarks.common import accuracies_of, table, timed
from hiergen.arrays import Array, Matrix
from hiergen.run.pool.sizing import size_of
from hiergen.search.study import MOST_ROWS
from tests.planted import documents

SIZES = {
    "sparse": (1_000, 10_000, 100_000),
    "dense": (1_000, 10_000, 100_000),
    "texts": (10_000, 100_000, 1_000_000),
    "short sparse": (MOST_ROWS,),
}
TEST_ROWS = 2_000

# A process's peak starts at the size of its parent, so a small one stands between this and the command.
_PEAK = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def main() -> None:
    for kind, sizes in SIZES.items():
        measure(kind, sizes)


def measure(kind: str, sizes: Sequence[int]) -> None:
    print(f"\n{kind}: seconds, and peak GB")
    header = ["Rows", "Classes", "evolve", "fit", "predict", "Model", "Planted tree", "Flat", "Run folder, MB"]
    table(header, (_row(kind, rows) for rows in sizes))


def _row(kind: str, rows: int) -> Iterator[str]:
    """The texts are of made-up words, which an encoder would not know."""
    classes = {"sparse": rows // 10, "dense": 100}.get(kind, 1_000)
    options = ["--encoder", "none"] if kind == "texts" else []
    with tempfile.TemporaryDirectory() as folder:
        train, test = _files(kind, rows, classes, Path(folder))
        taxonomy, run, model = (Path(folder) / name for name in ("tree.csv", "run", "model"))
        edges = (f"g{leaf // isqrt(classes)},{leaf}\n" for leaf in range(classes))
        taxonomy.write_text("parent,child\n" + "".join(edges))
        yield from (f"{rows:,}", f"{classes:,}")
        yield _command("evolve", train, "--test", test, "--out", run, *options)
        yield _command("fit", train, "--taxonomy", taxonomy, "--out", model, *options)
        yield _command("predict", run, train)
        accuracy = accuracies_of(run)
        planted = json.loads(
            subprocess.check_output([sys.executable, "-m", "hiergen", "evaluate", model, test, "--json"])
        )
        yield from (f"{own:.1%}" if own else "" for own in (accuracy["model"], planted["accuracy"], accuracy["flat"]))
        yield f"{size_of(run) / 1e6:,.0f}"


def _files(kind: str, rows: int, classes: int, folder: Path) -> Iterator[Path]:
    """Of the training rows, and of the test rows."""
    count, group = rows + TEST_ROWS, isqrt(classes)
    if kind == "dense":
        x, y = _points(count, classes, group)
    else:
        length, telling = (40, 0.07) if kind == "sparse" else (10, 0.25)
        x, y = documents(classes, count, 100_000, length, group, telling=telling)
    for name, part in (("train", slice(rows)), ("test", slice(rows, None))):
        path = folder / f"{name}.{'csv' if kind == 'texts' else 'svm'}"
        if kind == "texts":
            pd.DataFrame({"text": _spelt(x[part]), "label": y[part]}).to_csv(path, index=False)
        else:
            dump_svmlight_file(x[part], y[part], str(path))
        yield path


def _spelt(counts: Matrix) -> list[str]:
    letters = np.random.default_rng(0).choice(list(ascii_lowercase), (counts.shape[1], 6))
    words = np.array(list(map("".join, letters)), object)[counts.indices]
    return [" ".join(words[start:end]) for start, end in pairwise(counts.indptr)]


def _points(rows: int, classes: int, group: int, features: int = 50) -> tuple[Matrix, Array]:
    rng = np.random.default_rng(0)
    centres = 0.6 * rng.normal(size=(classes, features))[np.arange(classes) // group]
    centres += 0.45 * rng.normal(size=centres.shape)
    labels = rng.permutation(np.arange(rows) % classes)
    return np.round(centres[labels] + rng.normal(size=(rows, features)), 3), labels


def _command(*words: object) -> str:
    command = [sys.executable, "-c", _PEAK, sys.executable, "-m", "hiergen", *map(str, words)]
    kilobytes, seconds = timed(lambda: int(subprocess.check_output(command)))
    return f"{seconds:.0f} s, {kilobytes / 2**20:.1f} GB"
