"""The back end that works in this process: threads that share one evaluator for the whole search."""

from collections.abc import Iterator

from hiergen.arrays import Array
from hiergen.features.embeddings import Embedding
from hiergen.run.journal import Checkpoint
from hiergen.run.progress import Progress
from hiergen.search.conclusion import Outcome, conclude
from hiergen.search.evolution.trials import Round, Score
from hiergen.search.fitness.evaluator import Evaluator
from hiergen.search.problem import Problem
from hiergen.search.steps import evaluator_of, prepare
from hiergen.search.study import Study
from hiergen.worker.instalments import Instalments

_INSTALMENT_SECONDS = 10  # about as much work as an interruption can lose


class LocalBackend:
    def __init__(self, threads: int, progress: Progress) -> None:
        self._threads = threads
        self._progress = progress
        self._evaluator: Evaluator | None = None
        self._instalments = Instalments(_INSTALMENT_SECONDS, size=8 * threads)

    def encode(self, view: str, embedding: Embedding, texts: list[str]) -> Array:
        return embedding.of_texts(texts, self._threads)

    def prepare(self, study: Study) -> Problem:
        return prepare(study, self._threads)

    def score(self, problem: Problem, round: Round) -> Iterator[list[Score]]:
        if self._evaluator is None:
            self._evaluator = evaluator_of(problem, self._threads)
        for trials in self._instalments.of(round.trials):
            yield self._evaluator.score(trials, round.cutoff, done=self._progress.advance)

    def conclude(self, problem: Problem, checkpoint: Checkpoint) -> Outcome:
        self._evaluator = None  # the final fit needs its memory
        return conclude(problem, checkpoint.evolution.finalists, self._threads)
