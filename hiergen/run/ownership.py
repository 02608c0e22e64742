"""Which files in a run folder hiergen made. It deletes or replaces no others."""

import shutil
from collections.abc import Container, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from hiergen.errors import InputError
from hiergen.run.folder import LOCK, MANIFEST, RunFolder
from hiergen.run.pool.stage import FITS, STAGES

_RESULTS = ("summary.json", "tree.txt", "model.npz", "findings.npz", "report.html")
_TABLES = {  # not every run has each, so they are known by their headers
    "audit.csv": b"class,from,to,fitness_gain,",
    "changes.csv": b"change,category,from,to,classes,",
    "review.csv": b"row,label,suggested,score\n",
}
_JOURNAL = ("history.csv", "journal.jsonl")

# Patterns for all else that a run writes.
_DRAFTS = (".*.????????.part", "state/.*.part")
_ARCHIVES = ("inputs", "texts", "study", "problem", "checkpoint", "memo", "pace", "chosen")
_STATE_OF_JOBS = ("cache", "encoder", "large-encoder", *FITS)
_STATE = (
    *(f"state/{name}.npz" for name in _ARCHIVES),
    *(f"state/{name}" for name in ("scores.json", "cancelled", *_STATE_OF_JOBS)),
)
_JOBS = tuple(f"jobs/{name}" for name in STAGES)
_TEXTS = ("state/texts.npz", *(f"jobs/{name}/*.task" for name in STAGES if "encoder" in name))
_DAG = ("dag/evolution.dag*", "dag/jobs.dag*", "dag/dagman.config", "dag/step.sh", "dag/step.log")
_DRY_RUN = ("dry-run/encoder", "dry-run/prepare", "dry-run/generation", "dry-run/conclude", "dry-run/dag")
_WORK = (*_DRAFTS, *_STATE, *_JOBS, *_DAG, *_DRY_RUN)


def make(folder: RunFolder) -> None:
    """Create the folder, unless it holds files and no run."""
    folder.path.mkdir(parents=True, exist_ok=True)
    found = {*folder.path.iterdir(), *folder.path.glob("dry-run/*")}
    leftovers = _find(folder, [LOCK, "dry-run/", *_DRAFTS, *_DRY_RUN])
    if not (folder.exists() and folder.manifest) and found.difference(leftovers):
        raise InputError(f"{folder.path}: holds other files; give --out a new or empty folder")


def check_room_for_results(folder: RunFolder, tables: Iterable[str]) -> None:
    names = {*_RESULTS, *_JOURNAL, *tables} - set(_made(folder))
    if taken := sorted(name for name in names if (folder.path / name).exists()):
        raise InputError(f"{folder.path / taken[0]}: was not made by this run, which needs the name; move it away")


def clear_dry_run(folder: RunFolder) -> None:
    _delete(folder, _DRY_RUN)


def forget_texts(folder: RunFolder) -> None:
    _delete(folder, _TEXTS)


def clear_state(folder: RunFolder, but: Container[str]) -> None:
    _delete(folder, [*_DRAFTS, *(name for name in _STATE if Path(name).name not in but)])


def discard(replacement: RunFolder) -> None:
    """One that has taken the old run's place may have left its DAG's files behind."""
    _delete(replacement, [*_made(replacement), *_WORK, MANIFEST] if replacement.exists() else _DAG)


def take_place(new: RunFolder) -> None:
    """A finished replacement takes the old run's place. If this is cut short, it can be done again."""
    old = RunFolder(new.home)
    if old.manifest.identity != new.manifest.identity:
        check_room_for_results(old, _made(new))
        replaced = {path.name for path in _find(old, _made(old))}.intersection(_made(new))
        for name in replaced:
            shutil.copymode(old.path / name, new.path / name)
        _delete(old, {*_made(old), *_WORK} - replaced)
        old.write(replace(new.manifest, finished=False))
    for path in _find(new, [*_made(new), *_STATE, *_JOBS]):  # DAGMan is still writing in its folder, so that stays
        (target := old.path / path.relative_to(new.path)).parent.mkdir(exist_ok=True)
        path.replace(target)
    old.write(new.manifest)
    _delete(new, [MANIFEST])


def _made(folder: RunFolder) -> list[str]:
    """The journal and the results, if the run has come far enough to write them."""
    if not (folder.exists() and (folder.manifest.has_results or folder.manifest.finished)):
        return [*_JOURNAL] * folder.has_work()
    tables = [path for path in _find(folder, _TABLES) if path.is_file() and _TABLES[path.name] in _start(path)]
    return [*_JOURNAL, *_RESULTS, *(path.name for path in tables)]


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(40)


def _find(folder: RunFolder, patterns: Iterable[str]) -> list[Path]:
    return [path for pattern in patterns for path in folder.path.glob(pattern)]


def _delete(folder: RunFolder, patterns: Iterable[str]) -> None:
    """The folders that this empties go too."""
    for path in _find(folder, patterns):
        shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
    if folder.dag.is_symlink() and not _find(folder, _DAG):
        folder.dag.unlink()
    for parent in (folder.state, folder.jobs, folder.dag, folder.path / "dry-run"):
        with suppress(OSError):  # it is not empty
            parent.rmdir()
    if folder.path != folder.home:
        with suppress(OSError):
            folder.path.rmdir()
