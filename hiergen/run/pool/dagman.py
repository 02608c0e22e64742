"""Seeing a stage through by leaving its jobs to DAGMan, which calls the coordinator again when they end."""

import os
import subprocess
import sys
import time
import uuid
from pathlib import Path

from hiergen.errors import HiergenError
from hiergen.run.execution import Site
from hiergen.run.folder import RunFolder
from hiergen.run.pool import schedd
from hiergen.run.pool.jobs import Job
from hiergen.run.pool.rendering import render, write_submission
from hiergen.run.pool.stage import Stage
from hiergen.run.pool.supervisor import Supervisor
from hiergen.storage.files import user_folder

MORE = 75  # the exit code of a step that has written more jobs


class Deferred(Exception):
    """The next jobs are written, and this process has nothing to wait for."""


def complete(folder: RunFolder, supervisor: Supervisor, site: Site) -> None:
    """Called only while none of the run's jobs is in the queue."""
    supervisor.write_off(queued=())
    supervisor.review()
    while supervisor.awaits_files:
        time.sleep(0.5)
        supervisor.review()
    if jobs := supervisor.next_jobs():
        write_submission(supervisor.stage, jobs, supervisor.needs, site, folder.tag, for_dag=True)
        _make_place(folder)
        write_jobs(folder.dag, supervisor.stage, jobs, site)
        raise Deferred


def write_jobs(place: Path, stage: Stage, jobs: list[Job], site: Site) -> None:
    _forget(place, "jobs.dag")
    render("jobs.dag", place / "jobs.dag", site, run=_way_back(place), stage=stage.name, jobs=jobs)


def write_evolution(place: Path, site: Site) -> Path:
    _forget(place, "evolution.dag")
    render("dagman.config", place / "dagman.config", site)
    render("step.sh", place / "step.sh", site, run=_way_back(place), python=sys.executable, more=MORE)
    return render("evolution.dag", place / "evolution.dag", site)


def submit(folder: RunFolder, site: Site) -> int:
    lines = [f'MY.HiergenRun = "{folder.tag}"', *["MY.SendCredential = true"] * site.credentials]
    return schedd.submit(write_evolution(folder.dag, site), *(word for line in lines for word in ("-append", line)))


def check_step(place: Path, site: Site) -> None:
    """Start the step's Python as DAGMan would, which passes on next to none of the user's environment."""
    place.mkdir(exist_ok=True)
    script = render("step.sh", place / "step.sh", site, run="--help", python=sys.executable, more=MORE)
    kept = {name: os.environ[name] for name in ("HOME", "PATH") if name in os.environ}
    if subprocess.run(["/bin/sh", script], cwd=place, env=kept, capture_output=True, check=False).returncode:
        said = (place / "step.log").read_text(errors="replace").strip().rpartition("\n")[2]
        raise HiergenError(f"DAGMan could not start {sys.executable}: {said}; set what it needs in step.sh.j2")


def is_queued(folder: RunFolder) -> bool:
    """Whether the DAG is waiting or running. One that is held will not go on by itself."""
    dag = f"{schedd.of_run(folder.tag)} && HiergenStage is undefined && (JobStatus == 1 || JobStatus == 2)"
    return bool(schedd.query(dag, ["ClusterId"], patience=20))


def _make_place(folder: RunFolder) -> None:
    """DAGMan expands a dollar sign in the path of its folder, so then it works elsewhere, through links."""
    if "$" not in str(folder.path):
        folder.dag.mkdir(exist_ok=True)
    elif not folder.dag.exists():
        elsewhere = user_folder("XDG_STATE_HOME", ".local/state") / "dags" / uuid.uuid4().hex
        elsewhere.mkdir(parents=True)
        (elsewhere / "run").symlink_to(folder.path)
        folder.dag.unlink(missing_ok=True)
        folder.dag.symlink_to(elsewhere)


def _way_back(place: Path) -> str:
    return "run" if place.is_symlink() else ".."


def _forget(place: Path, dag: str) -> None:
    """DAGMan would take the logs and lock of the last DAG of this name for an unfinished run."""
    for leftover in place.glob(f"{dag}.*"):
        leftover.unlink()
