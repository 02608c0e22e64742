"""A model at work: coding at a promised precision, finding wrong labels, refitting and serving."""

import json
import re
import subprocess
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
from cleanlab.rank import get_label_quality_scores
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.svm import LinearSVC

from benchmarks.accuracy import RAW_SETS, UNSEEN_SETS
from benchmarks.common import THREADS, load, nothing_encoded, table, timed
from benchmarks.runs import default_run
from benchmarks.usual import embeddings, terms, untuned_logistic
from hiergen.data import Dataset
from hiergen.models.model import Model
from hiergen.options.settings import Settings
from hiergen.report.evaluation import evaluate
from hiergen.report.predictions import Predictor
from hiergen.run import refitting
from hiergen.run.coordinator import evolve
from hiergen.run.inputs import make_inputs

PRECISION = 0.95
CLIENTS, REQUESTS = 32, 3_000


def main() -> None:
    precision()
    peers_coverage()
    wrong_labels()
    refit()
    server()


def precision(sets: Sequence[str] = (*RAW_SETS, *UNSEEN_SETS, "products, grouped")) -> None:
    def row(name: str) -> list[str]:
        _, _, test = load(name)
        answers = Predictor(Model.load(default_run(name).folder), THREADS, precision=PRECISION)(test)
        is_right, is_safe = np.equal(answers["label"], test.single_labels()), np.logical_not(answers["review"])
        return [name, f"{is_safe.mean():.1%}", f"{is_right[is_safe].mean():.1%}" if is_safe.any() else ""]

    table(["Set", "Test rows that need no review", "Right among those"], map(row, sets))


def peers_coverage(name: str = "naics") -> None:
    """A peer's threshold is chosen on the test rows themselves, on its best score or on that score's lead."""
    train, _, test = load(name)
    meanings, y, words = embeddings(train, ["text"]), train.single_labels(), terms(train, ["text"])
    logistic = untuned_logistic(meanings(train), train)
    peers = {
        "Encoder, logistic": logistic.predict_proba(meanings(test)),
        "Linear SVM": LinearSVC().fit(words(train), y).decision_function(words(test)),
    }

    def coverage(scores: np.ndarray) -> str:
        is_right = logistic.classes_[scores.argmax(axis=1)] == test.single_labels()
        (second, best) = np.sort(scores).T[-2:]
        counts = np.arange(len(test)) + 1
        enough = (np.cumsum(is_right[np.argsort(-own)]) >= PRECISION * counts for own in (best, best - second))
        return f"{max(counts[own].max(initial=0) for own in enough) / len(test):.1%}"

    table(["Peer", "Test rows that need no review"], ([who, coverage(own)] for who, own in peers.items()))


def wrong_labels(sets: Sequence[str] = ("clinc150", "naics")) -> None:
    """Average precision, with 5% of the labels replaced. cleanlab gets the better of its two scores."""

    def rows(name: str) -> list[list[str]]:
        train = load(name)[0]
        x = embeddings(train, ["text"])(train)
        return [
            [name, by, *precisions(x, *_spoilt(train, by_sibling))]
            for by, by_sibling in (("any class", False), ("a sibling", True))
        ]

    def precisions(x: np.ndarray, train: Dataset, is_wrong: np.ndarray) -> tuple[str, str]:
        ours = evolve(make_inputs(Settings(), train).study)[0].findings.answers.doubts
        y = np.unique(train.single_labels(), return_inverse=True)[1]
        folds, peer = KFold(5, shuffle=True, random_state=0), LogisticRegression(C=10, max_iter=300)
        probabilities = cross_val_predict(peer, x, y, cv=folds, method="predict_proba", n_jobs=THREADS)
        qualities = (
            get_label_quality_scores(y, probabilities, method=own) for own in ("self_confidence", "normalized_margin")
        )
        theirs = max(average_precision_score(is_wrong, -own) for own in qualities)
        return f"{average_precision_score(is_wrong, ours):.3f}", f"{theirs:.3f}"

    table(["Set", "Replaced by", "review.csv", "cleanlab"], (row for name in sets for row in rows(name)))


