"""Where a run stands, read from its folder and its event logs."""

import time
from collections import Counter
from collections.abc import Iterator

from rich.console import RenderableType
from rich.table import Table

from hiergen.run.folder import RunFolder
from hiergen.run.pool import schedd
from hiergen.run.pool.jobs import JobHistory
from hiergen.run.pool.matching import why_unmatched
from hiergen.run.pool.stage import Stage

_STATES = ("waiting", "running", "held", "done", "failed")
_LATEST = 10  # rows of each table
_SUSPICIOUS_WAIT = 10  # seconds


def describe(folder: RunFolder) -> Iterator[RenderableType]:
    yield _headline(folder)
    if records := folder.records:
        columns = ("generation", "evaluated", "best_fitness", "seconds")
        rows = [map(format, map(record.get, columns), ("", ",", ".4f", ",.0f")) for record in records]
        yield _table(["Generation", "New trees", "Best fitness", "Seconds"], list(map(list, rows)))
    if stages := Stage.all_in(folder.jobs):
        yield _jobs_by_state(stages)
        yield from _troubles(stages)[-_LATEST:]
        if _is_stuck(stages[-1]) and schedd.has_pool() and (mismatch := why_unmatched(stages[-1], folder.tag)):
            yield f"Waiting, but {mismatch.reason}."


def why_stopped(folder: RunFolder) -> str | None:
    """None for a run that is going on or has finished."""
    is_locked, dag = folder.is_locked(), _dag_history(folder)
    manifest = folder.manifest  # read last, or a run that ended just now would seem to have died
    if manifest.finished or is_locked:
        return None
    if manifest.session == 0:
        return "it has not been started"
    if folder.cancellation.exists():
        return "it was cancelled"
    if manifest.stopped or manifest.execution["backend"] != "dagman":
        return manifest.stopped or "its process was ended"
    if dag.state in ("waiting", "running"):
        return None
    return f"the DAG ended early, as {dag.trouble}. See {folder.dag}"


def _headline(folder: RunFolder) -> str:
    if reason := why_stopped(folder):
        return f"Stopped: {reason}\nContinue with: hiergen resume {folder.argument}"
    return "Finished." if folder.manifest.finished else f"Running ({folder.manifest.execution['backend']})."


def _dag_history(folder: RunFolder) -> JobHistory:
    history, log = JobHistory(), folder.dag / "evolution.dag.dagman.log"
    for event in schedd.new_events(schedd.bindings().JobEventLog(str(log))) if log.exists() else ():
        history.apply(event)
    return history if history.id else JobHistory(state="ended", trouble="it was never submitted")


def _jobs_by_state(stages: list[Stage]) -> Table:
    counts = {stage.name: Counter(job.state for job in stage.jobs.values()) for stage in stages}
    counts["all"] = sum(counts.values(), Counter())
    rows = [[name, *(f"{count[state]:,}" for state in _STATES)] for name, count in counts.items()]
    return _table(["Jobs", *map(str.capitalize, _STATES)], rows)


def _troubles(stages: list[Stage]) -> list[str]:
    jobs = [(stage, job) for stage in stages for job in stage.jobs.values() if job.trouble]
    jobs.sort(key=lambda pair: pair[1].state == "held")
    return [f"Job {job.history.id or job.name} of {stage.name}, {job.state}: {job.trouble}" for stage, job in jobs]


def _is_stuck(stage: Stage) -> bool:
    """Only then is the pool itself asked anything."""
    histories = [job.history for job in stage.jobs.values()]
    last_news = max((history.since for history in histories), default=0)
    return any(job.state == "waiting" for job in stage.jobs.values()) and time.time() - last_news > _SUSPICIOUS_WAIT


def _table(headings: list[str], rows: list[list[str]]) -> Table:
    table = Table(box=None, pad_edge=False)
    for number, heading in enumerate(headings):
        table.add_column(heading, justify="right" if number else "left")
    if len(rows) > _LATEST:
        table.add_row("...")
    for row in rows[-_LATEST:]:
        table.add_row(*row)
    return table
