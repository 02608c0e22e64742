"""A stage is the tasks that can run at once, such as the encoding, one generation, or the final fit.

Its folder is its whole state: the tasks, a ledger of the jobs that were submitted for them, and HTCondor's
event log. Any process can read it, which is how `resume` adopts jobs and how `status` needs no schedd.
"""

import json
import re
from pathlib import Path
from typing import Any, Self

from hiergen.run.pool import schedd
from hiergen.run.pool.jobs import Job, JobHistory
from hiergen.storage.files import read_json, write_text

FITS = ("fit-candidates", "fit-model")
STAGES = (  # patterns, in the order that they run
    *("encoder", "large-encoder", "tune", "prepare", "generation-[0-9][0-9][0-9][0-9]*"),
    *(FITS[0], "choose", FITS[1], "conclude", "predict"),
)

_LEDGER = "ledger.json"


class Stage:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = path.name
        self.log = path / "events.log"
        ledger = read_json(path / _LEDGER) if (path / _LEDGER).exists() else {}
        self.sizes: list[int] = ledger.get("sizes", [])  # the trees in each task
        self.jobs = {job.name: job for job in (Job(**fields) for fields in ledger.get("jobs", []))}
        self._by_id: dict[tuple[int, int], Job] = {}
        self._reader: Any = None

    @classmethod
    def all_in(cls, jobs: Path) -> list[Self]:
        stages = [cls(path) for path in stage_folders(jobs)]
        for stage in stages:
            stage.catch_up()
        return stages

    def save(self) -> None:
        jobs = [{key: value for key, value in vars(job).items() if key != "history"} for job in self.jobs.values()]
        write_text(self.path / _LEDGER, json.dumps({"sizes": self.sizes, "jobs": jobs}))

    def task_file(self, task: int) -> Path:
        return self.path / f"{task}.task"

    def file(self, job: Job, kind: str) -> Path:
        """The job's `out`, `err` or `result`."""
        return self.path / f"{job.name}.{kind}"

    def submit_file(self, submission: int) -> Path:
        return self.path / f"{submission}.sub"

    def text(self, job: Job, kind: str) -> str:
        path = self.file(job, kind)
        return path.read_text(errors="replace").strip() if path.exists() else ""

    def catch_up(self) -> bool:
        """Apply the events written since the last call, and say whether there were any."""
        if self._reader is None and self.log.exists():
            self._reader = schedd.bindings().JobEventLog(str(self.log))
        events = list(schedd.new_events(self._reader)) if self._reader else []
        for event in events:
            if event.type.name == "SUBMIT":
                self._identify(event)
            if job := self._by_id.get((event.cluster, event.proc)):
                job.history.apply(event)
        return bool(events)

    def _identify(self, event: Any) -> None:
        """The event's notes have the job's name. Which note, and in what words, depends on HTCondor's release."""
        name = re.search(r"\b\d+-\d+\b", f"{event.get('UserNotes', '')} {event.get('LogNotes', '')}")
        if name and (job := self.jobs.get(name[0])):
            job.history = JobHistory()
            self._by_id[event.cluster, event.proc] = job


def stage_folders(jobs: Path) -> list[Path]:
    """In the order that they ran."""
    found = (sorted(jobs.glob(own), key=lambda path: (generation_of(path), "pilot" not in path.name)) for own in STAGES)
    return [path for paths in found for path in paths if path.is_dir()]


def generation_of(stage: Path) -> int | None:
    return int(stage.name.split("-")[1]) if stage.name.startswith("generation-") else None
