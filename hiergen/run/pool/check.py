"""One small job that shows whether a pool is ready for a run."""

import time
from pathlib import Path

from hiergen.errors import HiergenError
from hiergen.run.execution import Execution, Site
from hiergen.run.pool import dagman
from hiergen.run.pool.handover import scratch_run
from hiergen.run.pool.jobs import Job
from hiergen.run.pool.matching import Mismatch
from hiergen.run.pool.rendering import Needs
from hiergen.run.pool.runner import Runner
from hiergen.run.progress import Progress
from hiergen.worker.tasks import PROBE, CheckTask


def check_pool(site: Site, place: Path, patience: float) -> Job:
    """Run the job from a new folder in `place`.

    It waits `patience` seconds for machines that may yet come.
    """
    deadline = time.monotonic() + patience

    def judge(mismatch: Mismatch) -> None:
        if mismatch.is_certain or time.monotonic() > deadline:
            raise HiergenError(mismatch.reason)
        Progress().say(f"Still waiting, as {mismatch.reason}.")

    execution = Execution(backend="condor", site=site.model_copy(update={"retries": 0}))
    with scratch_run(place, "check", execution) as folder:
        dagman.check_step(folder.dag, site)
        (folder.state / PROBE).write_text("hello")
        runner = Runner(folder, execution, Progress(verbose=False))
        stage = runner.stage("prepare", lambda: [CheckTask()])
        runner.complete(stage, Needs([PROBE], site.memory_mb or 1024, site.disk_mb or 2048), judge)
    return next(iter(stage.jobs.values()))
