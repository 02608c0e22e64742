"""Stands in for a job's Python: takes the next fault of the campaign, if any, and inflicts it.

A fault is a file that moves from `planned` to `taken` to `done`. One that must come from outside the job
stays in `taken`, holding the job's id, until the campaign has inflicted it.
"""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

campaign, arguments = Path(sys.argv[1]), sys.argv[2:]
worker = [sys.executable, *arguments]
result = Path(arguments[arguments.index("--result") + 1])
job_ad = Path(os.environ["_CONDOR_JOB_AD"]).read_text()


def attribute(name):
    return re.search(rf'^{name} = "?(.*?)"?$', job_ad, re.MULTILINE)[1]


def crash():
    sys.exit("the node lost its disk")


def segfault():
    os.kill(os.getpid(), signal.SIGSEGV)


def memory_overrun():
    hoard = b"x" * (int(attribute("RequestMemory")) + 64) * 2**20
    time.sleep(120)
    del hoard


def missing_result():
    result.unlink(missing_ok=True)


def torn_result():
    subprocess.run(worker, check=True)
    os.truncate(result, result.stat().st_size // 2)


def late_result():
    """The campaign delivers it once the coordinator has given up on this job."""
    subprocess.run(worker, check=True)
    shutil.move(result, campaign / "late" / f"{attribute('HiergenStage')} {result.name}")


def duplicate_result():
    """The job delivers a second copy of another task's result, and none of its own."""
    shutil.copy(campaign / "stray.result", result)


def full_disk():
    """The result goes to a real file system with no room on it."""
    disk = campaign / "disk"
    fill = f'mount -t tmpfs -o size=4k full {disk} && head -c 4096 /dev/zero > {disk}/filler && exec "$@"'
    command = [
        "unshare",
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        fill,
        "sh",
        *worker,
        "--result",
        disk / "x",
    ]
    os.execvp(command[0], command)


def take_fault():
    if int(result.stem.split("-")[1]) > 2:  # a task's third attempt is left alone
        return None
    for planned in sorted((campaign / "planned").iterdir()):
        try:
            return planned.rename(campaign / "taken" / planned.name)
        except FileNotFoundError:
            continue
    return None


if fault := take_fault():
    if inflict := globals().get(fault.name.partition("-")[2]):
        fault.rename(campaign / "done" / fault.name)
        sys.exit(inflict())
    fault.write_text(f"{attribute('ClusterId')}.{attribute('ProcId')}\n")
    while fault.exists():
        time.sleep(0.1)
os.execv(worker[0], worker)
