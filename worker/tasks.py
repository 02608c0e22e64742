"""What a job is asked, what it answers, and how it gets from one to the other."""

import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from hiergen.arrays import Array
from hiergen.encoders.runtime import open_encoder
from hiergen.models.solved import BinaryProblems, Solved
from hiergen.models.training import TreeTrainer
from hiergen.models.tuning import Point
from hiergen.options import reading  # noqa: F401 (so that the tag in a shard is known)
from hiergen.parallel import parallel_map
from hiergen.search.conclusion import Outcome, account, conclude
from hiergen.search.evolution.base import Individual
from hiergen.search.evolution.trials import Score, Trial
from hiergen.search.fitness.cache import Memo
from hiergen.search.problem import Problem
from hiergen.search.steps import draw_rows, evaluator_of, prepare
from hiergen.search.strategies.default import Chosen, Final
from hiergen.search.study import Study
from hiergen.search.tuning import Losses, Tuner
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


@stored("encode-task")
@dataclass(frozen=True)
class EncodeTask:
    encoder: str  # a folder among the inputs
    texts: list[str]

    def run(self, inputs: Path, threads: int) -> Array:
        return open_encoder(inputs / self.encoder)(self.texts, threads)


@stored("tune-task")
@dataclass(frozen=True)
class TuneTask:
    points: list[Any]

    def run(self, inputs: Path, threads: int) -> Losses:
        study, points = archive.load(inputs / STUDY, Study), [Point(*own) for own in self.points]
        return dict(zip(points, parallel_map(Tuner(study, draw_rows(study)[2], {}).loss, points, threads), strict=True))


@stored("prepare-task")
@dataclass(frozen=True)
class PrepareTask:
    known: Losses = field(default_factory=dict)

    def run(self, inputs: Path, threads: int) -> Problem:
        return prepare(archive.load(inputs / STUDY, Study), threads, self.known)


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


@stored("fit-task")
@dataclass(frozen=True)
class FitTask:
    problems: BinaryProblems
    is_final: bool  # or it is for the choice

    def run(self, inputs: Path, threads: int) -> Solved:
        problem, view = archive.load(inputs / PROBLEM, Problem), self.problems.view
        final = Final(replace(problem, members={view: problem.learners[view]}), threads)
        return (final.trainer if self.is_final else final.trial_trainer).solve(self.problems)


@stored("choose-task")
@dataclass(frozen=True)
class ChooseTask:
    finalists: list[Individual]
    solved: str  # a folder among the inputs, with the results of fit tasks

    def run(self, inputs: Path, threads: int) -> Chosen:
        final = Final(archive.load(inputs / PROBLEM, Problem), threads)
        _recall(final.trial_trainer, inputs / self.solved)
        return final.choose(self.finalists)


@stored("conclude-task")
@dataclass(frozen=True)
class ConcludeTask:
    finalists: list[Individual]
    chosen: Chosen | None = None
    solved: str | None = None

    def run(self, inputs: Path, threads: int) -> Outcome:
        problem = archive.load(inputs / PROBLEM, Problem)
        if not self.chosen:
            return conclude(problem, self.finalists, threads)
        final = Final(problem, threads)
        if self.solved:
            _recall(final.trainer, inputs / self.solved)
        return account(problem, self.finalists, final.train(self.chosen), threads)


@stored("predict-task")
@dataclass(frozen=True)
class PredictTask:
    shards: list[dict[str, Any]]
    options: dict[str, Any]

    def run(self, inputs: Path, threads: int) -> list[dict[str, list[Any]]]:
        from hiergen.worker.prediction import predict  # the readers' libraries would slow the start of every other job

        return predict(inputs, self.shards, self.options, threads)


@stored("check-task")
@dataclass(frozen=True)
class CheckTask:
    """Proves that a node can load the libraries and read what it is sent."""

    def run(self, inputs: Path, threads: int) -> str:
        import sklearn  # noqa: F401

        return (inputs / PROBE).read_text()


Task = EncodeTask | TuneTask | PrepareTask | ScoreTask | FitTask | ChooseTask | ConcludeTask | PredictTask | CheckTask


def _recall(trainer: TreeTrainer, folder: Path) -> None:
    """A replay finds none of the results, and solves their problems itself."""
    for result in folder.glob("*"):
        trainer.recall(archive.load(result, TaskResult).answer)


def peak_memory_mb() -> int:
    import resource  # not on every system that can coordinate

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
