"""The paper's analyses and its open questions, on diatoms and wikivitals. Test accuracy is only reported."""

import time
from collections import defaultdict
from dataclasses import replace

import numpy as np

from benchmarks.common import THREADS, load, search, table, timed
from hiergen.models.sampling import hold_out
from hiergen.options.settings import GUIDED_OPERATORS, Settings
from hiergen.run.coordinator import evolve
from hiergen.run.inputs import make_inputs
from hiergen.search.evolution.guided import STANDARD_ERRORS
from hiergen.search.evolution.trials import Trial
from hiergen.search.fitness.evaluator import Evaluator
from hiergen.search.problem import Problem
from hiergen.search.steps import evaluator_of, prepare
from hiergen.search.strategies.default import Final
from hiergen.search.study import Study
from hiergen.tree.operators import CROSSOVERS, MUTATIONS

SEEDS = (0, 1, 2)
PAPER = Settings("paper", svm="-t 0 -c 10", prune=False)
VARIANTS = {
    "guided": {},
    "adaptive rates": {"adaptive": True},
    "edits alone": {"operators": tuple(name for name in GUIDED_OPERATORS if name != "regroup")},
    "regrouping alone": {"operators": ("regroup",)},
    "the paper's operators": {"search": "genetic", "population": 12, "generations": 5},
    "HAA-style": {"search": "haa", "generations": 10},
    "binary trees": {"max_children": 2},
    "no search": {"generations": 0},
}


def main() -> None:
    papers_analyses()
    open_questions()


def papers_analyses() -> None:
    """The paper's search on 36 classes, as in its toy set: the largest of wikivitals."""
    study = _toy_study()
    runs = [evolve(replace(study, settings=replace(PAPER, seed=seed)))[1] for seed in SEEDS]
    columns = ("generation", "evaluated", "best_fitness", "mean_depth", "mean_degree")
    shown = runs[0][:: max(len(runs[0]) // 6, 1)]
    table(columns, ([f"{record[column]:.3g}" for column in columns] for record in shown))
    _gains([record for run in runs for record in run])
    ranks = np.array([max(pair) for run in runs for record in run for pair in record["parent_ranks"]])
    table(
        ["Survivors kept", 10, 25, 50, 75],
        [["Top-five trees still bred", *(f"{np.mean(ranks < k):.0%}" for k in (10, 25, 50, 75))]],
    )
    subsets = {
        "all": (),
        "mutations": (*MUTATIONS,),
        "crossovers": (*CROSSOVERS,),
        "swap": ("swap",),
        "structural": ("structural",),
    }
    variants = {f"operators: {name}": {"operators": own} for name, own in subsets.items()}
    variants |= {f"population {size}": {"population": size} for size in (10, 30, 300)}
    table(
        ["Search", "Generations", "Validation", "Test", "Flat, test"],
        ([name, *_paper_run(study, own)] for name, own in variants.items()),
    )


def _toy_study() -> Study:
    train, _, test = load("wikivitals")
    names, counts = np.unique(train.single_labels(), return_counts=True)
    largest = names[np.argsort(-counts, kind="stable")[:36]]
    train, test = (rows.take(np.isin(rows.single_labels(), largest)) for rows in (train, test))
    return replace(make_inputs(replace(PAPER, features="words"), train, None, test).study, given=None)


def _gains(records: list[dict]) -> None:
    by_operator = defaultdict(list)
    for record in records:
        for name, own in record["operators"].items():
            by_operator[name].append([own[key] for key in ("scored", "better", "mean", "min", "max")])
    lines = []
    for name, rows in by_operator.items():
        scored, better, mean, low, high = np.transpose(rows)
        gains = (np.average(mean, weights=scored), low.min(), high.max())
        lines.append([name, f"{better.sum() / scored.sum():.0%}", *(f"{100 * gain:+.1f}" for gain in gains)])
    table(["Operator", "Better than parent", "Mean gain, points", "Worst", "Best"], lines)


def _paper_run(study: Study, changes: dict) -> list[str]:
    runs = [evolve(replace(study, settings=replace(PAPER, seed=seed, prune=True, **changes))) for seed in SEEDS]
    on_test = [outcome.summary["test"]["accuracy"] for outcome, _ in runs]
    figures = (
        [records[-1]["best_fitness"] for _, records in runs],
        *([own[who] for own in on_test] for who in ("model", "flat")),
    )
    return [
        f"{np.mean([len(records) - 1 for _, records in runs]):.0f}",
        *(f"{np.mean(own):.1%}" for own in figures),
    ]


def open_questions() -> None:
    """The single tree, under --max-children 16, where the search has most to do."""
    settings = Settings(max_children=16, single_tree=True, search="guided", encoder="none", names=False)
    problems = {name: prepare(make_inputs(settings, *load(name)).study, THREADS) for name in ("diatoms", "wikivitals")}
    rows = (
        [variant, *(_variant(problem, changes) for problem in problems.values())]
        for variant, changes in VARIANTS.items()
    )
    table(["Held out / test, core-seconds", *problems], rows)
    table(
        ["Screening on half the rows", "Good edits kept", "Time"],
        ([name, *_screening(own)] for name, own in problems.items()),
    )


def _variant(problem: Problem, changes: dict) -> str:
    problem = replace(problem, study=replace(problem.study, settings=replace(problem.study.settings, **changes)))
    if "max_children" in changes:
        problem = prepare(problem.study, THREADS)
    (evolution, _), seconds = timed(lambda: search(problem, evaluator_of(problem, THREADS)), time.process_time)
    result = Final(replace(problem, study=replace(problem.study, test=None)), THREADS).among(evolution.finalists)
    test = problem.study.test[problem.learners]
    held_out = np.mean(result.on_valid["model"] == problem.valid.labels)
    return f"{held_out:.1%} / {np.mean(result.classifiers['model'].predict(test.x) == test.labels):.1%}, {seconds:.0f}"


def _screening(problem: Problem) -> list[str]:
    """Evaluate a generation on half the rows first, and in full only the edits that gained there."""
    evolution, evaluator = problem.start(), evaluator_of(problem, THREADS)
    evolution.tell(seeds := evolution.ask(), evaluator.score(seeds.trials))
    trials, labels = [trial for trial in evolution.ask().trials if trial.rival], problem.train.labels[problem.sample]
    half = np.delete(
        problem.sample,
        hold_out(labels, problem.train.groups[problem.sample], len(labels) // 2, np.random.default_rng(0))[0],
    )

    def gains(evaluator: Evaluator) -> tuple[np.ndarray, np.ndarray]:
        scores, before = evaluator.score(trials), evaluator.score([Trial(trial.rival) for trial in trials])
        return np.array([new.fitness - old.fitness for new, old in zip(scores, before, strict=True)]), np.array(
            [new.noise for new in scores]
        )

    (full, noise), seconds = timed(lambda: gains(evaluator), time.process_time)
    (rough, _), rough_seconds = timed(
        lambda: gains(evaluator_of(replace(problem, sample=half), THREADS)), time.process_time
    )
    good = full > STANDARD_ERRORS * noise
    return [
        f"{(rough[good] > 0).sum()} of {good.sum()}",
        f"{rough_seconds / seconds + np.mean(rough > 0):.0%}",
    ]
