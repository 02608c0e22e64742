"""What the machines and the policies of real pools ask of a job, as far as that can be shown without a pool."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from hiergen.errors import HiergenError, HiergenWarning, InputError
from hiergen.run.execution import Execution, Site, read_site
from hiergen.run.folder import RunFolder
from hiergen.run.pool import dagman, handover
from hiergen.run.pool.rendering import Needs, write_submission
from hiergen.run.pool.stage import Stage
from hiergen.run.pool.supervisor import Supervisor
from hiergen.run.progress import Progress
from hiergen.worker import version
from tests.pool.harness import write_data, write_script, write_site


class Event(dict):
    def __init__(self, kind, **fields):
        super().__init__(fields)
        self.type, self.timestamp = SimpleNamespace(name=kind), 0


def supervisor_of(folder, site, tasks=1):
    (stage := Stage(folder)).sizes = [0] * tasks
    return Supervisor(stage, site, Needs([], 100, 10, site.gpus), 1, Progress(verbose=False))


def hold(code, subcode=0, reason="over the limit"):
    return [Event("JOB_HELD", HoldReasonCode=code, HoldReasonSubCode=subcode, HoldReason=reason), Event("JOB_ABORTED")]


def removal(reason):
    return [Event("JOB_ABORTED", Reason=f"Job removed by SYSTEM_PERIODIC_REMOVE due to {reason} exceeded allowed max.")]


@pytest.mark.parametrize(
    ("events", "requests", "words"),
    [
        (hold(21, 104), "100 20 7200", "disk_mb"),
        (hold(34, 104), "100 20 7200", "disk_mb"),
        (hold(26, 0, "Job in status 2 put on hold due to disk usage"), "100 20 7200", "disk_mb"),
        (hold(21, 102), "200 10 7200", "memory_mb"),
        (hold(34), "200 10 7200", "memory_mb"),
        (hold(46), "100 10 14400", "runtime"),
        (removal("wall time"), "100 10 14400", "runtime"),
        (removal("disk usage"), "100 20 7200", "disk_mb"),
        (hold(13, 2, "no such file on disk"), "100 10 7200", "could not be sent"),
        ([Event("JOB_ABORTED", Reason="via condor_rm (by user memory)")], "100 10 7200", "removed from the queue"),
    ],
)
def test_a_job_gets_twice_as_much_of_what_it_ran_out_of(tmp_path, events, requests, words):
    supervisor = supervisor_of(tmp_path, site := read_site("cern"))
    (first,) = supervisor.next_jobs()
    for event in events:
        first.history.apply(event)
    supervisor.review()
    text = write_submission(supervisor.stage, supervisor.next_jobs(), supervisor.needs, site, "tag", False).read_text()
    assert f"\n0 0-2 {requests}\n" in text and "MaxRuntime = $(seconds)" in text and words in first.fault


def test_the_schedd_is_never_left_to_create_jobs_late(tmp_path):
    supervisor = supervisor_of(tmp_path, site := Site(max_idle=2, gpus=1), tasks=5)
    text = write_submission(supervisor.stage, supervisor.next_jobs(2), supervisor.needs, site, "tag", False).read_text()
    assert "max_idle" not in text and "request_gpus = 1" in text
    assert [job.task for job in supervisor.next_jobs(2)] == [2, 3]


def test_an_image_goes_by_osdf_and_chtc_keeps_its_staging_requirement(tmp_path, recwarn):
    image = "osdf:///chtc/staging/me/worker-2.sif"
    site = read_site(write_site(tmp_path / "s.toml", profile="chtc", container_image=image, requirements="Memory > 1"))
    assert (site.container_image, site.requirements) == (image, "(Target.HasCHTCStaging == true) && (Memory > 1)")
    handover.check_ready(RunFolder(tmp_path), Execution(backend="condor", dry_run=True, site=site))
    assert not recwarn
    site = Site(transfer=True, container_image=str(tmp_path / "s.toml"))
    with pytest.warns(HiergenWarning, match="osdf://"):
        handover.check_ready(RunFolder(tmp_path), Execution(backend="condor", dry_run=True, site=site))


def test_eos_needs_its_own_schedds(monkeypatch):
    arguments = RunFolder(Path("/eos/user/m/me/run")), Execution(backend="condor", dry_run=True)
    with pytest.raises(InputError, match="lxbatch/eossubmit"):
        handover.check_ready(*arguments)
    monkeypatch.setenv("_myschedd_POOL", "eossubmit")
    handover.check_ready(*arguments)


def test_the_step_gets_what_an_environment_module_set(tmp_path, monkeypatch):
    script = '[ "$LD_LIBRARY_PATH" = "/a b/\\$x" ] && exit 0; echo libpython is missing; exit 127'
    monkeypatch.setattr(sys, "executable", str(write_script(tmp_path / "python", script)))
    with pytest.raises(HiergenError, match="libpython is missing"):
        dagman.check_step(tmp_path, Site())
    monkeypatch.setenv("LD_LIBRARY_PATH", "/a b/$x")
    dagman.check_step(tmp_path, Site())


@pytest.mark.parametrize("options", [[], ["--preset", "paper", "--population", "2"]])
def test_compiled_code_serves_another_model_of_processor(tmp_path, options):
    other = (
        "import llvmlite.binding as llvm; features = llvm.get_host_cpu_features(); features['adx'] ^= True;"
        "llvm.get_host_cpu_features, llvm.get_host_cpu_name = lambda: features, lambda: 'znver2';"
    )
    words = ["evolve", *write_data(tmp_path), *options, "--generations", "0", "--overwrite", "--out", tmp_path / "run"]
    for start in ("", other):
        command = [sys.executable, "-c", f"{start}from hiergen.cli import main; main()", *words]
        log = subprocess.check_output(command, env=os.environ | {"NUMBA_DEBUG_CACHE": "1"}, text=True)
    assert "data loaded" in log and "data saved" not in log


@pytest.mark.parametrize("module", ["parallel.py", "arrays.py", "encoders/bert.py", "features/views.py"])
def test_the_version_changes_with_any_module(tmp_path, monkeypatch, module):
    shutil.copytree(Path(version.hiergen.__file__).parent, tmp_path / "p", ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(version.hiergen, "__file__", str(tmp_path / "p/__init__.py"))
    assert version.version.__wrapped__() == version.version()
    (tmp_path / "p" / module).write_text("")
    assert version.version.__wrapped__() != version.version()


def test_the_default_method_needs_no_libsvm_and_the_papers_says_how_to_get_it(tmp_path):
    code = "import sys; sys.modules['libsvm'] = None; from hiergen.cli import main; main()"
    words = [sys.executable, "-c", code, "evolve", *write_data(tmp_path), "--generations", "0", "--out"]
    assert subprocess.run([*words, tmp_path / "default"], capture_output=True, check=False).returncode == 0
    refusal = subprocess.run([*words, tmp_path / "paper", "--preset", "paper"], capture_output=True, check=False)
    assert b"pip install libsvm-official" in refusal.stderr and not (tmp_path / "paper").exists()


@pytest.mark.parametrize(
    "notes",
    [["0-1"], ["DAG Node: 0-1", "0-1"], ['[ JobBatchName = "hiergen-70991455" ]', "0-1"], ['[ DAGNodeName = "0-1" ]']],
)
def test_a_job_is_known_in_the_event_log_of_every_release(tmp_path, notes):
    pytest.importorskip("htcondor2")
    supervisor_of(tmp_path, Site()).next_jobs()
    lines = ["000 (011.000.000) 2026-01-04 01:20:03 Job submitted from host: <127.0.0.1:1>", *notes]
    (tmp_path / "events.log").write_text("\n    ".join(lines) + "\n...\n")
    (stage := Stage(tmp_path)).catch_up()
    assert stage.jobs["0-1"].history.id == "11.0"
