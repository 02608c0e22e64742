"""The paper's search, against the paper's way of evaluating: plain LibSVM at each node. Times are CPU time."""

import resource
import time
from collections.abc import Sequence
from dataclasses import replace
from random import Random

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.svm import SVC

from benchmarks.common import THREADS, UNIVERSITIES, load, search, table, timed
from hiergen.arrays import Matrix
from hiergen.data import Dataset
from hiergen.models.voting import VotingTree
from hiergen.options.settings import Settings
from hiergen.parallel import parallel_map
from hiergen.run.coordinator import evolve
from hiergen.run.inputs import make_inputs
from hiergen.search.evolution.trials import Score, Trial
from hiergen.search.problem import Problem
from hiergen.search.steps import evaluator_of, prepare
from hiergen.solvers.binary import BinarySolver
from hiergen.tree.hierarchy import Hierarchy
from tests.reference import descend, plain_predict

METHODS = {
    "Flat": {"start": ("flat",), "generations": 0},
    "Linear Projection": {"start": ("projection",), "generations": 0},
    "HAA-style": {"search": "haa"},
    "Evolution": {},
    "Exhaustive": {"exhaustive": True},
}


def main() -> None:
    webkb()
    vocabulary()
    blurbs()
    full_scale()


def webkb() -> None:
    folds = [_webkb_fold(fold) for fold in range(len(UNIVERSITIES))]
    accuracies = np.array([accuracy for accuracy, _, _ in folds])
    cells = [[f"{valid:.1%} / {test:.1%}" for valid, test in fold] for fold in [*accuracies, accuracies.mean(axis=0)]]
    table(
        ["Validation / test", *METHODS],
        ([name, *row] for name, row in zip([*UNIVERSITIES, "mean"], cells, strict=True)),
    )
    table(["Fold", "Optimum", "All trees, s", "Plain, s a tree", "Ratio"], (speed for _, speed, _ in folds))
    table(
        ["Fold", "Worst", "Lower quartile", "Median", "Upper quartile", "Best", "Worse than flat"],
        (spread for _, _, spread in folds),
    )


def _webkb_fold(fold: int) -> tuple[list[tuple[float, float]], list[str], list[str]]:
    study = make_inputs(Settings("paper"), *load("webkb", fold)).study
    problems = {
        name: prepare(replace(study, settings=Settings("paper", **own)), THREADS) for name, own in METHODS.items()
    }
    problem = problems["Exhaustive"]
    evaluator, setup = timed(lambda: evaluator_of(problem, THREADS), time.process_time)
    (_, results), seconds = timed(lambda: search(problem, evaluator), time.process_time)
    best = [search(own, evaluator)[0].finalists[0] for own in problems.values()]
    train, test = problem.train, study.test["raw"]
    solver = BinarySolver(train.x, problem.learner.options, THREADS)
    voters = [VotingTree.train(member.tree, solver, train.x, train.labels, THREADS) for member in best]
    on_test = [np.mean(voter.predict(test.x, THREADS) == test.labels) for voter in voters]
    plain = plain_seconds(problem, Random(fold).sample(results, 2), "")
    ratio = plain * len(results) / (setup + seconds)
    fitness = np.array([score.fitness for _, score in results])
    spread = [*np.quantile(fitness, [0, 0.25, 0.5, 0.75, 1]), np.mean(fitness < best[0].fitness)]
    return (
        [(member.fitness, accuracy) for member, accuracy in zip(best, on_test, strict=True)],
        [UNIVERSITIES[fold], f"`{best[-1].tree}`", f"{setup + seconds:.0f}", f"{plain:.1f}", f"{ratio:,.0f}"],
        [UNIVERSITIES[fold], *(f"{value:.1%}" for value in spread)],
    )


