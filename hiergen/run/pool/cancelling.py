"""Taking a run's jobs, and no others, out of the queue."""

import time

from hiergen.run.folder import RunFolder
from hiergen.run.pool import schedd

_PATIENCE = 30  # seconds


def cancel(folder: RunFolder) -> int:
    """Stop the run, which stays resumable. Returns how many jobs were removed."""
    folder.cancellation.touch()  # first, or a live coordinator would replace the jobs
    if folder.manifest.execution["backend"] != "local" and folder.jobs.exists():
        schedd.check_reachable()
    return withdraw(folder)


def withdraw(folder: RunFolder) -> int:
    """Returns once the jobs have left, so that none writes into a later session's files."""
    if not folder.jobs.exists() or not schedd.has_pool():
        return 0
    ours = schedd.of_run(folder.tag)
    removed = schedd.remove(ours, _PATIENCE)
    deadline = time.monotonic() + _PATIENCE
    while schedd.remove(ours, _PATIENCE) and time.monotonic() < deadline:
        time.sleep(1)
    return removed
