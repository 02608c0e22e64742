"""The run folder: what a run is, where its files are, and who may write to it."""

import hashlib
import json
import os
import shlex
import shutil
import uuid
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout

from hiergen.errors import HiergenError, InputError
from hiergen.storage.files import reading, write_text
from hiergen.worker.version import version

FORMAT = 2  # format 1 lacks only `has_results`

_MANIFEST, _LOCK, _REPLACEMENT = "run.json", ".hiergen.lock", "hiergen-next"
_RESULTS = ("summary.json", "tree.txt", "model.npz", "findings.npz", "report.html")
_AUDIT, _AUDIT_HEADER = "audit.csv", b"class,from,to,fitness_gain,"
# All else that a run writes, as patterns. Nothing is deleted that is not named here.
_WORK = (
    *("history.csv", "journal.jsonl", ".*.????????.part"),
    *(f"state/{name}.npz" for name in ("inputs", "study", "problem", "checkpoint", "memo", "pace")),
    *("state/scores.json", "state/cancelled", "state/cache", "state/.*.part"),
    *("jobs/prepare", "jobs/generation-[0-9][0-9][0-9][0-9]*", "jobs/conclude"),
    *("dag/evolution.dag*", "dag/jobs.dag*", "dag/dagman.config", "dag/step.sh", "dag/step.log"),
)
_DRY_RUN = tuple(f"dry-run/{name}" for name in ("prepare", "generation", "conclude", "dag"))