def vocabulary(least_pages: Sequence[int] = (1, 2, 5)) -> None:
    """LibSVM's default gamma is one over the number of words, so it depends on whether rare words are kept."""

    def accuracies(fold: int, least: int) -> list[float]:
        train, valid, test = load("webkb", fold)
        counter = CountVectorizer(min_df=least, dtype=float).fit(train.texts("text"))
        counted = (replace(own, inputs=_counts(counter, own)) for own in (train, valid, test))
        found = evolve(make_inputs(Settings("paper"), *counted).study, THREADS)[0].summary["test"]["accuracy"]
        return [len(counter.vocabulary_), 100 * found["flat"], 100 * found["model"]]

    means = {least: np.mean([accuracies(fold, least) for fold in range(4)], axis=0) for least in least_pages}
    rows = ([least, f"{words:,.0f}", f"{flat:.1f}", f"{own:.1f}"] for least, (words, flat, own) in means.items())
    table(["Fewest pages with a word", "Words", "Flat", "Evolution"], rows)


def _counts(counter: CountVectorizer, rows: Dataset) -> Matrix:
    return sparse.csr_array(counter.transform(rows.texts("text")))


def blurbs(sample: int = 30) -> None:
    problem = _blurbs_problem(population=100, generations=10)
    (_, results), seconds = timed(lambda: search(problem, evaluator_of(problem, THREADS), True), time.process_time)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    drawn, ours = Random(0).sample(results, sample), seconds / len(results)
    rivals = {
        "plain LibSVM": plain_seconds(problem, drawn, problem.study.settings.svm),
        "SVC, precomputed": _svc_seconds(problem, drawn),
    }
    print(f"\n{len(results):,} distinct trees, at most {megabytes:,} MB")
    rows = ([name, f"{own:.3f}", f"{own / ours:.0f}"] for name, own in ({"hiergen": ours} | rivals).items())
    table(["Evaluator", "Core-seconds a tree", "Ratio"], rows)


def full_scale() -> None:
    """The paper's own setting. Then each survivor breeds twice over, to time a generation of 5,000 trees."""
    problem = _blurbs_problem(population=500, generations=3)
    (evolution, results), seconds = timed(
        lambda: search(problem, evaluator_of(problem, THREADS), True), time.process_time
    )
    doubled = replace(evolution, population=evolution.population * 2, generation=1, is_settled=False)
    round, breeding = timed(doubled.ask, time.process_time)
    share = breeding / (breeding + len(round.trials) * seconds / len(results))
    print(f"\nBreeding {len(round.trials):,} distinct trees takes {breeding:.1f} s, {share:.1%} of their generation")


def _blurbs_problem(population: int, generations: int) -> Problem:
    train, _, valid = load("lshtc-blurbs")
    settings = Settings("paper", svm="-t 0 -c 10", population=population, generations=generations)
    return prepare(make_inputs(replace(settings, features="words"), train, valid).study, THREADS)


def plain_seconds(problem: Problem, results: list[tuple[Trial, Score]], options: str) -> float:
    """The mean time for a tree. Plain LibSVM must also agree with each score."""
    train, valid = problem.train, problem.valid

    def evaluate(tree: Hierarchy) -> float:
        predicted = plain_predict(tree, train.x, train.labels, valid.x, options, problem.study.width)
        return float(np.mean(predicted == valid.labels))

    runs = parallel_map(lambda result: timed(lambda: evaluate(result[0].tree), time.thread_time), results, THREADS)
    for (accuracy, _), (_, score) in zip(runs, results, strict=True):
        assert score.fitness in (None, accuracy)
    return float(np.mean([seconds for _, seconds in runs]))


def _svc_seconds(problem: Problem, results: list[tuple[Trial, Score]]) -> float:
    train, valid = problem.train, problem.valid
    gram, across = problem.learner.options.kernel(train.x, train.x), problem.learner.options.kernel(valid.x, train.x)

    def node_rule(rows: np.ndarray, targets: np.ndarray, arrived: np.ndarray) -> np.ndarray:
        svc = SVC(C=problem.learner.options.cost, kernel="precomputed").fit(gram[np.ix_(rows, rows)], targets)
        return svc.predict(across[np.ix_(arrived, rows)])

    def seconds(result: tuple[Trial, Score]) -> float:
        return timed(lambda: descend(result[0].tree, train.labels, len(valid), node_rule), time.thread_time)[1]

    return float(np.mean(parallel_map(seconds, results, THREADS)))
