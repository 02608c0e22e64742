"""Default runs through the command line's own code, made once and shared by the benchmarks."""

import json
import os
import tempfile
import time
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.common import THREADS, load
from hiergen.options.settings import Settings
from hiergen.run import launch
from hiergen.run.execution import Execution
from hiergen.run.inputs import make_inputs, make_multilabel_inputs


class Run(NamedTuple):
    folder: Path
    summary: dict[str, Any]
    seconds: float  # includes encoding, unless the texts were in the cache


@cache
def scratch() -> Path:
    """`HIERGEN_RUNS` names a folder in which to keep the runs for the next time."""
    return Path(os.environ.get("HIERGEN_RUNS") or tempfile.mkdtemp())


def default_run(name: str, seed: int = 0, **settings: Any) -> Run:
    title = "-".join(map(str, [name, seed, *chain(*settings.items())]))
    folder, clock = scratch() / title, scratch() / f"{title}.seconds"
    if not clock.exists():
        start = time.perf_counter()
        rows = load(name, seed)
        make = make_multilabel_inputs if rows[0].options.multilabel else make_inputs
        launch.start(folder, make(Settings(seed=seed, **settings), *rows), Execution(jobs=THREADS))
        seconds = time.perf_counter() - start
        clock.write_text(str(seconds))
    return Run(folder, json.loads((folder / "summary.json").read_text()), float(clock.read_text()))
