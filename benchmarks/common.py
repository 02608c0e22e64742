"""What the benchmarks share: the data sets, clocks, and Markdown tables."""

import json
import os
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TypeVar
from unittest.mock import patch

import numpy as np
from huggingface_hub import constants

from hiergen.data import Dataset
from hiergen.parallel import thread_count
from hiergen.run.inputs import read_datasets
from hiergen.search.evolution.base import Evolution
from hiergen.search.evolution.trials import Score, Trial
from hiergen.search.fitness.evaluator import Evaluator
from hiergen.search.problem import Problem

T = TypeVar("T")

THREADS = thread_count(None)
UNIVERSITIES = ("cornell", "texas", "washington", "wisconsin")
FILES = {  # training rows, test rows, taxonomy
    "lshtc-pages": ("train.svm.gz", "test.svm.gz", "taxonomy.txt"),
    "lshtc-blurbs": ("train.svm.gz", "valid.svm.gz", "taxonomy.txt"),
    "wikivitals": ("train.jsonl.gz", "test.jsonl.gz", None),
    "clinc150": ("train.csv", "test.csv", "taxonomy.csv"),
    "imclef07a": ("train.arff.gz", "test.arff.gz", None),
    "diatoms": ("train.arff.gz", "test.arff.gz", None),
    "enron": ("train.arff.gz", "test.arff.gz", None),
    "rcv1": ("train1.svm.gz", "test1.svm.gz", "taxonomy.csv"),
    "naics": ("train.csv.gz", "test.csv.gz", "taxonomy.csv"),
    **dict.fromkeys(
        ["banking77-10", "employees", "games", "products", "ecoicop", "csldcp"], ("train.csv.gz", "test.csv.gz", None)
    ),
}
_LEVELS = {"label": ("Cat1", "Cat2", "Cat3")}
_READING = {"products": _LEVELS, "products, grouped": _LEVELS | {"group": "Title"}}


def data_folder() -> Path:
    return Path(os.environ["HIERGEN_DATA"])


def load(name: str, fold: int = 0) -> tuple[Dataset, Dataset | None, Dataset | None]:
    """Training, validation and test rows. Only WebKB has folds, and validation rows."""
    if name == "webkb":
        pages, _, _ = read_datasets({"ignore": ("university",)}, data_folder() / "webkb/pages.csv.gz")
        university = np.array(pages.column("university").to_pylist())
        is_test, is_valid = (university == UNIVERSITIES[(fold + step) % 4] for step in (0, 1))
        return pages.take(~is_test & ~is_valid), pages.take(is_valid), pages.take(is_test)
    if name == "wikivitals, all named":  # as an owner's taxonomy would, it lists the classes that have no training row
        train, _, test = load("wikivitals")
        own = read_datasets({}, data_folder() / "wikivitals" / FILES["wikivitals"][1])[0].taxonomy
        return (
            replace(train, taxonomy=train.taxonomy.with_categories(map(own.category, range(len(own.names))))),
            None,
            test,
        )
    reading, name = _READING.get(name, {}), name.removesuffix(", grouped")
    train, test, taxonomy = (data_folder() / name / file if file else None for file in FILES[name])
    return read_datasets(reading, train, None, test, taxonomy)


def search(
    problem: Problem, evaluator: Evaluator, verbose: bool = False
) -> tuple[Evolution, list[tuple[Trial, Score]]]:
    evolution, results = problem.start(), []
    if verbose:
        table(["Generation", "New trees", "Best fitness", "Depth", "Seconds", "Core-seconds", "Breeding"], [])
    while (asked := timed(evolution.ask, time.process_time))[0]:
        (round, breeding), wall, cpu = asked, time.perf_counter(), time.process_time()
        scores = evaluator.score(round.trials, round.cutoff)
        record = evolution.tell(round, scores)
        results += zip(round.trials, scores, strict=True)
        wall, cpu = time.perf_counter() - wall + breeding, time.process_time() - cpu + breeding
        if verbose:
            line = "| {generation} | {evaluated:,} | {best_fitness:.4f} | {depth} |".format(**record)
            print(f"{line} {wall:.0f} | {cpu:.0f} | {breeding / cpu:.1%} |", flush=True)
    return evolution, results


def timed(work: Callable[[], T], clock: Callable[[], float] = time.perf_counter) -> tuple[T, float]:
    start = clock()
    return work(), clock() - start


@contextmanager
def nothing_encoded() -> Iterator[None]:
    """With an empty cache of embeddings, here and in child processes. The encoders stay where they are."""
    with (
        tempfile.TemporaryDirectory() as empty,
        patch.dict(os.environ, XDG_CACHE_HOME=empty, HF_HOME=constants.HF_HOME),
    ):
        yield


def accuracies_of(run: Path) -> dict[str, float]:
    """Each contestant's, on a finished run's test rows."""
    return json.loads((run / "summary.json").read_text())["test"]["accuracy"]


def children_time() -> float:
    """A clock for `timed`: the CPU seconds of the processes that this one has started and waited for."""
    return sum(os.times()[2:4])


def fastest(work: Callable[[], T]) -> tuple[T, float]:
    """The best of three tries, or of as many as begin within five seconds."""
    runs = [timed(work)]
    while len(runs) < 3 and sum(seconds for _, seconds in runs) < 5:
        runs.append(timed(work))
    return min(runs, key=lambda run: run[1])


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n| {' | '.join(map(str, header))} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
