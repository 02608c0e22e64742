"""What a job is asked, what it answers, and how it gets from one to the other."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hiergen.search.conclusion import Outcome, conclude
from hiergen.search.evolution.base import Individual
from hiergen.search.evolution.trials import Score, Trial
from hiergen.search.fitness.cache import Memo
from hiergen.search.problem import Problem
from hiergen.search.steps import evaluator_of, prepare
from hiergen.search.study import Study
from hiergen.storage import archive
from hiergen.storage.schema import stored
from hiergen.worker.instalments import Instalments

STUDY, PROBLEM, MEMO, PROBE = "study.npz", "problem.npz", "memo.npz", "probe.txt"


@stored("task-result")
@dataclass(frozen=True)
class TaskResult:
    task: str  # the digest of the task's file, so that a stray result is never taken for the right one
    answer: Any


@stored("scored")
@dataclass(frozen=True)
class Scored:
    scores: list[Score]
    memo: Memo
    setup_seconds: float  # of CPU, like the next
    tree_seconds: float
    memory_mb: int


@stored("prepare-task")
@dataclass(frozen=True)
class PrepareTask:
    def run(self, inputs: Path, threads: int) -> Problem:
        return prepare(archive.load(inputs / STUDY, Study), threads)


@stored("score-task")
@dataclass(frozen=True)
class ScoreTask:
    trials: list[Trial]
    cutoff: float | None
    seconds: float | None = None  # a pilot job scores only the trials that it reaches in this time

    def run(self, inputs: Path, threads: int) -> Scored:
        evaluator = evaluator_of(archive.load(inputs / PROBLEM, Problem), threads)
        if (inputs / MEMO).exists():
            evaluator.recall(archive.load(inputs / MEMO, Memo))
        setup, began = time.process_time(), time.monotonic()
        pieces = Instalments(self.seconds / 3, threads).of(self.trials) if self.seconds else [self.trials]
        scores: list[Score] = []
        for trials in pieces:
            before = time.process_time()
            scores += evaluator.score(trials, self.cutoff)
            pace = (time.process_time() - before) / len(trials)  # the last piece has the warmest cache
            if self.seconds and time.monotonic() - began > self.seconds:
                break
        for number, score in enumerate(scores, 1):
            print(f"tree {number}: {'cannot survive' if score.fitness is None else score.fitness}")
        return Scored(scores, evaluator.learned(), setup, pace, peak_memory_mb())


@stored("conclude-task")
@dataclass(frozen=True)
class ConcludeTask:
    finalists: list[Individual]

    def run(self, inputs: Path, threads: int) -> Outcome:
        return conclude(archive.load(inputs / PROBLEM, Problem), self.finalists, threads)


@stored("check-task")
@dataclass(frozen=True)
class CheckTask:
    """Proves that a node can load the libraries and read what it is sent."""

    def run(self, inputs: Path, threads: int) -> str:
        import sklearn  # noqa: F401

        return (inputs / PROBE).read_text()


Task = PrepareTask | ScoreTask | ConcludeTask | CheckTask


def peak_memory_mb() -> int:
    import resource  # not on every system that can coordinate

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
