"""Runs on a real HTCondor pool, started for the purpose."""

import heapq
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path

import pandas as pd

from benchmarks.common import children_time, data_folder, nothing_encoded, table, timed
from hiergen.run.pool import schedd
from hiergen.run.pool.personal import PersonalPool
from hiergen.worker import warm
from tests.pool.campaign import Campaign
from tests.pool.harness import finish, jobs_of, launch, queued, result_of, wait_for, write_data, write_texts

HOURS = 4 * 3600
FAULTS = 300
PAPER = ["--preset", "paper"]


def _in_scratch(part: Callable[[Path], None]) -> Callable[[], None]:
    def run() -> None:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ.update(HIERGEN_POOL=f"{scratch}/pool", CONDOR_CONFIG=os.devnull)
            print(f"\n{part.__doc__}", flush=True)
            (folder := Path(scratch) / "work").mkdir()
            part(folder)

    return run


@_in_scratch
def webkb(scratch: Path) -> None:
    """A WebKB fold on the pool and on this machine."""
    search = [*_webkb_fold(scratch), *PAPER, "--population", "10"]
    _evolve(search, scratch / "local")
    with _pool(scratch, slots=2):
        _evolve(search, scratch / "pool", "--backend", "condor")
    tree, history, test = result = result_of(scratch / "pool")
    same = result == result_of(scratch / "local")
    row = [
        f"`{tree.strip()}`",
        history.count("\n") - 1,
        len(jobs_of(scratch / "pool")),
        f"{test['accuracy']['model']:.4f}",
        same,
    ]
    table(["Tree", "Generations", "Jobs", "Test accuracy", "Same as local"], [row])


@_in_scratch
def faults(scratch: Path) -> None:
    """Seeded faults in every stage of a default run, on each pool back end in turn, against a clean local run."""
    search = [*write_texts(scratch), "--generations", "1", "--jobs", "6"]
    _evolve(search, scratch / "clean")
    rows, total, stages = [], Counter[str](), Counter[str]()
    with _pool(scratch, slots=4):
        for seed, (backend, transfer) in enumerate(cycle([("condor", False), ("dagman", True), ("condor", True)])):
            os.environ["XDG_CACHE_HOME"] = str(scratch / f"cache{seed}")  # so that the texts are encoded again
            campaign = Campaign(scratch / f"campaign{seed}", backend, FAULTS, seed)
            total += (inflicted := campaign.wage(search, transfer, HOURS, job_seconds=1e-4, memory_mb=512))
            time.sleep(10)  # for DAGMan itself to leave
            jobs, same = jobs_of(campaign.run), result_of(campaign.run) == result_of(scratch / "clean")
            stages.update(stage.name for stage, job in jobs if job.fault)
            rows.append([backend, transfer, inflicted.total(), len(jobs), same, len(queued(campaign.run))])
            if total.total() >= FAULTS:
                break
    table(["Back end", "Transfer", "Faults", "Jobs", "Same result", "Jobs left"], rows)
    table(["Stage", "Failed jobs"], stages.items())
    table(["Fault", "Times"], sorted(total.items()))


