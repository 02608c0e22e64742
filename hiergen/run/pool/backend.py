"""The back end that turns each heavy step into a stage of HTCondor jobs.

Every method can be called again after an interruption, and then takes up the stage where it stood.
"""

import shutil
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, pairwise

from hiergen.run.execution import Execution
from hiergen.run.folder import RunFolder
from hiergen.run.journal import Checkpoint
from hiergen.run.pool import dagman
from hiergen.run.pool.condor import Follower
from hiergen.run.pool.housekeeping import prune
from hiergen.run.pool.matching import Mismatch
from hiergen.run.pool.sizing import Pace, batch_sizes, estimate_needs
from hiergen.run.pool.stage import Stage
from hiergen.run.pool.supervisor import Supervisor
from hiergen.run.progress import Progress
from hiergen.search.conclusion import Outcome
from hiergen.search.evolution.trials import Round, Score, Trial
from hiergen.search.fitness.cache import Memo, merge_memos
from hiergen.search.problem import Problem
from hiergen.search.study import Study
from hiergen.storage import archive
from hiergen.worker.tasks import MEMO, PROBLEM, STUDY, ConcludeTask, PrepareTask, ScoreTask, Task

_PILOT_SECONDS = 15


class PoolBackend:
    def __init__(self, folder: RunFolder, study: Study, execution: Execution, progress: Progress) -> None:
        self._folder = folder
        self._study = study
        self._execution = execution
        self._progress = progress
        self._memo = folder.state / MEMO
        self._pace = folder.state / "pace.npz"

    def prepare(self, study: Study) -> Problem:
        if not (self._folder.state / STUDY).exists():
            archive.save(self._folder.state / STUDY, study)
        return self._complete(self._stage("prepare", [0], lambda _: [PrepareTask()]), [STUDY]).answer(0)

    def score(self, problem: Problem, round: Round) -> Iterator[list[Score]]:
        """Until jobs have been timed, a pilot job goes ahead: it times some trees and warms the memo."""
        name, trials = f"generation-{round.generation:04}", round.trials
        if not self._execution.batch and not self._pace.exists():
            seconds = min(_PILOT_SECONDS, self._execution.site.job_seconds or _PILOT_SECONDS)
            for scores in self._score(f"{name}-pilot", trials, round.cutoff, seconds):
                yield scores
                trials = trials[len(scores) :]
        if trials:
            yield from self._score(name, trials, round.cutoff)

    def conclude(self, problem: Problem, checkpoint: Checkpoint) -> Outcome:
        stage = self._stage("conclude", [0], lambda _: [ConcludeTask(checkpoint.evolution.finalists)])
        return self._complete(stage, [PROBLEM]).answer(0)

    def _score(
        self, name: str, trials: list[Trial], cutoff: float | None, seconds: float | None = None
    ) -> Iterator[list[Score]]:
        def tasks(sizes: list[int]) -> list[Task]:
            bounds = pairwise(accumulate(sizes, initial=0))
            return [ScoreTask(trials[start:stop], cutoff, seconds) for start, stop in bounds]

        stage = self._stage(name, batch_sizes(len(trials), self._execution, self._known_pace()), tasks)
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
            for scored in map(supervisor.answer, range(len(supervisor.stage.sizes))):
                scores.extend(scored.scores)
                paces.append(Pace(scored.setup_seconds, scored.tree_seconds, scored.memory_mb))
                yield scored.memo

        memo = merge_memos(memos())
        return scores, Pace.average(paces), memo

    def _stage(self, name: str, sizes: list[int], tasks: Callable[[list[int]], Sequence[Task]]) -> Stage:
        """The stage as it was first planned, if it was; otherwise a new one with tasks of these sizes."""
        stage = Stage(self._folder.jobs / name)
        if stage.sizes and sum(stage.sizes) == sum(sizes) and stage.task_file(0).exists():
            return stage
        shutil.rmtree(stage.path, ignore_errors=True)  # half written, or since partly done on this machine
        prune(self._folder)
        stage.path.mkdir(parents=True)
        for number, task in enumerate(tasks(sizes)):
            archive.save(stage.task_file(number), task)
        stage = Stage(stage.path)
        stage.sizes = sizes
        stage.save()
        return stage

    def _complete(self, stage: Stage, inputs: list[str]) -> Supervisor:
        folder, site = self._folder, self._execution.site
        input_bytes = sum((folder.state / name).stat().st_size for name in inputs)
        needs = estimate_needs(self._study, site, inputs, input_bytes, self._known_pace())
        supervisor = Supervisor(stage, site, needs, folder.manifest.session, self._progress)
        if self._execution.backend == "dagman":
            dagman.complete(folder, supervisor, site)
        else:
            Follower(folder, supervisor, site, self._warn).complete()
        return supervisor

    def _known_pace(self) -> Pace | None:
        return archive.load(self._pace, Pace) if self._pace.exists() else None

    def _warn(self, mismatch: Mismatch) -> None:
        self._progress.say(f"Still waiting, but {mismatch.reason}.")
