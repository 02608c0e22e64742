"""Accuracy against CPU time, for each effort."""

import subprocess
import sys
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from benchmarks.common import FILES, accuracies_of, children_time, data_folder, nothing_encoded, table, timed
from hiergen.options.effort import EFFORTS


def main(sets: Sequence[str] = ("banking77-10", "diatoms", "lshtc-pages")) -> None:
    table(["Set", *EFFORTS], ([name, *(_cell(name, effort) for effort in EFFORTS)] for name in sets))


def _cell(name: str, effort: str) -> str:
    """The whole command, with nothing encoded yet."""
    train, test, taxonomy = (file and data_folder() / name / file for file in FILES[name])
    with tempfile.TemporaryDirectory() as scratch, nothing_encoded():
        words = [sys.executable, "-m", "hiergen", "evolve", train, "--test", test, "--effort", effort, "--out", "run"]
        words += ["--taxonomy", taxonomy] if taxonomy else []
        run = partial(subprocess.run, words, cwd=scratch, check=True, capture_output=True)
        _, seconds = timed(run, children_time)
        accuracy = accuracies_of(Path(scratch, "run"))["model"]
    return f"{100 * accuracy:.1f} in {seconds:.0f} s"
