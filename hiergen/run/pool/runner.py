"""Getting a stage's tasks done on the pool. It can be asked again after an interruption, and goes on where it stood."""

import shutil
from collections.abc import Callable, Iterable
from pathlib import Path

from hiergen.run.execution import Execution
from hiergen.run.folder import RunFolder
from hiergen.run.pool import dagman
from hiergen.run.pool.condor import Follower
from hiergen.run.pool.matching import Mismatch
from hiergen.run.pool.rendering import Needs
from hiergen.run.pool.sizing import size_of
from hiergen.run.pool.stage import Stage
from hiergen.run.pool.supervisor import Supervisor
from hiergen.run.progress import Progress
from hiergen.storage import archive
from hiergen.worker.tasks import Task


class Runner:
    def __init__(self, folder: RunFolder, execution: Execution, progress: Progress) -> None:
        self._folder, self._execution, self._progress = folder, execution, progress

    def stage(self, name: str, plan: Callable[[], Iterable[Task]], trees: int = 0) -> Stage:
        """The stage as it was first planned, if it was, and for as many trees. With no tasks, it has no folder."""
        stage = Stage(self._folder.jobs / name)
        if stage.sizes and sum(stage.sizes) == trees and stage.task_file(0).exists():
            return stage
        shutil.rmtree(stage.path, ignore_errors=True)  # half written, or since partly done on this machine
        stage = Stage(stage.path)
        for number, task in enumerate(plan()):
            stage.path.mkdir(parents=True, exist_ok=True)
            archive.save(stage.task_file(number), task)
            stage.sizes.append(len(getattr(task, "trials", ())))
        if stage.sizes:
            stage.save()
        return stage

    def complete(self, stage: Stage, needs: Needs, warn: Callable[[Mismatch], None] | None = None) -> Supervisor:
        folder, site = self._folder, self._execution.site
        supervisor = Supervisor(stage, site, needs, folder.manifest.session, self._progress)
        if self._execution.backend == "dagman":
            dagman.complete(folder, supervisor, site)
        else:
            Follower(folder, supervisor, site, warn or self._warn).complete()
        return supervisor

    def provide(self, name: str, folder: Path) -> int:
        """Copy a folder to where jobs find their inputs, since they may not see this machine's. Returns its size."""
        if not (copy := self._folder.state / name).exists():
            shutil.copytree(folder, draft := copy.with_name(f".{name}.part"), dirs_exist_ok=True)
            draft.rename(copy)
        return size_of(copy)

    def _warn(self, mismatch: Mismatch) -> None:
        self._progress.say(f"Still waiting, but {mismatch.reason}.")
