"""The one loop of every search: ask, evaluate, tell, journal."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Protocol

from hiergen.arrays import Array
from hiergen.features.embeddings import Embedding
from hiergen.parallel import thread_count
from hiergen.run.journal import Checkpoint, Journal, Record
from hiergen.run.local import LocalBackend
from hiergen.run.progress import Progress
from hiergen.search.conclusion import Outcome
from hiergen.search.evolution.trials import Round, Score
from hiergen.search.problem import Problem
from hiergen.search.study import Study


class Backend(Protocol):
    """Does the heavy steps of a search, here or elsewhere."""

    def encode(self, view: str, embedding: Embedding, texts: list[str]) -> Array: ...

    def prepare(self, study: Study) -> Problem: ...

    def score(self, problem: Problem, round: Round) -> Iterator[list[Score]]:
        """The scores of the round's trials, in order and in as many instalments as suits."""

    def conclude(self, problem: Problem, checkpoint: Checkpoint) -> Outcome: ...


def evolve(study: Study, jobs: int | None = None, verbose: bool = False) -> tuple[Outcome, list[Record]]:
    """Search on this machine, in memory."""
    with Progress(verbose) as progress:
        return coordinate(study, LocalBackend(thread_count(jobs), progress), Journal(), progress)


def coordinate(study: Study, backend: Backend, journal: Journal, progress: Progress) -> tuple[Outcome, list[Record]]:
    """Carry the search from wherever the journal left it to its end."""
    if (problem := journal.problem()) is None:
        progress.begin("Tuning and baselines")
        journal.keep_problem(problem := backend.prepare(study))
    checkpoint = journal.checkpoint() or Checkpoint(problem.start())
    while _has_time(study, checkpoint) and (round := checkpoint.evolution.ask()):
        record = checkpoint.evolution.tell(round, _evaluate(problem, round, backend, journal, progress))
        checkpoint.records.append(record | {"seconds": journal.seconds()})
        journal.keep_checkpoint(checkpoint)
        progress.report(record)
    progress.begin("Final fit")
    return backend.conclude(problem, checkpoint), checkpoint.records


def _has_time(study: Study, checkpoint: Checkpoint) -> bool:
    """Judged by the checkpoint and not by the clock, so a generation that has begun is always finished."""
    limit = study.settings.time_limit
    return limit is None or not checkpoint.records or checkpoint.seconds < limit


def _evaluate(problem: Problem, round: Round, backend: Backend, journal: Journal, progress: Progress) -> list[Score]:
    scores = journal.scores(round.generation)
    progress.begin(f"Generation {round.generation}", len(round.trials), len(scores))
    if remaining := round.trials[len(scores) :]:
        for instalment in backend.score(problem, replace(round, trials=remaining)):
            scores += instalment
            journal.keep_scores(round.generation, scores)
    return scores
