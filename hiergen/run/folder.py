"""The run folder: what a run is, where its files are, and who may write to it."""

import hashlib
import json
import os
import shlex
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout

from hiergen.errors import HiergenError, InputError
from hiergen.storage.files import reading, write_text
from hiergen.worker.version import version

FORMAT = 2  # format 1 lacks only `has_results`

MANIFEST, LOCK, _REPLACEMENT = "run.json", ".hiergen.lock", "hiergen-next"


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
        is_replacement = self.path.name == _REPLACEMENT and (self.path.parent / MANIFEST).is_file()
        self.home = self.path.parent if is_replacement else self.path  # what the user calls RUN
        self.state = self.path / "state"
        self.jobs = self.path / "jobs"
        self.dag = self.path / "dag"
        self.inputs = self.state / "inputs.npz"
        self.texts = self.state / "texts.npz"  # only until they are encoded
        self.study = self.state / "study.npz"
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
        return (self.path / MANIFEST).is_file()

    @property
    def manifest(self) -> Manifest:
        path = self.path / MANIFEST
        try:
            fields = json.loads(path.read_bytes())
            if fields["format"] <= FORMAT:
                return Manifest(**fields | {"format": FORMAT})
        except (ValueError, LookupError, TypeError, RecursionError):
            raise InputError(f"{path}: damaged, or not a hiergen file") from None
        raise InputError(f"{path}: saved in format {fields['format']} by a newer hiergen; upgrade to open it")

    def write(self, manifest: Manifest) -> None:
        write_text(self.path / MANIFEST, json.dumps(asdict(manifest), indent=2) + "\n")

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

    def has_work(self) -> bool:
        """False after a start that failed before anything was computed."""
        return self.exists() and (self.manifest.finished or self.jobs.exists() or (self.state / "problem.npz").exists())

    @contextmanager
    def locked(self, patience: float = 1) -> Iterator[None]:
        """The system frees the lock when its holder dies, however it dies."""
        try:
            lock = FileLock(self.home / LOCK).acquire(patience)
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
