"""A run in a folder, on this machine."""

import errno
import itertools
import json
import shutil
import subprocess
from pathlib import Path

import pytest
from typer.testing import CliRunner

from hiergen.cli import app
from hiergen.errors import HiergenError
from hiergen.run import launch
from hiergen.run.folder import RunFolder
from hiergen.run.journal import DiskJournal
from hiergen.run.pool import housekeeping
from hiergen.search.fitness.evaluator import Evaluator
from tests.pool.harness import HIERGEN, result_of, write_data, write_site


def call(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


@pytest.fixture
def search(tmp_path):
    return ["evolve", *write_data(tmp_path), "--preset", "paper", "--population", "10", "--generations", "2"]


@pytest.fixture
def expected(search, tmp_path):
    call(*search, "--out", tmp_path / "clean")
    return result_of(tmp_path / "clean")


@pytest.fixture
def run(tmp_path):
    return tmp_path / "run"


def stop_after(patch, method, calls=1):
    """Make a run stop just after the journal's `method` has been called so often."""
    original, count = getattr(DiskJournal, method), iter(range(1, calls + 1))

    def stopping(*arguments):
        original(*arguments)
        if next(count, None) == calls:
            raise OSError(errno.ENOSPC, "No space left on device")

    patch.setattr(DiskJournal, method, stopping)


@pytest.fixture
def stopped(search, run, monkeypatch):
    stop_after(monkeypatch, "keep_checkpoint")
    with pytest.raises(HiergenError, match=r"No space left on device\. Continue with: hiergen resume"):
        call(*search, "--out", run)
    return run


@pytest.mark.parametrize(
    ("method", "calls"), [("keep_problem", 1), ("keep_scores", 1), ("keep_scores", 3), ("keep_checkpoint", 3)]
)
def test_resume_repeats_nothing_and_ends_the_same(method, calls, search, expected, run, monkeypatch):
    scored, score = [], Evaluator.score

    def counting(self, trials, *arguments, **options):
        scored.extend(trials if "done" in options else [])
        return score(self, trials, *arguments, **options)

    monkeypatch.setattr(Evaluator, "score", counting)
    stop_after(monkeypatch, method, calls)
    with pytest.raises(HiergenError):
        call(*search, "--out", run, "--jobs", "1")
    assert call("status", run).startswith("Stopped: ")
    call("resume", run, "--jobs", "2")
    assert result_of(run) == expected
    assert len(scored) == sum(record["evaluated"] for record in RunFolder(run).records)


def test_other_settings_never_get_old_results_nor_replace_them_unasked(search, expected, tmp_path):
    run = tmp_path / "clean"
    (run / "notes.txt").write_text("mine")
    with pytest.raises(HiergenError, match="other data or settings"):
        call(*search, "--out", run, "--seed", "1")
    call(*search, "--out", run)
    assert result_of(run) == expected
    call(*search, "--out", run, "--seed", "1", "--overwrite")
    assert result_of(run) != expected and (run / "notes.txt").exists()


def test_a_folder_of_other_files_is_left_alone(search, tmp_path):
    before = set(tmp_path.iterdir())
    with pytest.raises(HiergenError, match="holds other files"):
        call(*search, "--out", tmp_path, "--overwrite")
    assert set(tmp_path.iterdir()) == before


def test_changed_data_is_noticed_but_absent_data_is_not_needed(expected, stopped, tmp_path):
    with (tmp_path / "train.svm").open("a") as file:
        file.write("1 1:1\n")
    with pytest.raises(HiergenError, match=r"train\.svm has changed"):
        call("resume", stopped)
    (tmp_path / "train.svm").unlink()
    call("resume", stopped)
    assert result_of(stopped) == expected


def test_two_coordinators_cannot_share_a_run(stopped):
    with RunFolder(stopped).locked(), pytest.raises(HiergenError, match="another hiergen"):
        launch.resume(stopped, {})


def test_a_run_in_another_format_is_refused(stopped):
    manifest = stopped / "run.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 99}))
    with pytest.raises(HiergenError, match="format 99 by a newer"):
        call("resume", stopped)


def test_a_copy_of_a_run_does_not_own_its_jobs(stopped, tmp_path):
    assert RunFolder(shutil.copytree(stopped, tmp_path / "copy")).tag != RunFolder(stopped).tag


def test_the_time_limit_ends_the_search_with_a_result(search, run):
    call(*search, "--out", run, "--time-limit", "0.000001")
    assert len(RunFolder(run).records) == 1 and (run / "tree.txt").exists()


def test_a_disk_that_fills_up_loses_nothing(search, expected, run, tmp_path):
    if subprocess.run(["sh", "-c", "unshare --map-root-user --mount true"], check=False).returncode:
        pytest.skip("a small file system needs user namespaces")
    script = 'mkdir d && mount -t tmpfs -o size=48k small d && ! "$@" --out d/run && cp -R d/run run'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh", *HIERGEN, *search]
    error = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stderr
    assert "No space left on device" in error and "Traceback" not in error
    call("resume", run)
    assert result_of(run) == expected


def test_a_dry_run_renders_a_site_and_its_own_template(search, run, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "job.sh.j2").write_text("#!/bin/sh\nmodule load python # {{ stage }}\n")
    site = write_site(tmp_path / "s.toml", profile="ospool", container_image="a $(X).sif", templates="mine")
    call(*search, "--out", run, "--backend", "dagman", "--site", site, "--dry-run")
    submit = (run / "dry-run/generation/1.sub").read_text()
    assert "a $(DOLLAR)(X).sif" in submit and '+JobDurationCategory = "Medium"' in submit
    assert "module load python # prepare" in (run / "dry-run/prepare/job.sh").read_text()
    assert (run / "dry-run/dag/evolution.dag").exists() and not (run / "jobs").exists()


def test_old_tasks_go_but_logs_stay(run, monkeypatch):
    monkeypatch.setattr(housekeeping, "TASK_BUDGET", 250)
    for generation in range(12):
        housekeeping.prune(RunFolder(run))
        (stage := run / "jobs" / f"generation-{generation:04}").mkdir(parents=True)
        for name in ("0.task", "0-1.result", "0-1.out"):
            (stage / name).write_bytes(bytes(100))
    assert [len(list(run.rglob(f"*.{kind}"))) for kind in ("task", "result", "out")] == [3, 1, 12]


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def finished(search, run):
    call(*search, "--out", run)
    return run


def test_a_dry_run_writes_only_its_own_folder(search, finished):
    before = contents(finished)
    call(*search, "--out", finished, "--seed", "1", "--overwrite", "--backend", "condor", "--dry-run")
    assert {path: data for path, data in contents(finished).items() if path.parts[0] != "dry-run"} == before


def test_a_run_can_follow_its_dry_run(search, expected, run):
    call(*search, "--out", run, "--backend", "condor", "--dry-run")
    call(*search, "--out", run)
    assert result_of(run) == expected


def test_a_replacement_that_cannot_finish_leaves_the_old_run(search, finished):
    before = contents(finished)
    with pytest.raises(HiergenError, match="infeasible"):
        call(*search, "--out", finished, "--overwrite", "--svm", "-s 1 -n 0.99")
    assert contents(finished) == before


def test_the_old_run_goes_only_once_the_new_one_has_finished(search, finished, tmp_path, monkeypatch):
    call(*search, "--out", tmp_path / "other", "--seed", "1")
    (finished / "model.npz").chmod(0o600)
    before = contents(finished)
    stop_after(monkeypatch, "keep_checkpoint")
    with pytest.raises(HiergenError, match="Continue with"):
        call(*search, "--out", finished, "--seed", "1", "--overwrite")
    assert contents(finished).items() >= before.items()
    assert call("status", finished).startswith("Stopped: ")
    call("resume", finished)
    assert result_of(finished) == result_of(tmp_path / "other")
    assert contents(finished).keys() == before.keys()
    assert (finished / "model.npz").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("moves", [0, 3])
def test_taking_the_old_runs_place_can_be_cut_short(search, finished, tmp_path, monkeypatch, moves):
    call(*search, "--out", tmp_path / "other", "--seed", "1")
    original, count = Path.replace, itertools.count()

    def replace(self, target):
        if self.parent.name == "hiergen-next" and target.parent == finished and next(count) == moves:
            raise OSError(errno.EIO, "Input/output error")
        return original(self, target)

    monkeypatch.setattr(Path, "replace", replace)
    with pytest.raises(HiergenError):
        call(*search, "--out", finished, "--seed", "1", "--overwrite")
    call("resume", finished)
    assert result_of(finished) == result_of(tmp_path / "other")
    assert not (finished / "hiergen-next").exists()


def test_a_leftover_lock_does_not_make_a_folder_a_run(search, run):
    run.mkdir()
    for name in (".hiergen.lock", "history.csv"):
        (run / name).write_text("mine")
    with pytest.raises(HiergenError, match="holds other files"):
        call(*search, "--out", run, "--overwrite")
    assert (run / "history.csv").read_text() == "mine"


def test_the_owners_files_inside_a_run_stay(search, finished):
    mine = [finished / name for name in ("audit.csv", "state/notes.txt", "jobs/mine.sub", "dry-run/mine", "dag/mine")]
    for path in mine:
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    call(*search, "--out", finished, "--seed", "1", "--overwrite")
    assert [path.read_text() for path in mine] == ["mine"] * 5


def test_a_result_never_replaces_the_owners_file(expected, stopped):
    (stopped / "tree.txt").write_text("mine")
    with pytest.raises(HiergenError, match=r"tree\.txt: was not made by this run"):
        call("resume", stopped)
    assert (stopped / "tree.txt").rename(stopped / "mine.txt").read_text() == "mine"
    call("resume", stopped)
    assert result_of(stopped) == expected


@pytest.mark.parametrize("text", ['{"format": 1, "pre', "{}", "[]"])
@pytest.mark.parametrize("command", ["report", "resume"])
def test_a_torn_summary_is_named(finished, command, text):
    (finished / "summary.json").write_text(text)
    with pytest.raises(HiergenError, match=r"summary\.json: is damaged"):
        call(command, finished)
