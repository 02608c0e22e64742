"""A seeded sequence of faults, inflicted on one run on a real pool."""

import os
import random
import resource
import signal
import sys
import time
from collections import Counter
from pathlib import Path

from hiergen.run.folder import RunFolder
from hiergen.run.pool import schedd
from hiergen.run.pool.personal import PersonalPool
from hiergen.run.pool.stage import Stage
from hiergen.storage import archive
from hiergen.worker.tasks import TaskResult
from tests.pool.harness import finish, jobs_of, launch, wait_for, write_script, write_site

IN_THE_JOB = [
    *("crash", "segfault", "memory_overrun", "full_disk"),
    *("missing_result", "torn_result", "late_result", "duplicate_result"),
]
IN_THE_POOL = ["eviction", "hold", "hold_and_release", "removal", "schedd_restart"]
IN_THE_COORDINATOR = ["sigkill", "ctrl_c", "cannot_write"]


class Campaign:
    def __init__(self, folder, backend, faults, seed):
        self.folder, self.backend, self.run = folder, backend, folder / "run"
        kinds = IN_THE_JOB + IN_THE_POOL + (IN_THE_COORDINATOR if backend == "condor" else [])
        self.plan = [kinds[number % len(kinds)] for number in range(max(faults, len(kinds)))]
        random.Random(seed).shuffle(self.plan)
        for name in ("planned", "taken", "done", "late", "disk"):
            (folder / name).mkdir(parents=True)
        for number, kind in enumerate(self.plan):
            (folder / "planned" / f"{number:04}-{kind}").touch()
        archive.save(folder / "stray.result", TaskResult("another task's digest", None))

    def wage(self, search, transfer, seconds=240, **settings):
        """Run the search to its end. Returns how many faults of each kind were inflicted."""
        saboteur = Path(__file__).with_name("saboteur.py")
        python = write_script(self.folder / "python", f'exec {sys.executable} {saboteur} {self.folder} "$@"')
        usual = {"python": python, "transfer": transfer, "memory_mb": 384, "hold_seconds": 3, "result_seconds": 1}
        site = write_site(self.folder / "site.toml", **usual | settings)
        self.coordinator = launch("evolve", *search, "--out", self.run, "--backend", self.backend, "--site", site)
        try:
            wait_for(self._tend, seconds)
            finish(self.coordinator)
        finally:
            self.coordinator.kill()
        return Counter(path.name.partition("-")[2] for path in (self.folder / "done").iterdir())

    def _tend(self):
        for fault in sorted((self.folder / "taken").iterdir()):
            kind = fault.name.partition("-")[2]
            if kind not in IN_THE_JOB and (job := fault.read_text().strip()):
                fault.write_text("")
                fault.rename(self.folder / ("done" if self._inflict(kind, job) else "planned") / fault.name)
        self._deliver_late_results()
        if self.coordinator.poll():
            finish(self.coordinator)
        if not (folder := RunFolder(self.run)).exists():
            return False
        assert self.backend == "condor" or not folder.manifest.stopped, folder.manifest.stopped
        return folder.manifest.finished

    def _inflict(self, kind, job):
        """On a busy machine the coordinator may give the job up first. The fault then waits for another."""
        try:
            getattr(self, kind)(job)
        except schedd.ScheddError as error:
            if "not found" not in str(error):
                raise
            return False
        return True

    def _deliver_late_results(self):
        for late in (self.folder / "late").iterdir():
            stage, name = late.name.split()
            if Stage(self.run / "jobs" / stage).jobs[Path(name).stem].fault:
                late.replace(self.run / "jobs" / stage / name)

    def _act(self, action, job):
        schedd.query("false", ["ClusterId"])  # waits for a schedd that is restarting
        schedd.call(*action.split(), job, patience=0)

    def _wait_until(self, id, state):
        wait_for(lambda: any(job.history.id == id and job.history.state == state for _, job in jobs_of(self.run)))

    def eviction(self, job):
        self._act("condor_vacate_job -fast", job)

    def hold(self, job):
        self._act("condor_hold", job)

    def hold_and_release(self, job):
        self._act("condor_hold", job)
        self._wait_until(job, "held")
        self._act("condor_release", job)

    def removal(self, job):
        self._act("condor_rm", job)

    def schedd_restart(self, job):
        os.kill(_schedd_pid(), signal.SIGKILL)
        time.sleep(1)
        schedd.query("false", ["ClusterId"])

    def sigkill(self, job):
        self._end_coordinator(signal.SIGKILL)

    def ctrl_c(self, job):
        self._end_coordinator(signal.SIGINT)

    def cannot_write(self, job):
        """As on a full disk, every write of the coordinator's fails. Losing a job makes it write."""
        self._wait_for_coordinator()
        resource.prlimit(self.coordinator.pid, resource.RLIMIT_FSIZE, (0, 0))
        self.removal(job)
        assert "File too large" in finish(self.coordinator, succeeds=False)
        self.coordinator = launch("resume", self.run)

    def _end_coordinator(self, how):
        self._wait_for_coordinator()
        self.coordinator.send_signal(how)
        finish(self.coordinator, succeeds=False)
        self.coordinator = launch("resume", self.run)

    def _wait_for_coordinator(self):
        wait_for(lambda: RunFolder(self.run).is_locked() and not RunFolder(self.run).manifest.stopped)


def _schedd_pid():
    """The schedd that the test pool's own master started."""
    master = (PersonalPool().home / "master.pid").read_text().strip()
    children = Path(f"/proc/{master}/task/{master}/children").read_text().split()
    return next(int(pid) for pid in children if Path(f"/proc/{pid}/comm").read_text() == "condor_schedd\n")
