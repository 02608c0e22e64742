"""Finding a run's jobs, and telling all that is known of one."""

import shlex
import sys
from collections.abc import Iterator
from textwrap import indent

from hiergen.run.folder import RunFolder
from hiergen.run.pool.jobs import Job
from hiergen.run.pool.stage import Stage, generation_of


def find(folder: RunFolder, id: str | None, generation: int | None, failed: bool) -> list[tuple[Stage, Job]]:
    """`id` is HTCondor's, such as 12.3, or that of a whole cluster, or the name of a stage."""
    return [
        (stage, job)
        for stage in Stage.all_in(folder.jobs)
        for job in stage.jobs.values()
        if id in (None, stage.name, job.history.id, (job.history.id or "").partition(".")[0])
        and generation in (None, generation_of(stage.path))
        and (not failed or job.trouble)
    ]


def summary(stage: Stage, job: Job) -> str:
    history = job.history
    return (
        f"{history.id or '-':<9} {stage.name:<21} {job.state:<7} {stage.sizes[job.task]:>5} trees"
        f" {history.seconds:>5.0f} s {history.memory_mb:>5} MB  {history.host or '-'}  {job.trouble or ''}"
    ).rstrip()


def details(folder: RunFolder, stage: Stage, job: Job) -> Iterator[str]:
    history = job.history
    facts = {
        "State": f"{job.state}: {job.trouble}" if job.trouble else job.state,
        "Host": history.host or "none yet",
        "Time": f"{history.seconds:.0f} s" + (f", after {history.starts - 1} restarts" if history.starts > 1 else ""),
        "Memory": f"{history.memory_mb} MB seen by HTCondor, {job.memory_mb} MB requested",
        "Submit": stage.submit_file(job.submission),
        "Log": stage.log,
        "Replay": _replay(folder, stage, job),
    }
    yield f"Job {history.id or '(not queued)'}: {stage.name}, task {job.task}, attempt {job.attempt}"
    yield from (f"  {name:<7} {fact}" for name, fact in facts.items())
    texts = {
        "Hierarchies": _trees(stage, job),
        "Output": stage.text(job, "out"),
        "Error": stage.text(job, "err"),
    }
    yield from (f"  {name}\n{indent(text, '    ')}" for name, text in texts.items() if text)


def _replay(folder: RunFolder, stage: Stage, job: Job) -> str:
    if not (task := stage.task_file(job.task)).exists():
        return "not possible: the task was deleted to keep the folder small"
    return shlex.join([sys.executable, "-m", "hiergen.worker", str(task), "--inputs", str(folder.state)])


def _trees(stage: Stage, job: Job) -> str:
    if not stage.sizes[job.task] or not stage.task_file(job.task).exists():
        return ""
    from hiergen.storage import archive
    from hiergen.worker.tasks import ScoreTask

    trials = archive.load(stage.task_file(job.task), ScoreTask).trials
    return "\n".join(f"tree {number}: {trial.tree}" for number, trial in enumerate(trials, 1))
