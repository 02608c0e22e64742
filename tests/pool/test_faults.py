import os
import time
from collections import Counter

import pytest

from hiergen.run.folder import RunFolder
from tests.pool.campaign import Campaign
from tests.pool.harness import (
    finish,
    hiergen,
    jobs_of,
    launch,
    queued,
    result_of,
    wait_for,
    wait_for_end,
    write_script,
    write_site,
)


@pytest.fixture
def gated(search, tmp_path):
    """Starts runs whose jobs wait until a file named `gate` exists."""
    python = write_script(tmp_path / "python", f"while [ ! -e {tmp_path}/gate ]; do sleep 0.1; done")
    site = write_site(tmp_path / "site.toml", python=python)

    def start(run, backend="condor"):
        process = launch("evolve", *search, "--out", run, "--backend", backend, "--site", site)
        wait_for(lambda: any(job.state == "running" for _, job in jobs_of(run)))
        return process

    return start


def test_a_fault_of_every_kind_changes_nothing(search, expected, tmp_path):
    campaign = Campaign(tmp_path, "condor", faults=16, seed=0)
    inflicted = campaign.wage([*search, "--batch", "3"], transfer=False)
    assert inflicted == Counter(campaign.plan)
    assert result_of(campaign.run) == expected
    wait_for(lambda: not queued(campaign.run), seconds=20)
    assert {job.memory_mb for _, job in jobs_of(campaign.run)} == {384, 768}
    account = hiergen("logs", campaign.run, "--failed")
    for words in ("more memory than it asked for", "No space left", "someone put it on hold", "is damaged"):
        assert words in account


def test_resume_adopts_the_job_of_a_killed_coordinator(gated, expected, run, tmp_path):
    first = gated(run)
    assert "another hiergen" in hiergen("resume", run, succeeds=False)
    first.kill()
    finish(first, succeeds=False)
    assert hiergen("status", run).startswith("Stopped")
    second = launch("resume", run)
    wait_for(lambda: RunFolder(run).manifest.session == 2)
    (tmp_path / "gate").touch()
    finish(second)
    assert result_of(run) == expected
    assert {job.attempt for _, job in jobs_of(run)} == {1}


def test_cancel_removes_only_its_own_jobs_and_leaves_the_run_resumable(gated, expected, tmp_path):
    ours, theirs = tmp_path / "ours", tmp_path / "theirs"
    coordinator = gated(ours)
    finish(gated(theirs, "dagman"))
    hiergen("cancel", ours)
    assert "cancelled" in finish(coordinator, succeeds=False)
    assert not queued(ours)
    assert [job.state for _, job in jobs_of(theirs)] == ["running"]
    hiergen("cancel", theirs)
    assert not queued(theirs)
    assert hiergen("status", theirs).startswith("Stopped: it was cancelled")
    hiergen("resume", theirs, "--backend", "local")
    assert result_of(theirs) == expected


@pytest.mark.parametrize("backend", ["condor", "dagman"])
def test_retries_are_bounded_and_the_cause_is_kept(backend, search, expected, run, tmp_path):
    python = write_script(tmp_path / "python", "echo the disk is on fire >&2; exit 7")
    site = write_site(tmp_path / "site.toml", python=python, retries=1, transfer=True)
    hiergen("evolve", *search, "--out", run, "--backend", backend, "--site", site, succeeds=backend == "dagman")
    wait_for_end(run)
    status = hiergen("status", run)
    assert "failed after 2 attempts: it exited with code 7: the disk is on fire" in status
    assert "0-2.err" in status and not (run / "history.csv").exists()
    if backend == "condor":
        hiergen("resume", run, "--site", write_site(site))
        assert result_of(run) == expected


def test_the_check_passes_on_a_ready_pool_and_leaves_nothing(tmp_path):
    """By the file system, as at most sites. The bindings of another release fail to authenticate so."""
    environment = os.environ | {"_CONDOR_SEC_CLIENT_AUTHENTICATION_METHODS": "FS"}
    assert "ready" in hiergen("pool", "check", cwd=tmp_path, env=environment)
    assert not list(tmp_path.iterdir())


def test_the_check_waits_for_machines_that_it_cannot_see(tmp_path):
    site = write_site(tmp_path / "site.toml", requirements=f"time() > {time.time() + 25:.0f}")
    check = ["pool", "check", "--site", site]
    flocking = {"cwd": tmp_path, "env": os.environ | {"_CONDOR_FLOCK_TO": "127.0.0.1"}}  # the schedd is not told
    patient, hasty = launch(*check, **flocking), launch(*check, "--wait", "0", **flocking)
    assert "no slot of the local pool" in finish(hasty, succeeds=False)
    assert "ready" in finish(patient)


def test_the_check_says_what_to_change(tmp_path):
    other_version = write_script(tmp_path / "other", 'set -- "$@" --expect 9.9+0')
    advice = {
        "lower memory_mb": {"memory_mb": 10**8},
        'none meets (OpSys == "BeOS")': {"requirements": 'OpSys == "BeOS"'},
        "set python to one": {"python": "/nowhere/python"},
        "version mismatch": {"python": other_version},
        "more disk than it asked for (disk_mb)": {"extra": ["periodic_hold = true", "periodic_hold_subcode = 104"]},
        "could not be submitted": {"extra": ["request_cpus = ((("]},
    }
    checks = {
        words: launch("pool", "check", "--site", write_site(tmp_path / f"{number}.toml", **site), cwd=tmp_path)
        for number, (words, site) in enumerate(advice.items())
    }
    for words, check in checks.items():
        assert words in finish(check, succeeds=False)
    assert not any(queued(folder) for folder in tmp_path.glob("hiergen-check-*"))
