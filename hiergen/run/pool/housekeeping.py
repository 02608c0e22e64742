"""Keeping a long run's folder small. Submit files, logs, outputs and errors are always kept."""

from hiergen.run.folder import RunFolder
from hiergen.run.pool.stage import generation_of, stage_folders

TASK_BUDGET = 200 * 2**20  # bytes of tasks kept, newest first, for `hiergen logs` to show and replay


def prune(folder: RunFolder) -> None:
    """Call this only when every stage in the folder has been journalled."""
    kept = 0
    for stage in reversed(stage_folders(folder.jobs)):
        tasks = list(stage.glob("*.task"))
        if not tasks and generation_of(stage) is not None:
            return  # pruned before, as were all earlier ones
        kept += sum(task.stat().st_size for task in tasks)
        for spent in [
            *stage.glob("*.result"),
            *stage.glob(".*.part"),
            *(tasks if kept > TASK_BUDGET else []),
        ]:
            spent.unlink(missing_ok=True)