def refit(sets: Sequence[str] = ("banking77-10", "wikivitals")) -> None:
    """The old model lacks five classes and an eleventh of the other rows. It was made with nothing encoded yet.

    So the refit has to encode the new rows. Then both are timed again on all rows, with every text in the cache.
    """

    def row(name: str) -> list[str]:
        (train, _, test), rng = load(name), np.random.default_rng(0)
        labels = np.array(train.single_labels())
        is_old = ~np.isin(labels, rng.choice(np.unique(labels), 5, replace=False)) & (rng.random(len(train)) > 1 / 11)
        _evolved(train.take(slice(200)))  # loads the libraries
        with nothing_encoded():
            old, first = timed(lambda: _evolved(train.take(is_old), new_classes=False), time.process_time)
            (new, _), short = timed(lambda: refitting.refit(old, train.take(slice(None)), THREADS), time.process_time)
            evolved, anew = timed(lambda: _evolved(train), time.process_time)
            again = timed(lambda: refitting.refit(old, train.take(slice(None)), THREADS), time.process_time)[1]
        accuracies = (f"{evaluate(own, test, None, THREADS)['accuracy']:.1%}" for own in (old, new, evolved))
        return [name, f"{short / first:.2f}", f"{again / anew:.2f}", *accuracies]

    table(
        ["Set", "CPU time, over the first evolve's", "With all texts cached", "Old model", "Refitted", "Evolved anew"],
        map(row, sets),
    )


def server(name: str = "banking77-10") -> None:
    """Each client sends one new text after another. The memory is the server's, after each third of the requests."""
    folder, test = default_run(name).folder, load(name)[2].take(slice(REQUESTS))
    words = [sys.executable, "-m", "hiergen", "serve", folder, "--port", "0"]
    with nothing_encoded(), subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as process:
        try:
            port = int(next(filter(None, (re.search(r"127\.0\.0\.1:(\d+)", line) for line in process.stderr)))[1])
            alone = [timed(lambda text=text: _ask(port, text))[1] for text in test.texts("text")[:100]]
            results, memory = [], []
            with ThreadPoolExecutor(CLIENTS) as clients:
                for texts in np.array_split(test.texts("text"), 3):
                    results += clients.map(lambda text: timed(lambda: _ask(port, text)), texts)
                    memory.append(
                        int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) // 1024
                    )
        finally:
            process.terminate()
    labels, seconds = zip(*results, strict=True)
    differing = np.count_nonzero(Model.load(folder).predict(test.texts("text")) != labels)
    latencies = (f"{1000 * own:.0f}" for own in (np.median(alone), *np.quantile(seconds, [0.5, 0.99])))
    table(
        ["Differing answers", "One client, ms", "Median, ms", "99th percentile", "MB"],
        [[differing, *latencies, memory]],
    )


def _ask(port: int, text: str) -> str:
    connection = HTTPConnection("127.0.0.1", port)
    connection.request("POST", "/predict", json.dumps([{"text": text}]), {"Content-Type": "application/json"})
    return json.load(connection.getresponse())["predictions"][0]["label"]


def _evolved(train: Dataset, new_classes: bool = True) -> Model:
    outcome, _ = evolve((inputs := make_inputs(Settings(), train, new_classes=new_classes)).study)
    return inputs.model(outcome.view, outcome.classifier, outcome.tree)


def _spoilt(train: Dataset, by_sibling: bool) -> tuple[Dataset, np.ndarray]:
    rng, labels = np.random.default_rng(1000), train.single_labels()
    tree = train.taxonomy.hierarchy(sorted(set(labels)))
    is_wrong = rng.random(len(labels)) < 0.05
    for row in np.flatnonzero(is_wrong):
        leaf = tree.classes.index(labels[row])
        others = [own for own in tree.leaves(tree.parents[leaf] if by_sibling else tree.root) if own != leaf]
        labels[row] = tree.classes[rng.choice(others)]
    return replace(train, labels=[(label,) for label in labels]), is_wrong
