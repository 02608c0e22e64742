"""What an execute node runs: read one task, do it, write one result. It opens no connection."""

import argparse
import hashlib
import platform
import sys
import time
from pathlib import Path

from hiergen.errors import HiergenError
from hiergen.worker.version import HOPELESS, version


def main() -> None:
    parser = argparse.ArgumentParser("python -m hiergen.worker", description=__doc__)
    parser.add_argument("task", type=Path)
    parser.add_argument("--inputs", type=Path, required=True, help="the folder of the data")
    parser.add_argument("--result", type=Path, help="without this, the scores are only printed")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--expect", help="the coordinator's version")
    options = parser.parse_args()
    print(f"hiergen {version()} on {platform.node()}, Python {sys.executable}", flush=True)
    try:
        _check_version(options.expect)
        _work(options.task, options.inputs, options.result, options.threads)
    except HiergenError as error:
        print(error, file=sys.stderr)
        sys.exit(1 if error.__cause__ else HOPELESS)  # with a cause it is a damaged copy, which may not recur


def _check_version(expected: str | None) -> None:
    if expected not in (None, version()):
        raise HiergenError(
            f"version mismatch: the worker has hiergen {version()} and the coordinator {expected};"
            " install the same one on both, or rebuild the worker's image"
        )


def _work(task: Path, inputs: Path, result: Path | None, threads: int) -> None:
    from hiergen.storage import archive
    from hiergen.worker.tasks import TaskResult, peak_memory_mb

    answer = archive.load(task, object).run(inputs, threads)  # type: ignore[attr-defined]
    if result:
        archive.save(result, TaskResult(hashlib.sha256(task.read_bytes()).hexdigest(), answer))
    print(f"{time.process_time():.2f} s of CPU, at most {peak_memory_mb()} MB")


if __name__ == "__main__":
    main()
