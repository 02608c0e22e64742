"""One contract for every back end."""

import os
import shlex
import subprocess
from collections import Counter

import pytest

from hiergen.run import launch
from tests.pool.harness import (
    hiergen,
    jobs_of,
    queued,
    result_of,
    wait_for_end,
    write_script,
    write_site,
    write_texts,
)

WAYS = {
    "local": (["--jobs", "2"], {}),
    "condor-shared": (["--backend", "condor"], {}),
    "condor-transfer": (["--backend", "condor", "--batch", "5"], {"transfer": True, "max_idle": 1}),
    "dagman": (["--backend", "dagman", "--batch", "12"], {"transfer": True}),
}


def blindfolded(folder, hidden):
    """A Python for which `hidden` is an empty folder, and there is no network."""
    hide = f'mount -t tmpfs none {hidden} && [ -z "$(ls {hidden})" ] || exit 99'
    inner = write_script(folder / "inner", hide)
    return write_script(folder / "python", f'exec unshare --map-root-user --mount --net {inner} "$@"')


@pytest.fixture(scope="module", params=WAYS)
def finished(request, search, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    run = folder / "runs" / "a,b $(X) 'c'"
    options, settings = WAYS[request.param]
    if request.param == "condor-transfer":
        run = run.with_name("a,b c")
        settings = settings | {"python": blindfolded(folder, run.parent)}
    hiergen("evolve", *search, "--out", run, *options, "--site", write_site(folder / "site.toml", **settings))
    if request.param == "dagman":
        assert "Running" in hiergen("status", run)
        assert "still working" in hiergen("resume", run, "--backend", "local", succeeds=False)
        launch.wait(run)
    wait_for_end(run)
    return request.param, run


def test_the_result_is_the_same(finished, expected):
    assert result_of(finished[1]) == expected


def test_nothing_is_left_in_the_queue_or_spent_in_the_folder(finished):
    _, run = finished
    assert not queued(run)
    assert not [*run.rglob("*.result"), *run.rglob("memo.npz")]
    assert hiergen("status", run).startswith("Finished.")


def test_heavy_steps_are_jobs_that_keep_their_files(finished):
    way, run = finished
    stages = {stage.name.split("-")[0] for stage, _ in jobs_of(run)}
    assert stages == (set() if way == "local" else {"prepare", "generation", "conclude"})
    for stage, job in jobs_of(run):
        assert job.state == "done"
        assert stage.submit_file(job.submission).exists() and stage.file(job, "err").exists()
        assert "s of CPU" in stage.text(job, "out")


@pytest.mark.parametrize("finished", ["condor-shared"], indirect=True)
def test_logs_show_a_job_and_a_command_that_replays_it(finished):
    _, run = finished
    stage, job = next((stage, job) for stage, job in jobs_of(run) if stage.name == "generation-0001")
    shown = hiergen("logs", run, job.history.id)
    assert shown == hiergen("logs", run, "--generation", "1")
    assert "Hierarchies\n    tree 1: " in shown and job.history.host in shown
    command = next(line.split(maxsplit=1)[1] for line in shown.splitlines() if "Replay" in line)
    replayed = subprocess.run(shlex.split(command), capture_output=True, text=True, check=True).stdout
    assert replayed.splitlines()[1:-1] == stage.text(job, "out").splitlines()[1:-1] != []


def test_every_stage_of_a_default_run_is_split_and_so_is_prediction(run, tmp_path):
    search = [*write_texts(tmp_path), "--generations", "0", "--jobs", "2"]
    site = write_site(tmp_path / "s.toml", transfer=True, job_seconds=1e-4, python=blindfolded(tmp_path, search[4]))
    hiergen("evolve", *search, "--out", run, "--backend", "condor", "--site", site, cache=tmp_path / "one")
    hiergen("evolve", *search, "--out", tmp_path / "here", cache=tmp_path / "other")
    assert result_of(run) == result_of(tmp_path / "here")
    counts = Counter(stage.name for stage, _ in jobs_of(run))
    assert [counts[name] for name in ("encoder", "tune", "fit-candidates", "choose", "fit-model")] == [2, 2, 4, 1, 4]
    text = (tmp_path / "train.csv").read_bytes().splitlines()[1].split(b",")[0]
    assert not any(text in path.read_bytes() for path in run.rglob("*") if path.is_file())

    header, *rows = (tmp_path / "test.csv").read_text().splitlines()
    (tmp_path / "many.csv").write_text("\n".join([header, *rows * 100]))
    predict = ["predict", run, "many.csv", "--top", "2", "--keep", "label"]
    on_pool = hiergen(*predict, "--backend", "condor", "--site", site, cwd=tmp_path)
    assert on_pool == hiergen(*predict, cwd=tmp_path) and not list(tmp_path.glob("hiergen-*"))


def test_rows_with_several_labels_evolve_alike_on_a_pool(run, tmp_path):
    train, _, test = write_texts(tmp_path)[:3]
    for file in (train, test):
        file.write_text(file.read_text().replace("group 0/0", "group 0/0@group 1/1"))
    search = [train, "--test", test, "--encoder", "none", "--generations", "0"]
    hiergen("evolve", *search, "--out", run, "--backend", "condor", "--jobs", "2")
    assert "All right" in hiergen("evolve", *search, "--out", tmp_path / "here")
    assert result_of(run) == result_of(tmp_path / "here")


def test_jobs_run_in_the_worker_image(search, expected, run, tmp_path, lacking):
    if not (image := os.environ.get("HIERGEN_TEST_IMAGE")):
        lacking("HIERGEN_TEST_IMAGE does not name a worker image")
    site = write_site(
        tmp_path / "site.toml", transfer=True, container_image=image, extra=["transfer_container = false"]
    )
    hiergen("evolve", *search, "--out", run, "--backend", "condor", "--site", site)
    assert result_of(run) == expected
    assert all("/opt/hiergen/bin/python3" in stage.text(job, "out") for stage, job in jobs_of(run))


def test_a_dag_replaces_a_finished_run(search, expected, run):
    hiergen("evolve", *search, "--out", run, "--seed", "5")
    old = result_of(run)
    hiergen("evolve", *search, "--out", run, "--backend", "dagman", "--batch", "50", "--overwrite")
    assert result_of(run) == old != expected
    launch.wait(run)
    assert result_of(run) == expected
    assert hiergen("status", run).startswith("Finished.")
    assert "conclude" in hiergen("logs", run)
