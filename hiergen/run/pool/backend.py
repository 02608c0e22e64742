"""The back end that turns each heavy step into stages of HTCondor jobs.

Tuning and the final fits are each one job in the end, which does what a local run does. Before it, many jobs work out
what it would spend most of its time on, so the result is the same however the work was split.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

from hiergen.arrays import Array
from hiergen.encoders import cache
from hiergen.features.embeddings import Embedding
from hiergen.run.execution import Execution
from hiergen.run.folder import RunFolder
from hiergen.run.journal import Checkpoint
from hiergen.run.pool import planning
from hiergen.run.pool.housekeeping import prune
from hiergen.run.pool.runner import Runner
from hiergen.run.pool.sizing import Pace, batch_sizes, encoding_needs, estimate_needs, size_of
from hiergen.run.pool.stage import FITS, Stage
from hiergen.run.pool.supervisor import Supervisor
from hiergen.run.progress import Progress
from hiergen.search.conclusion import Outcome
from hiergen.search.evolution.base import Individual
from hiergen.search.evolution.trials import Round, Score, Trial
from hiergen.search.fitness.cache import Memo, merge_memos
from hiergen.search.problem import Problem
from hiergen.search.strategies import DefaultStrategy, strategy_of
from hiergen.search.strategies.default import Chosen, Final
from hiergen.search.study import Study
from hiergen.storage import archive
from hiergen.worker.tasks import (
    MEMO,
    PROBLEM,
    STUDY,
    ChooseTask,
    ConcludeTask,
    EncodeTask,
    PrepareTask,
    ScoreTask,
    Task,
)

_PILOT_SECONDS, _BRIEF_PILOT_SECONDS = 15, 2


class PoolBackend:
    def __init__(self, folder: RunFolder, study: Study, execution: Execution, progress: Progress) -> None:
        self._folder, self._study, self._execution = folder, study, execution
        self._runner = Runner(folder, execution, progress)
        self._memo, self._pace, self._chosen = (folder.state / name for name in (MEMO, "pace.npz", "chosen.npz"))
        self._is_brief = study.method == "revise"  # it scores few trees, and most of their nodes are in the memo

    def encode(self, view: str, embedding: Embedding, texts: list[str]) -> Array:
        name = view.replace(" ", "-")
        known: dict[str, Array] = {}
        plan = partial(planning.encoding, name, embedding.width, execution=self._execution)
        if (stage := self._runner.stage(name, lambda: plan(cache.unknown(embedding.digest, texts)))).sizes:
            needs = encoding_needs(self._execution.site, [name], self._runner.provide(name, embedding.folder))
            for task, vectors in enumerate(self._runner.complete(stage, needs).answers()):
                known.update(zip(archive.load(stage.task_file(task), EncodeTask).texts, vectors, strict=True))
        return embedding.of_texts(texts, 1, known)

    def prepare(self, study: Study) -> Problem:
        if not self._folder.study.exists():
            archive.save(self._folder.study, study)
        stage = self._runner.stage("tune", partial(planning.tuning, study, self._execution))
        known = {point: loss for own in self._complete(stage, [STUDY]).answers() for point, loss in own.items()}
        return self._alone("prepare", PrepareTask(known), [STUDY])

    def score(self, problem: Problem, round: Round) -> Iterator[list[Score]]:
        """Until jobs have been timed, a pilot job goes ahead: it times some trees and warms the memo."""
        name, trials = f"generation-{round.generation:04}", round.trials
        if not self._execution.batch and not self._pace.exists():
            seconds: float = _BRIEF_PILOT_SECONDS if self._is_brief else _PILOT_SECONDS
            seconds = min(self._execution.site.job_seconds or seconds, _PILOT_SECONDS)
            for scores in self._score(f"{name}-pilot", trials, round.cutoff, seconds):
                yield scores
                trials = trials[len(scores) :]
        if trials:
            yield from self._score(name, trials, round.cutoff)

    def conclude(self, problem: Problem, checkpoint: Checkpoint) -> Outcome:
        finalists, final = checkpoint.evolution.finalists, Final(problem, 1)
        if not (
            isinstance(strategy_of(problem.study), DefaultStrategy) and (chosen := self._choose(problem, finalists))
        ):
            return self._alone("conclude", ConcludeTask(finalists), [PROBLEM])
        trees = [*chosen.blend, *final.contestants(chosen).values()]
        solved = self._fit(FITS[1], partial(planning.fitting, trees, problem.learners, final.rows, True))
        return self._alone("conclude", ConcludeTask(finalists, chosen, solved), [PROBLEM, *filter(None, [solved])])

    def _choose(self, problem: Problem, finalists: list[Individual]) -> Chosen | None:
        """None if the work is too little to be worth stages of its own."""
        if not self._chosen.exists():
            trees, seen = Final(problem, 1).candidates(finalists), problem.seen
            if not (solved := self._fit(FITS[0], partial(planning.fitting, trees, problem.learners, seen, False))):
                return None
            archive.save(self._chosen, self._alone("choose", ChooseTask(finalists, solved), [PROBLEM, solved]))
        return archive.load(self._chosen, Chosen)

    def _fit(self, name: str, plan: Callable[[Execution], Iterable[Task]]) -> str | None:
        """The folder among the inputs that holds the machines, if any were solved ahead."""
        if not (stage := self._runner.stage(name, partial(plan, self._execution))).sizes:
            return None
        results = self._complete(stage, [PROBLEM]).results
        (folder := self._folder.state / name).mkdir(exist_ok=True)
        for task, result in results.items():
            (link := folder / str(task)).unlink(missing_ok=True)
            link.symlink_to(os.path.relpath(result, folder))
        return name

    def _score(
        self, name: str, trials: list[Trial], cutoff: float | None, seconds: float | None = None
    ) -> Iterator[list[Score]]:
        def plan() -> list[Task]:
            prune(self._folder)
            are_edits = trials[0].rival is not None
            sizes = batch_sizes(len(trials), self._execution, self._known_pace(), self._is_brief, are_edits)
            return [ScoreTask(trials[start:stop], cutoff, seconds) for start, stop in pairwise(accumulate([0, *sizes]))]

        stage = self._runner.stage(name, plan, len(trials))
        supervisor = self._complete(stage, [PROBLEM, MEMO] if self._memo.exists() else [PROBLEM])
        scores, pace, memo = self._gather(supervisor)
        yield scores  # journalled before anything changes that planned this stage
        archive.save(self._memo, memo)
        archive.save(self._pace, pace)

    def _gather(self, supervisor: Supervisor) -> tuple[list[Score], Pace, Memo]:
        scores: list[Score] = []
        paces: list[Pace] = []

        def memos() -> Iterator[Memo]:  # one at a time, since all together might not fit in memory
            if self._memo.exists():
                yield archive.load(self._memo, Memo)
            for scored in supervisor.answers():
                scores.extend(scored.scores)
                paces.append(Pace(scored.setup_seconds, scored.tree_seconds, scored.memory_mb))
                yield scored.memo

        memo = merge_memos(memos())
        return scores, Pace.average(paces), memo

    def _alone(self, name: str, task: Task, inputs: list[str]) -> Any:
        return next(self._complete(self._runner.stage(name, lambda: [task]), inputs).answers())

    def _complete(self, stage: Stage, inputs: list[str]) -> Supervisor:
        input_bytes = sum(size_of(self._folder.state / name) for name in inputs)
        needs = estimate_needs(self._study, self._execution.site, inputs, input_bytes, self._known_pace())
        return self._runner.complete(stage, needs)

    def _known_pace(self) -> Pace | None:
        return archive.load(self._pace, Pace) if self._pace.exists() else None
