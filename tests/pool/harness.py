"""Driving hiergen as a user does, on data small enough that a job is mostly start-up."""

import json
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

from hiergen.run.folder import RunFolder, digest_of
from hiergen.run.pool import schedd
from hiergen.run.pool.stage import Stage
from tests.encoders.conftest import save_encoder
from tests.encoders.language import TOPICS, texts

HIERGEN = [sys.executable, "-m", "hiergen"]


def write_data(folder, classes=8):
    """Overlapping blobs, so that trees differ in fitness. Returns the arguments of a small search."""
    rng = random.Random(0)
    centres = [[rng.gauss(0, 1) for _ in range(4)] for _ in range(classes)]
    for name in ("train", "valid", "test"):
        rows = [
            f"{label} " + " ".join(f"{index}:{rng.gauss(mean, 0.8):.3f}" for index, mean in enumerate(centre, 1))
            for label, centre in enumerate(centres)
            for _ in range(10)
        ]
        (folder / f"{name}.svm").write_text("\n".join(rows) + "\n")
    return [folder / "train.svm", "--valid", folder / "valid.svm", "--test", folder / "test.svm"]


def write_texts(folder):
    """Texts that need their encoder, under a taxonomy. Returns the arguments of a default search."""
    for seed, name in enumerate(["train", "test"]):
        topics = list(range(len(TOPICS))) * 20
        lines = (f"{text},group {topic % 2}/{topic}" for text, topic in zip(texts(topics, seed), topics, strict=True))
        (folder / f"{name}.csv").write_text("\n".join(["text,label", *lines]))
    return [folder / "train.csv", "--test", folder / "test.csv", "--encoder", save_encoder(folder / "encoder", 0)]


def write_site(path, **settings):
    lines = [f"{name} = {json.dumps(value, default=str)}" for name, value in settings.items()]
    path.write_text("\n".join(["[site]", *lines]) + "\n")
    return path


def launch(*arguments, cache=None, **options):
    """A `cache` of its own starts with no embeddings."""
    # Jobs inherit no environment, so a setting of OpenBLAS here would make only the local run round in another way.
    env = {name: value for name, value in options.pop("env", os.environ).items() if not name.startswith("OPENBLAS_")}
    if cache:
        compiled = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "numba"
        cache.mkdir(exist_ok=True)
        if compiled.exists() and not (cache / "numba").exists():
            (cache / "numba").symlink_to(compiled)
        env["XDG_CACHE_HOME"] = str(cache)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background shell would pass on "ignore"
    command = [*HIERGEN, *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, env=env, **options)


def finish(process, succeeds=True, seconds=240):
    """Its standard output if it was to succeed, or else its error."""
    try:
        output, error = process.communicate(timeout=seconds)
    finally:
        process.kill()
    assert (process.returncode == 0) == succeeds, error
    assert "Traceback" not in error, error
    return output if succeeds else error


def hiergen(*arguments, succeeds=True, **options):
    return finish(launch(*arguments, **options), succeeds)


def wait_for(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.2)
    return value


def wait_for_end(run):
    folder = RunFolder(run)
    wait_for(lambda: folder.manifest.finished or folder.manifest.stopped)
    wait_for(lambda: not queued(run))


def result_of(run):
    summary = json.loads((run / "summary.json").read_text())
    model = digest_of(run / "model.npz")
    return (run / "tree.txt").read_text(), (run / "history.csv").read_text(), summary["test"] | {"model": model}


def jobs_of(run):
    return [(stage, job) for stage in Stage.all_in(Path(run) / "jobs") for job in stage.jobs.values()]


def queued(run):
    assert schedd.has_pool()
    return schedd.query(schedd.of_run(RunFolder(run).tag), ["ClusterId", "ProcId"])


def write_script(path, text):
    """A stand-in for a site's `python`: it does `text`, and then runs the worker."""
    path.write_text(f'#!/bin/sh\n{text}\nexec {sys.executable} "$@"\n')
    path.chmod(0o755)
    return path
