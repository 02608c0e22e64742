"""Why jobs are not starting. HTCondor lets a job that no slot can run wait for ever, in silence."""

import re
from typing import Any, NamedTuple

from hiergen.run.pool import schedd
from hiergen.run.pool.stage import Stage

_ADVICE = {
    "RequestMemory": "it asks for {RequestMemory} MB of memory; lower memory_mb",
    "RequestDisk": "it asks for {RequestDisk} KB of disk; lower disk_mb",
    "RequestCpus": "it asks for {RequestCpus} cores; lower cpus",
    "RequestGPUs": "it asks for {RequestGPUs} GPUs; lower gpus",
    "FileSystemDomain": "no node shares this machine's disk; set transfer = true",
    "HasContainer": "no node runs containers; remove container_image and set python",
    "HasSIF": "no node runs Apptainer images; change container_image",
}


class Mismatch(NamedTuple):
    reason: str
    is_certain: bool  # an empty pool may fill, and one that flocks has machines that cannot be seen


def why_unmatched(stage: Stage, tag: str) -> Mismatch | None:
    """None unless all that is left of the stage is waiting, and could not run even on an empty pool."""
    if {job.state for job in stage.jobs.values() if job.is_live} != {"waiting"}:
        return None
    idle = f"{schedd.of_run(tag)} && HiergenStage isnt undefined && JobStatus == 1"
    try:
        jobs, slots = schedd.query(idle, [], patience=0), schedd.slots()
    except schedd.ScheddError:
        return None
    if not (reason := jobs and _mismatch(jobs[0], list(map(_emptied, slots)))):
        return None
    place, job = " of the local pool" * schedd.flocks(), f"{jobs[0]['ClusterId']}.{jobs[0]['ProcId']}"
    return Mismatch(f"no slot{place} can run job {job}: {reason}", bool(slots) and not schedd.flocks())


def _mismatch(job: Any, slots: list[Any]) -> str | None:
    from classad2 import ExprTree

    if not slots:
        return "the pool has no machines at present"
    if any(job.symmetricMatch(slot) for slot in slots):
        return None
    for clause in _clauses(str(job.lookup("Requirements"))):
        job["Requirements"] = ExprTree(clause)
        if not (slots := [slot for slot in slots if slot.matches(job)]):
            requests = {name: job.eval(name) for name in _ADVICE if name in job}
            advice = [text.format(**requests) for name, text in _ADVICE.items() if name in clause]
            return advice[0] if advice else f"none meets {clause}; change requirements"
    return "the slots that fit refuse it, by their START policy; check accounting_group and extra"


def _emptied(slot: Any) -> Any:
    for resource in ("Cpus", "Memory", "Disk"):
        if f"TotalSlot{resource}" in slot:
            slot[resource] = slot[f"TotalSlot{resource}"]
    return slot


def _clauses(expression: str) -> list[str]:
    """Split at each && that is outside brackets and strings."""
    clauses, depth = [""], 0
    for token in re.findall(r'"(?:[^"\\]|\\.)*"|&&|.', expression):
        depth += (token == "(") - (token == ")")
        if token == "&&" and depth == 0:
            clauses.append("")
        else:
            clauses[-1] += token
    return [clause.strip() for clause in clauses]
