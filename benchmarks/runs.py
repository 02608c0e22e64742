"""Default runs through the command line's own code, made once and shared by the benchmarks."""

import json
import os
import tempfile
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.common import THREADS, load, timed
from hiergen.options.settings import Settings
from hiergen.run import launch
from hiergen.run.execution import Execution
from hiergen.run.inputs import make_inputs


class Run(NamedTuple):
    folder: Path
    summary: dict[str, Any]
    seconds: float  # includes encoding, unless the texts were in the cache


@cache
def scratch() -> Path:
    """`HIERGEN_RUNS` names a folder in which to keep the runs for the next time."""
    return Path(os.environ.get("HIERGEN_RUNS") or tempfile.mkdtemp())


def default_run(name: str, seed: int = 0) -> Run:
    folder, clock = scratch() / f"{name}-{seed}", scratch() / f"{name}-{seed}.seconds"
    if not clock.exists():
        _, seconds = timed(
            lambda: launch.start(folder, make_inputs(Settings(seed=seed), *load(name, seed)), Execution(jobs=THREADS))
        )
        clock.write_text(str(seconds))
    return Run(folder, json.loads((folder / "summary.json").read_text()), float(clock.read_text()))
