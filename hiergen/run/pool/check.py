"""One small job that shows whether a pool is ready for a run."""

import shutil
import tempfile
import time
from pathlib import Path

from hiergen.errors import HiergenError
from hiergen.run.execution import Execution, Site
from hiergen.run.folder import Manifest, RunFolder
from hiergen.run.pool import dagman
from hiergen.run.pool.condor import Follower
from hiergen.run.pool.handover import check_ready
from hiergen.run.pool.jobs import Job
from hiergen.run.pool.matching import Mismatch
from hiergen.run.pool.rendering import Needs
from hiergen.run.pool.stage import Stage
from hiergen.run.pool.supervisor import Supervisor
from hiergen.run.progress import Progress
from hiergen.storage import archive
from hiergen.worker.tasks import PROBE, CheckTask


def check_pool(site: Site, place: Path, patience: float) -> Job:
    """Run the job from a new folder in `place`, which is kept only if something went wrong.

    It waits `patience` seconds for machines that may yet come.
    """
    deadline = time.monotonic() + patience

    def judge(mismatch: Mismatch) -> None:
        if mismatch.is_certain or time.monotonic() > deadline:
            raise HiergenError(mismatch.reason)
        Progress().say(f"Still waiting, as {mismatch.reason}.")

    site = site.model_copy(update={"retries": 0})
    execution = Execution(backend="condor", site=site)
    check_ready(RunFolder(place), execution)
    folder = RunFolder(Path(tempfile.mkdtemp(prefix="hiergen-check-", dir=place)))
    folder.write(Manifest("", {}, execution.model_dump()))
    needs = Needs([PROBE], site.memory_mb or 1024, site.disk_mb or 2048)
    supervisor = Supervisor(_stage(folder), site, needs, 0, Progress(verbose=False))
    dagman.check_step(folder.dag, site)
    Follower(folder, supervisor, site, judge).complete()
    shutil.rmtree(folder.path)
    return next(iter(supervisor.stage.jobs.values()))


def _stage(folder: RunFolder) -> Stage:
    stage = Stage(folder.jobs / "prepare")
    stage.path.mkdir(parents=True)
    folder.state.mkdir()
    (folder.state / PROBE).write_text("hello")
    archive.save(stage.task_file(0), CheckTask())
    stage.sizes = [0]
    return stage