@dataclass(frozen=True)
class Manifest:
    """`run.json`. A session is one `evolve` or `resume`; on DAGMan it outlives the command."""

    fingerprint: str  # of the features, labels and settings
    sources: dict[str, str]  # the digest of each file that they came from
    execution: dict[str, Any]
    version: str = field(default_factory=version)  # of the hiergen that began the run
    identity: str = field(default_factory=lambda: uuid.uuid4().hex)
    session: int = 0
    clock: float = 0.0  # when the run would have begun, had it never been stopped
    has_results: bool = False  # it has begun to write them
    finished: bool = False
    stopped: str | None = None  # why the last session ended early
    format: int = FORMAT


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self.home = self.path.parent if self.path.name == _REPLACEMENT else self.path  # what the user calls RUN
        self.state = self.path / "state"
        self.jobs = self.path / "jobs"
        self.dag = self.path / "dag"
        self.inputs = self.state / "inputs.npz"
        self.cancellation = self.state / "cancelled"

    @classmethod
    def open(cls, path: Path) -> Self:
        """The run to look after: the one that is to replace this folder's, if there is one."""
        if not (folder := cls(path)).exists():
            raise InputError(f"{path}: not a run folder; `hiergen evolve --out` makes one")
        return folder.replacement if folder.replacement.exists() else folder

    @property
    def replacement(self) -> Self:
        """Where `--overwrite` works, so that the old run stays whole until the new one has finished."""
        return type(self)(self.path / _REPLACEMENT)

    def exists(self) -> bool:
        return (self.path / _MANIFEST).is_file()

    @property
    def manifest(self) -> Manifest:
        path = self.path / _MANIFEST
        try:
            fields = json.loads(path.read_bytes())
            if fields["format"] <= FORMAT:
                return Manifest(**fields | {"format": FORMAT})
        except (ValueError, LookupError, TypeError, RecursionError):
            raise InputError(f"{path}: damaged, or not a hiergen file") from None
        raise InputError(f"{path}: saved in format {fields['format']} by a newer hiergen; upgrade to open it")

    def write(self, manifest: Manifest) -> None:
        write_text(self.path / _MANIFEST, json.dumps(asdict(manifest), indent=2) + "\n")

    def update(self, **changes: Any) -> None:
        self.write(replace(self.manifest, **changes))

    @property
    def argument(self) -> str:
        """The folder as a user would type it."""
        return shlex.quote(min(os.path.relpath(self.home), str(self.home), key=len))

    @property
    def tag(self) -> str:
        """Marks this run's jobs in the queue. A copy of the folder is another run."""
        return hashlib.sha256(self.manifest.identity.encode() + bytes(self.path)).hexdigest()[:16]

    @property
    def records(self) -> list[dict[str, Any]]:
        """One for each finished generation."""
        journal = self.path / "journal.jsonl"
        with reading(journal):
            return [json.loads(line) for line in journal.read_bytes().splitlines()] if journal.exists() else []

    def make(self) -> None:
        """Create the folder, unless it holds files and no run."""
        self.path.mkdir(parents=True, exist_ok=True)
        leftovers = {self.path / _LOCK, *self._find([".*.????????.part", *_DRY_RUN])}
        found = [*self.path.iterdir(), *self.path.glob("dry-run/*")]
        if not (self.exists() and self.manifest) and set(found) - leftovers - {self.path / "dry-run"}:
            raise InputError(f"{self.path}: holds other files; give --out a new or empty folder")

    def has_work(self) -> bool:
        """False after a start that failed before anything was computed."""
        return self.exists() and (self.manifest.finished or self.jobs.exists() or (self.state / "problem.npz").exists())

    def check_room_for_results(self, has_audit: bool) -> None:
        names = {*_RESULTS, *[_AUDIT] * has_audit} - set(self._results())
        if taken := sorted(name for name in names if (self.path / name).exists()):
            raise InputError(f"{self.path / taken[0]}: was not made by this run, which needs the name; move it away")

    def clear(self) -> None:
        """Delete the run's files, and leave any that its owner put among them."""
        if self.dag.is_symlink():
            self.dag.unlink()
        self._delete([*self._results(), *_WORK, *_DRY_RUN])

    def clear_dry_run(self) -> None:
        self._delete(_DRY_RUN)

    def clear_state(self, but: Container[str]) -> None:
        self._delete([pattern for pattern in _WORK if pattern.startswith("state/") and pattern[6:] not in but])

    def discard(self) -> None:
        """Delete a replacement, with its folder."""
        self.clear()
        (self.path / _MANIFEST).unlink(missing_ok=True)
        self._delete([])

    def take_place(self) -> None:
        """A finished replacement takes the old run's place. If this is cut short, it can be done again."""
        old = type(self)(self.home)
        if old.manifest.identity != self.manifest.identity:
            old.check_room_for_results(has_audit=(self.path / _AUDIT).exists())
            replaced = [name for name in (*old._results(), *_WORK[:2]) if (self.path / name).exists()]
            for name in (name for name in replaced if (old.path / name).exists()):
                shutil.copymode(old.path / name, self.path / name)
            old._delete({*old._results(), *_WORK, *_DRY_RUN} - set(replaced))
            old.write(replace(self.manifest, finished=False))
        for path in self._find([*self._results(), *(pattern for pattern in _WORK if not pattern.startswith("dag/"))]):
            (target := old.path / path.relative_to(self.path)).parent.mkdir(exist_ok=True)
            path.replace(target)
        old.write(self.manifest)
        (self.path / _MANIFEST).unlink()
        self._delete([])  # DAGMan is still writing in its own folder, so that stays

    def _results(self) -> list[str]:
        if not (self.exists() and (self.manifest.has_results or self.manifest.finished)):
            return []
        audit = self.path / _AUDIT  # only a run with a taxonomy has one
        return [*_RESULTS, *[_AUDIT] * (audit.is_file() and _AUDIT_HEADER in audit.read_bytes()[:40])]

    def _find(self, patterns: Iterable[str]) -> list[Path]:
        return [path for pattern in patterns for path in self.path.glob(pattern)]

    def _delete(self, patterns: Iterable[str]) -> None:
        for path in self._find(patterns):
            shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
        for folder in (self.state, self.jobs, self.dag, self.path / "dry-run", *[self.path] * (self.path != self.home)):
            with suppress(OSError):  # it is not empty
                folder.rmdir()

    @contextmanager
    def locked(self, patience: float = 1) -> Iterator[None]:
        """The system frees the lock when its holder dies, however it dies."""
        try:
            lock = FileLock(self.home / _LOCK).acquire(patience)
        except Timeout:
            raise Busy(f"{self.path}: another hiergen is working on this run") from None
        with lock:
            yield

    def is_locked(self) -> bool:
        try:
            with self.locked(patience=0):
                return False
        except Busy:
            return True
        except OSError:  # someone else's run, or a read-only disk
            return False

    def check_not_cancelled(self) -> None:
        if self.cancellation.exists():
            raise HiergenError("the run was cancelled")

    def check_sources(self) -> None:
        """The run has its own copy of the data, so a file may go away, but it may not say something else."""
        for name, digest in self.manifest.sources.items():
            if Path(name).is_file() and digest_of(Path(name)) != digest:
                raise InputError(
                    f"{name} has changed since this run began; restore it to finish the run as it was,"
                    " or start again with `hiergen evolve --overwrite`"
                    + (", or name it with --site if only [site] changed" if name.endswith(".toml") else "")
                )


class Busy(HiergenError):
    """Another coordinator has the run."""


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
