"""Seeing a stage through by submitting its jobs and following their event log."""

import time
from collections.abc import Callable

from hiergen.errors import HiergenError
from hiergen.run.execution import Site
from hiergen.run.folder import RunFolder
from hiergen.run.pool import schedd
from hiergen.run.pool.jobs import Job
from hiergen.run.pool.matching import Mismatch, why_unmatched
from hiergen.run.pool.rendering import write_submission
from hiergen.run.pool.supervisor import Supervisor

_PAUSES = (0.2, 2.0)  # seconds between looks at the log: short for a young stage, longer for an old one
_SILENCES = (10.0, 600.0)  # seconds of silence before the schedd is asked; each wait is twice the last


class Follower:
    def __init__(self, folder: RunFolder, supervisor: Supervisor, site: Site, warn: Callable[[Mismatch], None]) -> None:
        self._folder = folder
        self._supervisor = supervisor
        self._stage = supervisor.stage
        self._site = site
        self._warn = warn
        self._tag = folder.tag
        self._ours = f'{schedd.of_run(self._tag)} && HiergenStage == "{self._stage.name}"'

    def complete(self) -> None:
        """An interruption leaves the jobs in the queue, to be adopted. A failure takes them out."""
        try:
            self._follow()
        except HiergenError as error:
            if not isinstance(error, schedd.ScheddError):
                schedd.remove(self._ours)
            raise
        if any(job.is_live for job in self._stage.jobs.values()):  # overtaken by a late result
            self._supervisor.write_off(queued=(), why="an earlier attempt's result came after all")
            schedd.remove(self._ours)

    def _follow(self) -> None:
        began = heard = time.monotonic()
        silence = _SILENCES[0]
        if self._stage.jobs:
            self._audit()
        while True:
            if self._stage.catch_up():
                heard = time.monotonic()
            self._folder.check_not_cancelled()
            self._supervisor.review()
            if self._supervisor.is_complete:
                return
            if jobs := self._next_wave():
                self._submit(jobs)
            elif time.monotonic() - heard > silence:
                self._investigate()
                heard, silence = time.monotonic(), min(2 * silence, _SILENCES[1])
            time.sleep(min(max((time.monotonic() - began) / 50, _PAUSES[0]), _PAUSES[1]))

    def _next_wave(self) -> list[Job]:
        """HTCondor's own `max_idle` loses the container image of the jobs that it creates late, before 24.12.14."""
        waiting, most = sum(job.state == "waiting" for job in self._stage.jobs.values()), self._site.max_idle
        return self._supervisor.next_jobs(most - waiting) if 2 * waiting <= most else []

    def _submit(self, jobs: list[Job]) -> None:
        path = write_submission(self._stage, jobs, self._supervisor.needs, self._site, self._tag, for_dag=False)
        try:
            schedd.submit(path)
        except schedd.ScheddError as error:  # if the schedd died just then, the jobs may be queued after all
            self._audit(f"it could not be submitted ({error})")

    def _audit(self, why: str = "it left the queue without a trace") -> None:
        self._supervisor.write_off(
            {ad["HiergenSubmission"] for ad in schedd.query(self._ours, ["HiergenSubmission"])}, why
        )

    def _investigate(self) -> None:
        if not self._supervisor.awaits_files:
            self._audit()
        if mismatch := why_unmatched(self._stage, self._tag):
            self._warn(mismatch)
