"""Everything that is said to HTCondor, through its Python bindings."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import chdir
from pathlib import Path
from typing import Any, TypeVar

from hiergen.errors import HiergenError
from hiergen.run.pool.personal import PersonalPool

T = TypeVar("T")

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


def describe(submit_file: Path) -> Any:
    try:
        return bindings().Submit(submit_file.read_text())
    except (bindings().HTCondorException, ValueError) as error:
        raise HiergenError(f"{submit_file}: {' '.join(str(error).split())}") from None


def describe_dag(name: str) -> Any:
    try:
        return bindings().Submit.from_dag(name)
    except bindings().HTCondorException as error:
        raise HiergenError(f"DAGMan cannot be started: {error}") from None


def submit(description: Any, folder: Path, credentials: bool) -> int:
    """Submitting from inside the folder keeps its name, whatever it is, out of the submit language."""

    def send(schedd: Any) -> int:
        if credentials and (address := description.issue_credentials()):
            raise HiergenError(f"the site wants you to log in first, at {address}")
        return schedd.submit(description).cluster()

    with chdir(folder):
        return _ask(send, patience=0)


def query(constraint: str, attributes: list[str], patience: float = RESTART_SECONDS, limit: int = -1) -> list[Any]:
    """Jobs, and also clusters whose jobs the schedd has yet to create."""
    options = bindings().QueryOpt.IncludeClusterAd if attributes else bindings().QueryOpt.Default
    return _ask(lambda schedd: schedd.query(constraint, attributes, limit=limit, opts=options), patience)


def remove(constraint: str, patience: float = RESTART_SECONDS) -> int:
    """Remove these jobs by whole clusters, so that no more are created. Returns how many there were."""
    ads = query(constraint, ["ClusterId", "ProcId"], patience)
    if clusters := sorted({str(ad["ClusterId"]) for ad in ads}):
        _ask(lambda schedd: schedd.act(bindings().JobAction.Remove, clusters, "by hiergen"), patience)
    return sum("ProcId" in ad for ad in ads)


def of_run(tag: str) -> str:
    return f'HiergenRun == "{tag}"'


def slots() -> list[Any]:
    """The pool's machines, without the pieces that running jobs have carved from them."""
    condor = bindings()
    return _ask(lambda _: condor.Collector().query(condor.AdType.Startd, 'SlotType =!= "Dynamic"'), 0)


def new_events(log: Any) -> Iterator[Any]:
    """A full disk can leave half an event in a log. What is missed here is found by asking the schedd."""
    try:
        yield from log.events(stop_after=0)
    except bindings().HTCondorException:
        return


def _ask(request: Callable[[Any], T], patience: float) -> T:
    """Each try makes a new handle, because one from before a restart of the schedd is useless after it."""
    deadline, pause = time.monotonic() + patience, 0.5
    while True:
        try:
            return request(bindings().Schedd())
        except (bindings().HTCondorException, RuntimeError) as error:
            if time.monotonic() + pause > deadline:
                raise ScheddError(f"HTCondor: {' '.join(str(error).split())}") from error
        time.sleep(pause)
        pause = min(1.5 * pause, 30)
