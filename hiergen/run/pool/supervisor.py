"""Judging the jobs of a stage, and deciding which tasks need another. Both pool back ends use this."""

import time
from collections import defaultdict
from collections.abc import Container, Iterator
from pathlib import Path
from typing import Any

from hiergen.errors import HiergenError, InputError
from hiergen.run.execution import Site
from hiergen.run.folder import digest_of
from hiergen.run.pool.jobs import Job
from hiergen.run.pool.rendering import Needs
from hiergen.run.pool.stage import Stage
from hiergen.run.progress import Progress
from hiergen.storage import archive
from hiergen.worker.tasks import TaskResult
from hiergen.worker.version import HOPELESS

_NO_PROGRAM = (126, 127)  # the shell's exit codes


class GaveUp(HiergenError):
    """A task has had all its attempts."""


class Supervisor:
    def __init__(self, stage: Stage, site: Site, needs: Needs, session: int, progress: Progress) -> None:
        self.stage = stage
        self._site = site
        self.needs = needs
        self._session = session
        self._progress = progress
        self.results: dict[int, Path] = {}
        self._due: dict[str, float] = {}  # when to stop waiting for the result of a job that ended well

    @property
    def is_complete(self) -> bool:
        return len(self.results) == len(self.stage.sizes)

    @property
    def awaits_files(self) -> bool:
        return any(job.state == "done" for job in self._unsettled())

    def answers(self) -> Iterator[Any]:
        """In the order of the tasks."""
        return (archive.load(self.results[task], TaskResult).answer for task in sorted(self.results))

    def review(self) -> None:
        """Accept the first sound result of each task, even from a job that was given up on."""
        for job in self._unsettled():
            if job.is_live or job.task in self.results:
                continue
            if (flaw := self._flaw(job)) is None:
                self.results[job.task] = self.stage.file(job, "result")
                self._progress.advance(self.stage.sizes[job.task])
            elif job.fault is None and (job.history.trouble or self._is_overdue(job)):
                self._fail(job, job.history.trouble or flaw)

    def write_off(self, queued: Container[int], why: str = "it left the queue without a trace") -> None:
        """Give up on the jobs of every submission that is not `queued`, where the log has not ended them."""
        self.stage.catch_up()
        lost = [job for job in self.stage.jobs.values() if job.is_live and job.submission not in queued]
        for job in lost:
            job.fault = job.history.trouble or why
        if lost:
            self.stage.save()

    def next_jobs(self, most: int | None = None) -> list[Job]:
        """A job for each task that has no result and no prospect of one. They are in the ledger before they
        are in the queue, so that no job can exist unknown."""
        attempts = defaultdict(list)
        for job in self.stage.jobs.values():
            attempts[job.task].append(job)
        submission = 1 + max((job.submission for job in self.stage.jobs.values()), default=0)
        tasks = (task for task in range(len(self.stage.sizes)) if task not in self.results)
        unattended = [task for task in tasks if all(job.fault for job in attempts[task])]
        jobs = [self._attempt(task, attempts[task], submission) for task in unattended[:most]]
        if jobs:
            self.stage.jobs |= {job.name: job for job in jobs}
            self.stage.save()
        return jobs

    def _unsettled(self) -> list[Job]:
        return [job for job in self.stage.jobs.values() if job.task not in self.results]

    def _flaw(self, job: Job) -> str | None:
        path = self.stage.file(job, "result")
        if not path.exists():
            return "its result never arrived"
        try:
            task = archive.load(path, TaskResult).task
        except InputError:
            return "its result is damaged"
        return None if task == digest_of(self.stage.task_file(job.task)) else "its result is another task's"

    def _is_overdue(self, job: Job) -> bool:
        """A network disk may show a file some time after the job that wrote it has ended."""
        return time.monotonic() >= self._due.setdefault(job.name, time.monotonic() + self._site.result_seconds)

    def _fail(self, job: Job, why: str) -> None:
        last_words = self.stage.text(job, "err").rpartition("\n")[2] if job.history.exit_code else ""
        job.fault = f"{why}: {last_words}" if last_words else why
        if job.history.exit_code in _NO_PROGRAM or "No module named" in last_words:
            job.fault += "; set python to one that the nodes can see and that has hiergen, or container_image"
        self.stage.save()
        self._progress.say(f"Job {job.history.id} failed: {job.fault}")

    def _attempt(self, task: int, earlier: list[Job], submission: int) -> Job:
        recent = [job for job in earlier if job.session == self._session]
        if recent and (len(recent) > self._site.retries or recent[-1].history.exit_code == HOPELESS):
            raise GaveUp(self._account(recent))
        memory, disk, runtime = self.needs.memory_mb, self.needs.disk_mb, self._site.runtime or 0
        for last in earlier[-1:]:  # it gets twice as much of what it ran out of
            memory = max(memory, last.memory_mb << (last.overrun == "memory"))
            disk = max(disk, last.disk_mb << (last.overrun == "disk"))
            runtime = max(runtime, last.runtime << (last.overrun == "time"))
        return Job(task, len(earlier) + 1, memory, submission, self._session, disk, runtime)

    def _account(self, jobs: list[Job]) -> str:
        last = jobs[-1]
        tries = "1 attempt" if len(jobs) == 1 else f"{len(jobs)} attempts"
        log = self.stage.file(last, "err") if self.stage.text(last, "err") else self.stage.log
        return f"{self.stage.name}, task {last.task} failed after {tries}: {last.fault}. See {log}"
