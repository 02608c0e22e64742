"""Everything that is said to HTCondor.

It goes through the site's own programs, which are of the schedd's release. The Python bindings of another release may
fail to authenticate, or mangle a submission, so they only read: the configuration, event logs and ClassAds.
"""

import os
import re
import shutil
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hiergen.errors import HiergenError
from hiergen.run.pool.personal import PersonalPool, unprivileged

RESTART_SECONDS = 600  # how long a schedd may be away before the run stops


class ScheddError(HiergenError):
    """The schedd is away, or said no."""


def bindings() -> Any:
    try:
        import htcondor2
    except ImportError:
        raise HiergenError("pools need the htcondor package, which exists only for Linux") from None
    return htcondor2


def has_pool() -> bool:
    """Use the pool that CONDOR_CONFIG names, else a running personal pool, else the machine's own."""
    condor, personal = bindings(), PersonalPool()
    unnamed = os.environ.get("CONDOR_CONFIG", os.devnull) == os.devnull  # the bindings' word for none found
    if unnamed and personal.is_running():
        os.environ["CONDOR_CONFIG"] = str(personal.config)
        condor.reload_config()
    return os.environ.get("CONDOR_CONFIG") != os.devnull


def check_reachable() -> None:
    if not has_pool():
        raise ScheddError("no HTCondor pool was found; log in to an access point, or run `hiergen pool start`")
    query("false", ["ClusterId"], patience=20)


def submit(file: Path, *options: str) -> int:
    """A submit file or a DAG. Submitting from inside its folder keeps that name out of the submit language."""
    program = "condor_submit_dag" if file.suffix == ".dag" else "condor_submit"
    said = call(program, *options, file.name, patience=0, folder=file.parent)
    if not (cluster := re.search(r"submitted to cluster (\d+)", said)):  # such as where to log in for a credential
        raise HiergenError(f"{program} submitted nothing, and said: {' '.join(said.split())}")
    return int(cluster[1])


def query(constraint: str, attributes: list[str], patience: float = RESTART_SECONDS) -> list[Any]:
    """These attributes of the jobs or, if none are named, the whole of the first job."""
    wanted = ["-attributes", ",".join(attributes)] if attributes else ["-limit", "1"]
    return _ads(call("condor_q", "-constraint", constraint, "-long", *wanted, patience=patience))


def remove(constraint: str, patience: float = RESTART_SECONDS) -> int:
    """Returns how many of these jobs were in the queue."""
    jobs = query(constraint, ["JobStatus"], patience)
    if any(job["JobStatus"] != bindings().JobStatus.REMOVED for job in jobs):
        try:
            call("condor_rm", "-reason", "by hiergen", "-constraint", constraint, patience=0)
        except ScheddError:  # it also fails if they have just left
            if patience:
                time.sleep(1)
                return remove(constraint, max(patience - 1, 0))
            raise
    return len(jobs)


def of_run(tag: str) -> str:
    return f'HiergenRun == "{tag}"'


def slots() -> list[Any]:
    """The pool's machines, without the pieces that running jobs have carved from them."""
    return _ads(call("condor_status", "-constraint", 'SlotType =!= "Dynamic"', "-long", patience=0))


def flocks() -> bool:
    """Whether jobs may also go to other pools, whose machines cannot be seen from here."""
    return bool(bindings().param.get("FLOCK_TO"))


def new_events(log: Any) -> Iterator[Any]:
    """A full disk can leave half an event in a log. What is missed here is found by asking the schedd."""
    try:
        yield from log.events(stop_after=0)
    except bindings().HTCondorException:
        return


def call(program: str, *arguments: str, patience: float = RESTART_SECONDS, folder: Path | None = None) -> str:
    """What one of HTCondor's programs prints. It is tried again while the schedd may be restarting."""
    path = os.pathsep.join([*os.get_exec_path(), bindings().param["BIN"]])  # DAGMan finds its tools there too
    if not shutil.which(program, path=path):
        raise HiergenError(f"{program} was not found; log in to an access point, or add HTCondor's programs to PATH")
    is_personal = os.environ.get("CONDOR_CONFIG") == str(PersonalPool().config)
    command = unprivileged(program, *arguments) if is_personal else [program, *arguments]
    environment, deadline, pause = os.environ | {"PATH": path}, time.monotonic() + patience, 0.5
    while True:
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, errors="replace", check=False)
        if not done.returncode:
            return done.stdout
        if time.monotonic() + pause > deadline:
            raise ScheddError(f"HTCondor: {' '.join((done.stderr or done.stdout).split())}")
        time.sleep(pause)
        pause = min(1.5 * pause, 30)


def _ads(text: str) -> list[Any]:
    from classad2 import ParserType, parseAds

    return list(parseAds(text, ParserType.Old)) if text.strip() else []
