"""Starting and resuming a run that lives in a folder."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from hiergen.errors import HiergenError, InputError
from hiergen.parallel import thread_count
from hiergen.run import ownership
from hiergen.run.coordinator import Backend, coordinate
from hiergen.run.execution import Execution, read_site
from hiergen.run.folder import Manifest, RunFolder, digest_of
from hiergen.run.inputs import Inputs
from hiergen.run.journal import DiskJournal
from hiergen.run.local import LocalBackend
from hiergen.run.pool import dagman, handover
from hiergen.run.pool.backend import PoolBackend
from hiergen.run.pool.cancelling import withdraw
from hiergen.run.progress import Progress
from hiergen.run.results import tables_of, write_results
from hiergen.run.status import why_stopped
from hiergen.search.study import Study
from hiergen.storage import archive
from hiergen.worker.version import version

_STEP_PATIENCE = 120  # seconds; the command that submitted the DAG may still hold the lock


def start(
    path: Path, inputs: Inputs, execution: Execution, sources: Sequence[Path] = (), overwrite: bool = False
) -> bool:
    """Run a search in `path`, or continue the very same one. True if its results are now written."""
    folder = RunFolder(path)
    handover.check_ready(folder, execution)
    ownership.make(folder)
    if execution.dry_run:
        return _rehearse(folder, inputs, execution)
    with folder.locked():
        return _begin_session(_establish(folder, inputs, execution, sources, overwrite), inputs, execution)


def resume(path: Path, changes: dict[str, Any], site: str | None = None) -> bool:
    """Continue a run, with `changes` to its execution. True if its results are now written."""
    folder = RunFolder.open(path)
    with folder.locked():
        if site:  # a file named here may have been edited on purpose; only its [site] table is read again
            changes = changes | {"site": read_site(site)}
            edited = str(Path(site).resolve())
            folder.update(sources={k: v for k, v in folder.manifest.sources.items() if k != edited})
        if folder.manifest.finished:
            return _finish(folder)
        folder.check_sources()
        execution = Execution(**folder.manifest.execution | changes)
        handover.check_ready(folder, execution)
        return _begin_session(folder, _stored_inputs(folder), execution)


def wait(path: Path) -> None:
    """Return once a run that DAGMan is working on has finished."""
    while not (folder := RunFolder.open(path)).manifest.finished or folder.is_locked():
        if reason := why_stopped(folder):
            raise HiergenError(f"{path} stopped: {reason}")
        time.sleep(2)


def step(path: Path) -> bool:
    """What DAGMan calls between two rounds of jobs. True once the run has finished."""
    folder = RunFolder.open(path)
    with folder.locked(_STEP_PATIENCE), _accounting(folder):
        folder.check_not_cancelled()
        return _advance(folder, _stored_inputs(folder), Execution(**folder.manifest.execution), Progress())


def _rehearse(folder: RunFolder, inputs: Inputs, execution: Execution) -> bool:
    Progress().say(f"Nothing was submitted. The files are in {handover.rehearse(folder, inputs, execution)}.")
    return False


def _establish(
    home: RunFolder, inputs: Inputs, execution: Execution, sources: Sequence[Path], overwrite: bool
) -> RunFolder:
    """The folder in which this search is to run, with its manifest and inputs."""
    draft = home.path / ".inputs.npz.00000000.part"
    try:
        digest = [archive.fingerprint(inputs.unencoded).hex()] if inputs.unencoded else []
        archive.save(
            draft, replace(inputs, unencoded=digest)
        )  # the texts go apart, to be deleted once they are encoded
        digests = {str(source.resolve()): digest_of(source) for source in sources if source.is_file()}
        manifest = Manifest(digest_of(draft), digests, execution.model_dump(exclude={"dry_run"}))
        runs = [run for run in (home.replacement, home) if run.has_work() and not overwrite]
        if folder := next((run for run in runs if run.manifest.fingerprint == manifest.fingerprint), None):
            folder.update(sources=digests)
        elif runs:
            raise InputError(
                f"{home.path}: holds a run with other data or settings;"
                " give --out another folder, or replace that run with --overwrite"
            )
        else:
            ownership.check_room_for_results(home, tables_of(inputs.study))
            folder = _new_run(home, manifest)
        if not folder.manifest.finished:
            folder.state.mkdir(exist_ok=True)
            if inputs.unencoded and not folder.study.exists():
                archive.save(folder.texts, inputs.unencoded)
            draft.replace(folder.inputs)
        return folder
    finally:
        draft.unlink(missing_ok=True)


def _new_run(home: RunFolder, manifest: Manifest) -> RunFolder:
    for run in (home.replacement, home):
        if run.exists():
            withdraw(run)
    ownership.discard(home.replacement)
    folder = home.replacement if home.has_work() else home
    ownership.make(folder)
    folder.study.unlink(missing_ok=True)
    folder.write(manifest)
    return folder


def _stored_inputs(folder: RunFolder) -> Inputs:
    if not folder.inputs.exists() or digest_of(folder.inputs) != folder.manifest.fingerprint:
        raise InputError(f"{folder.inputs}: missing or changed; repeat the `hiergen evolve` command")
    return archive.load(folder.inputs, Inputs)


def _begin_session(folder: RunFolder, inputs: Inputs, execution: Execution) -> bool:
    run = folder.argument
    with Progress() as progress:
        if folder.manifest.version != version():
            progress.say(f"This run was begun by hiergen {folder.manifest.version}, and this is {version()}.")
        if folder.manifest.finished:
            progress.say("This very search has already finished here; --overwrite repeats it.")
            return _finish(folder)
        if not handover.take_over(folder, execution):
            progress.say(f"DAGMan is still working on this run. Follow it with: hiergen status {run}")
            return False
        _open_session(folder, execution)
        with _accounting(folder, f"Continue with: hiergen resume {run}"):
            if _advance(folder, inputs, execution, progress):
                return True
            cluster = dagman.submit(folder, execution.site)
        progress.say(f"Submitted as DAG {cluster}; you can log out. Follow it with: hiergen status {run}")
        return False


def _open_session(folder: RunFolder, execution: Execution) -> None:
    records = folder.records
    folder.cancellation.unlink(missing_ok=True)
    folder.update(
        execution=execution.model_dump(exclude={"dry_run"}),
        session=folder.manifest.session + 1,
        clock=time.time() - (records[-1]["seconds"] if records else 0),
        stopped=None,
    )


def _advance(folder: RunFolder, inputs: Inputs, execution: Execution, progress: Progress) -> bool:
    backend: Backend = (
        LocalBackend(thread_count(execution.jobs), progress)
        if execution.backend == "local"
        else PoolBackend(folder, inputs.study, execution, progress)
    )
    try:
        outcome, records = coordinate(
            _encoded(folder, inputs, backend, progress), backend, DiskJournal(folder), progress
        )
    except dagman.Deferred:
        return False
    ownership.check_room_for_results(folder, tables_of(inputs.study))
    folder.update(has_results=True)
    write_results(folder.path, inputs, outcome, records)
    folder.update(finished=True)
    handover.tidy(folder)
    return _finish(folder)


def _encoded(folder: RunFolder, inputs: Inputs, backend: Backend, progress: Progress) -> Study:
    if not inputs.pending:
        return inputs.study
    if not folder.study.exists():
        progress.begin("Encoding")
        study, texts = inputs.study, archive.load(folder.texts, list)
        for view, embedding in inputs.pending.items():
            study = study.with_view(view, backend.encode(view, embedding, texts))
        archive.save(folder.study, study)
    ownership.forget_texts(folder)
    return archive.load(folder.study, Study)


def _finish(folder: RunFolder) -> bool:
    if folder.path != folder.home:
        ownership.take_place(folder)
    return True


@contextmanager
def _accounting(folder: RunFolder, advice: str = "") -> Iterator[None]:
    """Leave word of why a session stopped, for whoever comes back to it."""
    try:
        yield
    except (Exception, KeyboardInterrupt) as error:
        interrupted = isinstance(error, KeyboardInterrupt)
        with suppress(OSError):  # the disk may be full
            folder.update(stopped="interrupted" if interrupted else str(error) or type(error).__name__)
        if isinstance(error, InputError) and folder.path != folder.home and not folder.records:
            ownership.discard(folder)  # it could never have finished, so the old run is the run again
        if interrupted:
            Progress().say(f"Interrupted. {advice}")
        if isinstance(error, OSError):
            raise HiergenError(f"{error.filename or folder.path}: {error.strerror}. {advice}") from error
        raise