@_in_scratch
def scale(scratch: Path) -> None:
    """One generation of 2,000 one-hierarchy jobs, and what the coordinator uses meanwhile."""
    search = [*write_data(scratch, classes=30), *PAPER, "--population", "2000", "--generations", "0"]
    run = scratch / "run"
    with _pool(scratch, slots=2):
        coordinator = launch("evolve", *search, "--out", run, "--backend", "condor", "--batch", "1")
        wait_for((run / "jobs/generation-0000/events.log").exists)
        began, cpu = time.monotonic(), _cpu_seconds(coordinator.pid)
        wait_for((run / "history.csv").exists, HOURS)
        seconds, cpu = time.monotonic() - began, _cpu_seconds(coordinator.pid) - cpu
        peak = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{coordinator.pid}/status").read_text())[0]
        finish(coordinator)
    done = sum(stage.name == "generation-0000" and job.state == "done" for stage, job in jobs_of(run))
    row = [done, f"{seconds:.0f}", int(peak) // 1024, f"{cpu / seconds:.1%}"]
    table(["Jobs done", "Seconds", "Coordinator's peak MB", "Share of a core"], [row])


@_in_scratch
def overhead(scratch: Path) -> None:
    """Worker CPU with default batching on 8 slots against the local run's, and a projection to 100 slots."""
    search = [*_files(data_folder() / "lshtc-blurbs", "svm.gz"), *PAPER, "--svm", "-t 0 -c 10"]
    search += ["--population", "10", "--generations", "1"]
    warm.main()  # so that neither side pays for compiling
    local = _children_seconds(lambda: _evolve(search, scratch / "local", "--jobs", "1"))
    with _pool(scratch, slots=8):
        _evolve(search, scratch / "pool", "--backend", "condor")
    jobs = [(stage, job, _job_seconds(stage.text(job, "out"))) for stage, job in jobs_of(scratch / "pool")]
    assert all(job.state == "done" for _, job, _ in jobs), "a job that failed has not reported its time"
    workers = sum(seconds for _, _, seconds in jobs)
    same = result_of(scratch / "pool") == result_of(scratch / "local")
    row = [f"{local:.0f}", f"{workers:.0f}", f"{workers / local:.2f}", len(jobs), same]
    table(["Local CPU s", "Worker CPU s", "Ratio", "Jobs", "Same result"], [row])
    last = [(stage.sizes[job.task], seconds) for stage, job, seconds in jobs if stage is jobs[-2][0]]
    rows = [_projection(last, trees) for trees in (sum(size for size, _ in last), 3000)]
    table(["Trees", "Jobs", "Longest job, CPU s", "Projected seconds on 100 slots"], rows)


@_in_scratch
def chain(scratch: Path) -> None:
    """A default run on naics with nothing encoded yet. Each stage waits for the longest job of the one before."""
    data = data_folder() / "naics"
    search = [data / "train.csv.gz", "--test", data / "test.csv.gz", "--taxonomy", data / "taxonomy.csv"]
    with nothing_encoded():  # first, or the pool's daemons would be counted as they end
        local = _children_seconds(lambda: _evolve(search, scratch / "local"))
    with _pool(scratch, slots=2), nothing_encoded():
        here = _children_seconds(lambda: _evolve(search, scratch / "pool", "--backend", "condor"))
    by_stage = defaultdict(list)
    for stage, job in jobs_of(scratch / "pool"):
        by_stage[stage.name].append(_job_seconds(stage.text(job, "out")))
    rows = [[name, len(own), max(own), sum(own)] for name, own in by_stage.items()]
    rows.append(["all", *(sum(column) for column in [*zip(*rows, strict=True)][1:])])
    table(["Stage", "Jobs", "Longest, CPU s", "All"], ([name, *(f"{own:.0f}" for own in rest)] for name, *rest in rows))
    same = result_of(scratch / "pool") == result_of(scratch / "local")
    table(["Access point, CPU s", "Local run", "Same result"], [[f"{here:.0f}", f"{local:.0f}", same]])


@_in_scratch
def other_processor(scratch: Path) -> None:
    """One job's CPU seconds, and the same where numba is told of another processor."""
    with _pool(scratch, slots=2):
        _evolve(write_data(scratch), run := scratch / "run", "--backend", "condor")
    job = [sys.executable, "-m", "hiergen.worker", run / "jobs/prepare/0.task", "--inputs", run / "state"]

    def seconds(**more: str) -> float:
        return _job_seconds(subprocess.check_output(job, env=os.environ | more, text=True))

    table(["Warm", "As haswell"], [[seconds(), seconds(NUMBA_CPU_NAME="haswell", NUMBA_CPU_FEATURES="+avx2,+fma")]])


def _children_seconds(work: Callable[[], None]) -> float:
    return timed(work, children_time)[1]


def _projection(measured: list[tuple[int, float]], trees: int) -> list[object]:
    """Jobs like the measured ones, repeated until they hold `trees`, each going to the first free slot."""
    slots, count = [0.0] * 100, 0
    left = trees
    while left > 0:
        size, seconds = measured[count % len(measured)]
        heapq.heapreplace(slots, slots[0] + seconds)
        left, count = left - size, count + 1
    return [trees, count, f"{max(seconds for _, seconds in measured):.0f}", f"{max(slots):.0f}"]


def _webkb_fold(scratch: Path) -> list[object]:
    """Test on Cornell, validate on Texas, train on the rest."""
    pages = pd.read_csv(data_folder() / "webkb" / "pages.csv.gz", keep_default_na=False)
    parts = pages.pop("university").map({"cornell": "test", "texas": "valid"}).fillna("train")
    for name, rows in pages.groupby(parts):
        rows.to_csv(scratch / f"{name}.csv", index=False)
    return _files(scratch, "csv")


def _files(folder: Path, suffix: str) -> list[object]:
    train, valid, test = (folder / f"{name}.{suffix}" for name in ("train", "valid", "test"))
    return [train, "--valid", valid, "--test", test]


def _evolve(search: list[object], run: Path, *options: str) -> None:
    finish(launch("evolve", *search, "--out", run, *options), seconds=HOURS)


@contextmanager
def _pool(scratch: Path, slots: int) -> Iterator[None]:
    pool = PersonalPool(scratch.parent / "pool")
    pool.start(slots)
    try:
        schedd.check_reachable()
        yield
    finally:
        pool.stop()


def _job_seconds(output: str) -> float:
    return sum(map(float, re.findall(r"([\d.]+) s of CPU", output)))


def _cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def main() -> None:
    for part in (webkb, faults, scale, overhead, chain, other_processor):
        part()
