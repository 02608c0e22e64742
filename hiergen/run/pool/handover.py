"""What must be settled with a pool before a session begins, and after a run ends."""

import os
import shutil
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hiergen.errors import HiergenError, HiergenWarning, InputError
from hiergen.run import ownership
from hiergen.run.execution import Execution, Site
from hiergen.run.folder import Manifest, RunFolder
from hiergen.run.inputs import Inputs
from hiergen.run.pool import dagman, schedd
from hiergen.run.pool.cancelling import withdraw
from hiergen.run.pool.housekeeping import prune
from hiergen.run.pool.jobs import Job
from hiergen.run.pool.rendering import write_submission
from hiergen.run.pool.sizing import encoding_needs, estimate_needs, feature_bytes, size_of
from hiergen.run.pool.stage import Stage
from hiergen.worker.tasks import MEMO, PROBLEM, STUDY


def check_ready(folder: RunFolder, execution: Execution) -> None:
    if execution.backend == "local":
        return
    name, site = str(folder.path), execution.site
    if "$$" in name or not name.isprintable():
        raise InputError(f"{name!r}: HTCondor cannot work in a folder whose path has $$ or a line break")
    if site.templates and not Path(site.templates).is_dir():
        raise InputError(f"templates: {site.templates} is not a folder")
    if name.startswith("/eos/") and os.environ.get("_myschedd_POOL") != "eossubmit":  # noqa: SIM112
        raise InputError(f"{name}: CERN's usual schedds refuse /eos; first run `module load lxbatch/eossubmit`")
    _warn_of_transfers(site)
    if not execution.dry_run:
        schedd.check_reachable()


@contextmanager
def scratch_run(place: Path, purpose: str, execution: Execution) -> Iterator[RunFolder]:
    """A new folder in `place` for jobs that belong to no search. It is kept only if they failed, for their logs."""
    check_ready(RunFolder(place), execution)
    folder = RunFolder(Path(tempfile.mkdtemp(prefix=f"hiergen-{purpose}-", dir=place)))
    folder.write(Manifest("", {}, execution.model_dump()))
    folder.state.mkdir()
    try:
        yield folder
    except (KeyboardInterrupt, InputError):
        withdraw(folder)
        shutil.rmtree(folder.path)
        raise
    shutil.rmtree(folder.path)


def _warn_of_transfers(site: Site) -> None:
    if site.container_image and Path(site.container_image).is_file():
        warnings.warn(
            "every job gets the whole image from this machine; where the site has OSDF, name it by osdf://",
            HiergenWarning,
            stacklevel=1,
        )


def take_over(folder: RunFolder, execution: Execution) -> bool:
    """Make the queue fit for a new session. False if DAGMan has the run, and should keep it."""
    before = Execution(**folder.manifest.execution)
    if before.backend == "dagman" and folder.dag.exists() and schedd.has_pool() and dagman.is_queued(folder):
        if execution != before:
            raise HiergenError("DAGMan is still working on this run; `hiergen cancel` it to change how it runs")
        return False
    if execution.backend != "condor" or execution != before:  # otherwise the jobs are adopted
        withdraw(folder)
    return True


def rehearse(folder: RunFolder, inputs: Inputs, execution: Execution) -> Path:
    """Render what each kind of stage would submit. How many jobs a generation gets is known only later."""
    place, site, for_dag = folder.path / "dry-run", execution.site, execution.backend == "dagman"
    ownership.clear_dry_run(folder)
    files, study = {"conclude": [PROBLEM], "generation": [PROBLEM, MEMO], "prepare": [STUDY]}, inputs.study
    kinds = {name: estimate_needs(study, site, own, feature_bytes(study)) for name, own in files.items()}
    for embedding in list(inputs.pending.values())[:1]:
        kinds["encoder"] = encoding_needs(site, ["encoder"], size_of(embedding.folder))
    for name, needs in kinds.items():
        (place / name).mkdir(parents=True)
        stage, jobs = Stage(place / name), [Job(0, 1, needs.memory_mb, 1, 1, needs.disk_mb, site.runtime or 0)]
        write_submission(stage, jobs, needs, site, "dry-run", for_dag)
    if for_dag:
        (place / "dag").mkdir()
        dagman.write_jobs(place / "dag", stage, jobs, site)
        dagman.write_evolution(place / "dag", site)
    return place


def tidy(folder: RunFolder) -> None:
    """Keep of a finished run's state only what replaying a job needs."""
    prune(folder)
    ownership.clear_state(folder, but=(STUDY, PROBLEM) if folder.jobs.exists() else ())
