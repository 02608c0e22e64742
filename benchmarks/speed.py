"""Wall-clock ratios against the fastest peers, on the same cores. Each time is the best of a few."""

import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from unittest.mock import patch

import numpy as np
import omikuji
from hiclass import LocalClassifierPerParentNode
from napkinxc.models import PLT
from scipy import sparse
from sklearn.svm import LinearSVC

from benchmarks.common import THREADS, data_folder, fastest, load, table, timed
from benchmarks.peers import as_matrix, levels
from hiergen import TopDownClassifier
from hiergen.arrays import Matrix
from hiergen.models.examples import Examples
from hiergen.options.settings import Settings
from hiergen.run.inputs import make_inputs
from hiergen.tree.hierarchy import Hierarchy


def main() -> None:
    fitting()
    prediction()
    cores()
    start_up()


def fitting() -> None:
    """The node learner is the same: a linear SVM with the squared hinge and C = 1."""
    warnings.simplefilter("ignore")
    rows = (_fitting_row(name) for name in ("lshtc-pages", "lshtc-blurbs", "wikivitals", "clinc150"))
    table(["Set", "hiergen, s", "HiClass, s", "Ratio", "hiergen", "HiClass"], rows)


def _fitting_row(name: str) -> list[str]:
    train, test, tree = _words(name)
    ours, seconds = fastest(lambda: _linear(tree).fit(train.x, train.labels))
    theirs, their_seconds = min(
        (fastest(lambda jobs=jobs: _hiclass(train, tree, jobs)) for jobs in (1, THREADS)),
        key=lambda run: run[1],
    )
    leaves = [int([node for node in path if node][-1]) for path in theirs.predict(as_matrix(test.x))]
    accuracies = (ours.score(test.x, test.labels), np.mean(leaves == test.labels))
    return [
        name,
        f"{seconds:.2f}",
        f"{their_seconds:.2f}",
        f"{their_seconds / seconds:.1f}",
        *(f"{a:.1%}" for a in accuracies),
    ]


def prediction() -> None:
    """One tree over the 1,139 classes of lshtc-pages, from TF-IDF rows in memory."""
    train, test, tree = _words("lshtc-pages")
    with tempfile.TemporaryDirectory() as folder:
        predictors = {"hiergen": _linear(tree).fit(train.x, train.labels).predict} | _peers(train, tree, folder)
        batch = as_matrix(sparse.vstack([test.x] * 5, "csr"))
        rows = [as_matrix(test.x[[row]]) for row in range(50)]
        times = {
            name: (
                fastest(lambda predict=predict: predict(batch))[1] / batch.shape[0],
                fastest(lambda predict=predict: list(map(predict, rows)))[1] / len(rows),
            )
            for name, predict in predictors.items()
        }
    lines = (
        [
            name,
            *(f"{1e6 * own:,.0f} ({own / ours:.1f})" for own, ours in zip(pair, times["hiergen"], strict=True)),
        ]
        for name, pair in times.items()
    )
    table(["Microseconds a row (ratio)", "In a batch", "One row"], lines)


def _peers(train: Examples, tree: Hierarchy, folder: str) -> dict[str, Callable[[Matrix], object]]:
    flat = LinearSVC().fit(train.x, train.labels)
    flat.coef_ = np.asfortranarray(flat.coef_)  # or each call would copy it
    napkin = PLT(folder, threads=THREADS)
    napkin.fit(as_matrix(train.x), train.labels[:, None].tolist())
    lines = [f"{len(train)} {train.x.shape[1]} {len(tree.classes)}"]
    lines += [
        f"{label} " + " ".join(f"{feature}:{value}" for feature, value in pairs)
        for label, pairs in zip(train.labels, _pairs(train.x), strict=True)
    ]
    (path := Path(folder) / "rows.txt").write_text("\n".join(lines) + "\n")
    settings = omikuji.Model.default_hyper_param()
    settings.n_trees = 1
    parabel = omikuji.Model.train_on_data(str(path), settings, n_threads=THREADS)
    parabel.densify_weights(0.05)
    return {
        "flat linear SVM": flat.predict,
        "HiClass": _hiclass(train, tree, 1).predict,
        "napkinXC": lambda x: napkin.predict(x, top_k=1),
        "Omikuji": lambda x: [parabel.predict(pairs, top_k=1) for pairs in _pairs(x)],
    }


def cores() -> None:
    """Whole commands, with one thread and with two, once numba has compiled what they need."""
    blurbs = data_folder() / "lshtc-blurbs"
    paper = ["--preset", "paper", "--features", "words", "--svm", "-t 0 -c 10"]
    runs = {
        "default, diatoms": [data_folder() / "diatoms" / "train.arff.gz"],
        "default, imclef07a": [data_folder() / "imclef07a" / "train.arff.gz"],
        "default, clinc150": [data_folder() / "clinc150" / "train.csv", "--encoder", "none"],
        "paper, lshtc-blurbs": [blurbs / "train.svm.gz", *paper, "--population", "16", "--generations", "2"],
    }
    _python("-m", "hiergen.worker.warm")
    seconds = {
        name: [min(_evolve(*words, "--jobs", jobs) for _ in range(2)) for jobs in (1, 2)]
        for name, words in runs.items()
    }
    rows = ([name, f"{one:.1f}", f"{two:.1f}", f"{one / two:.2f}"] for name, (one, two) in seconds.items())
    table(["Run", "One core, s", "Two cores, s", "Ratio"], rows)


def start_up() -> None:
    sklearn = min(_python("-c", "import sklearn") for _ in range(5))
    with tempfile.TemporaryDirectory() as folder:
        with patch.dict(os.environ, NUMBA_CACHE_DIR=f"{folder}/compiled"):
            demos = {name: _command("demo", "--out", f"{folder}/{name}") for name in ("first demo", "demo")}
        commands = {"--help": ["--help"], "status": ["status", f"{folder}/demo"]}
        seconds = {name: min(_command(*words) for _ in range(5)) for name, words in commands.items()}
    rows = ([name, f"{own:.2f}", f"{own / sklearn:.2f}"] for name, own in (seconds | demos).items())
    table(["Command", "Seconds", "Against importing scikit-learn"], rows)


def _words(name: str) -> tuple[Examples, Examples, Hierarchy]:
    study = make_inputs(Settings(features="words"), *load(name)).study
    return (
        study.train["words"],
        study.test["words"],
        Hierarchy(study.given.parents, tuple(map(str, range(len(study.classes))))),
    )


def _linear(tree: Hierarchy) -> TopDownClassifier:
    return TopDownClassifier(tree, kernel="linear", C=1)


def _hiclass(train: Examples, tree: Hierarchy, jobs: int) -> LocalClassifierPerParentNode:
    return LocalClassifierPerParentNode(LinearSVC(), n_jobs=jobs).fit(as_matrix(train.x), levels(tree)[train.labels])


def _pairs(x: Matrix) -> list[list[tuple[int, float]]]:
    pairs = list(zip(x.indices.tolist(), x.data.tolist(), strict=True))
    return [pairs[start:end] for start, end in pairwise(x.indptr.tolist())]


def _evolve(*words: object) -> float:
    with tempfile.TemporaryDirectory() as folder:
        return _command("evolve", *words, "--out", f"{folder}/run")


def _command(*words: object) -> float:
    return _python("-m", "hiergen", *words)


def _python(*words: object) -> float:
    return timed(lambda: subprocess.run([sys.executable, *map(str, words)], check=True, capture_output=True))[1]
