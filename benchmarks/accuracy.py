"""Default runs against peers, against the given taxonomy, and against their own seeds. Test accuracy, in %."""

import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from benchmarks import peers, usual
from benchmarks.common import THREADS, load, nothing_encoded, search, table, timed
from benchmarks.runs import default_run
from hiergen.data import Dataset
from hiergen.models.model import Model
from hiergen.options.settings import Settings
from hiergen.report.predictions import Predictor
from hiergen.run.inputs import make_inputs
from hiergen.search.conclusion import account
from hiergen.search.evolution.base import Evolution
from hiergen.search.evolution.guided import Guided
from hiergen.search.evolution.seeds import CLUSTERINGS
from hiergen.search.problem import Problem
from hiergen.search.steps import evaluator_of, prepare
from hiergen.search.strategies.base import Classifier
from hiergen.search.strategies.default import Final
from hiergen.tree.hierarchy import Hierarchy

SETS = ("webkb", "diatoms", "wikivitals", "lshtc-pages", "imclef07a", "clinc150")
RAW_SETS = (
    "banking77-10",
    "wikivitals",
    "wikivitals, all named",
    "clinc150",
    "naics",
    "employees",
    "games",
    "webkb",
    "diatoms",
    "lshtc-pages",
    "imclef07a",
)
UNSEEN_SETS = ("products", "ecoicop", "csldcp")  # no design was tried on these
SEEDS = (0, 1, 2)  # on WebKB, each seed also takes its own fold
PEERS = ("flat SVM", "HiClass", "napkinXC")

Figures = dict[str, float]


def main() -> None:
    default()
    against_usual()
    against_usual(UNSEEN_SETS)
    limited()


def default(sets: Sequence[str] = SETS) -> None:
    runs = {name: _default_runs(name) for name in sets}
    means = {name: _mean(own) for name, own in runs.items()}
    for figures in means.values():
        figures["best peer"] = max(figures[peer] for peer in PEERS)
    _compare(means, [*PEERS, "flat", "model"], [("model", "best peer"), ("model", "flat")])
    _compare(means, ["given", "evolved"], [("evolved", "given")])
    _compare(
        means,
        ["model, no search", "model", "evolved, no search", "evolved"],
        [("model", "model, no search"), ("evolved", "evolved, no search")],
    )
    line = "{low:.1f} to {high:.1f}, {model:.1f}".format_map
    rows = ([name, *map(line, own), f"{max(run['seconds'] for run in own):.0f}"] for name, own in runs.items())
    table(["Set", *(f"Seed {seed}: predicted, found" for seed in SEEDS), "Longest run, s"], rows)


def against_usual(sets: Sequence[str] = RAW_SETS) -> None:
    """One seed. Prediction is timed from raw rows, in CPU seconds, once each has answered some other rows."""

    def row(name: str) -> list[str]:
        (train, _, test), (folder, summary, seconds) = load(name), default_run(name)
        ours, trained = summary["test"]["accuracy"]["model"], {who: fit() for who, fit in usual.peers(train).items()}
        rivals = {who: np.mean(predict(test) == test.single_labels()) for who, predict in trained.items()}
        listed, best = ", ".join(f"{who} {100 * own:.1f}" for who, own in rivals.items()), max(rivals, key=rivals.get)
        saved = (ours - rivals[best]) / (1 - rivals[best])
        predictors = trained[best], Predictor(Model.load(folder), THREADS)
        theirs, own = (_seconds_to_predict(predict, train, test) for predict in predictors)
        return [name, listed, f"{100 * ours:.1f}", f"{saved:.1%}", f"{theirs / own:.2f}", f"{seconds:.0f}"]

    table(["Set", "Peers", "hiergen", "Fewer errors than the best", "Times its rate", "Seconds"], map(row, sets))


