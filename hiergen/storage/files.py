"""hiergen's own files: written so that a reader sees all of one or none of it."""

import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from hiergen.errors import InputError


@contextmanager
def atomic(path: Path) -> Iterator[BinaryIO]:
    """Yield a file that replaces `path` once the block has ended without an error. It keeps the mode."""
    path = path.resolve()  # a link stays a link
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.part")
    try:
        with draft.open("wb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def user_folder(variable: str, default: str) -> Path:
    """Under the place that an XDG variable names, or else under the home folder."""
    return Path(os.environ.get(variable) or os.path.expanduser(f"~/{default}")) / "hiergen"  # noqa: PTH111


def write_text(path: Path, text: str) -> None:
    with atomic(path) as file:
        file.write(text.encode())


@contextmanager
def reading(path: Path, advice: str = "") -> Iterator[None]:
    """Whatever goes wrong in the block is the fault of this file."""
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path}: is damaged{advice}") from error


def read_json(path: Path) -> Any:
    with reading(path):
        return json.loads(path.read_bytes())
