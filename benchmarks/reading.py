"""How fast files are read and texts become features, beside the libraries that people would otherwise use."""

import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, load_svmlight_file
from sklearn.feature_extraction.text import TfidfVectorizer

from benchmarks.common import table, timed
from hiergen.data import read_dataset
from hiergen.features import fit_view

ROWS = 100_000


def main() -> None:
    random = np.random.default_rng(0)
    labels = random.integers(100, size=ROWS)
    table(["Work, on 100,000 generated rows", "Peer", "Peer, CPU s", "hiergen, CPU s", "Ratio"], [])
    with TemporaryDirectory() as name:
        svm, numbers, texts = (Path(name) / file for file in ("rows.svm", "numbers.csv", "texts.csv"))
        rows = sparse.random(ROWS, 50_000, density=0.0015, rng=random, format="csr")
        dump_svmlight_file(rows, labels, str(svm))
        pd.DataFrame(random.normal(size=(ROWS, 50)).round(5)).assign(label=labels).to_csv(numbers, index=False)
        words = (random.zipf(1.3, (ROWS, 40)) % 50_000).tolist()
        sentences = [" ".join(f"word{word}" for word in row) for row in words]
        pd.DataFrame({"text": sentences, "label": labels}).to_csv(texts, index=False)

        _compare(
            "LIBSVM, 75 features a row", "scikit-learn", lambda: load_svmlight_file(svm), lambda: read_dataset(svm)
        )
        _compare(
            "CSV of 50 numbers, to a matrix",
            "pandas",
            lambda: pd.read_csv(numbers).to_numpy(),
            lambda: _features(numbers, "raw"),
        )
        _compare(
            "CSV of 40-word texts, to TF-IDF",
            "pandas and scikit-learn",
            lambda: TfidfVectorizer(sublinear_tf=True).fit_transform(pd.read_csv(texts)["text"]),
            lambda: _features(texts, "words"),
        )


def _features(path: Path, recipe: str) -> Any:
    rows = read_dataset(path)
    return fit_view(rows, recipe).transform(rows)


def _compare(work: str, peer: str, theirs: Callable[[], object], ours: Callable[[], object]) -> None:
    slow, fast = (min(timed(own, time.process_time)[1] for _ in range(2)) for own in (theirs, ours))
    print(f"| {work} | {peer} | {slow:.2f} | {fast:.2f} | {slow / fast:.1f} |")