def _seconds_to_predict(predict: Callable[[Dataset], object], train: Dataset, test: Dataset) -> float:
    with nothing_encoded():
        predict(train.take(slice(100)))
        return timed(lambda: predict(test.take(slice(None, None, 1 + len(test) // 1_500))), time.process_time)[1]


def limited(sets: Sequence[str] = SETS[1:]) -> None:
    """With at most 16 children a node. WebKB has too few classes for that to matter."""
    means = {name: _mean([_limited_run(name, seed) for seed in SEEDS]) for name in sets}
    for figures in means.values():
        figures["best clustering"] = max(figures.get(name, 0) for name in CLUSTERINGS)
    columns = [*CLUSTERINGS, "evolved, no search", "evolved"]
    _compare(means, columns, [("evolved", "best clustering"), ("evolved", "evolved, no search")])


def _default_runs(name: str) -> list[Figures]:
    runs: list[Figures] = []
    rivals: dict[object, Figures] = {}
    for seed in SEEDS:
        start = time.perf_counter()
        problem = prepare(
            make_inputs(Settings(seed=seed, search="guided", encoder="none", names=False), *load(name, seed)).study,
            THREADS,
        )
        evolution, final = search(problem, evaluator_of(problem, THREADS))[0], Final(problem, THREADS)
        summary = account(problem, evolution.finalists, final.among(evolution.finalists), THREADS).summary
        figures = {"seconds": time.perf_counter() - start}
        figures |= {who: 100 * value for who, value in summary["test"]["accuracy"].items() if value}
        figures["low"], figures["high"] = (100 * end for end in summary["valid"]["interval"]["model"])
        figures |= _without_search(problem, evolution, final)
        del final
        if (key := (problem.view, seed if name == "webkb" else 0)) not in rivals:
            rivals[key] = _peers(problem)
        runs.append(figures | rivals[key])
        print(name, seed, problem.view, summary["learner"], summary["model"], runs[-1], file=sys.stderr)
    return runs


def _limited_run(name: str, seed: int) -> Figures:
    problem = prepare(
        make_inputs(
            Settings(seed=seed, max_children=16, search="guided", single_tree=True, encoder="none", names=False),
            *load(name),
        ).study,
        THREADS,
    )
    problem = replace(problem, study=replace(problem.study, given=None))  # it is a seed here, and no rival
    evolution, final = search(problem, evaluator_of(problem, THREADS))[0], Final(problem, THREADS)
    singles = {seed.origin: final.trainer.blend([seed.tree]) for seed in problem.seeds if seed.origin in CLUSTERINGS}
    figures = {who: _accuracy(problem, blend) for who, blend in singles.items()}
    figures["evolved"] = _accuracy(problem, final.among(evolution.finalists).classifiers["evolved"])
    figures |= _without_search(problem, evolution, final)
    print(name, seed, figures, file=sys.stderr)
    return figures


def _without_search(problem: Problem, evolution: Evolution, final: Final) -> Figures:
    """What `--generations 0` gives: the final among the founders of the lines of descent."""
    assert isinstance(evolution, Guided)
    classifiers = final.among(
        [lineage.founder for lineage in evolution.lineages if lineage.founder.origin != "regroup"]
    ).classifiers
    return {f"{who}, no search": _accuracy(problem, classifiers[who]) for who in ("model", "evolved")}


def _peers(problem: Problem) -> Figures:
    study, test = problem.study, problem.study.test[problem.view]
    given = study.given or Hierarchy.flat(study.classes)
    predictions = peers.predictions(problem.train, problem.valid if study.valid else None, test.x, given)
    return {who: 100 * float(np.mean(own == test.labels)) for who, own in predictions.items()}


def _accuracy(problem: Problem, classifier: Classifier) -> float:
    test = problem.study.test[problem.learners]
    return 100 * float(np.mean(classifier.predict(test.x, THREADS) == test.labels))


def _mean(runs: list[Figures]) -> Figures:
    return {who: float(np.mean([run[who] for run in runs if who in run])) for who in runs[0]}


def _compare(means: dict[str, Figures], columns: list[str], duels: list[tuple[str, str]]) -> None:
    """Accuracies, and for each duel the share of the second's errors that the first avoids."""
    means = {name: own for name, own in means.items() if own.keys() >= set(columns)}
    saved = {name: [(own[a] - own[b]) / (100 - own[b]) for a, b in duels] for name, own in means.items()}
    saved["mean"] = np.mean(list(saved.values()), axis=0).tolist()
    table(
        ["Set", *columns, *(f"Fewer errors: {a} than {b}" for a, b in duels)],
        (
            [
                name,
                *(f"{means[name][who]:.1f}" if name in means else "" for who in columns),
                *(f"{share:.1%}" for share in own),
            ]
            for name, own in saved.items()
        ),
    )
