"""Opening a user's file, compressed or not."""

import bz2
import codecs
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, Any, TypeVar

from hiergen.errors import InputError

T = TypeVar("T")


def suffix(path: Path) -> str:
    """The suffix that names the format: ".csv" for "Train.CSV.gz"."""
    return (path.with_suffix("") if path.suffix.lower() in _OPENERS else path).suffix.lower()


def beside(path: Path, ending: str) -> Path:
    """The file of the same name with another ending: "train.xml" for "train.arff.gz"."""
    return path.with_name(path.name[: path.name.lower().rindex(suffix(path))] + ending)


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    try:
        with _OPENERS.get(path.suffix.lower(), open)(path, "rb") as file:
            yield file
    except (EOFError, OSError, lzma.LZMAError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from error


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[IO[str]]:
    try:
        codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    except LookupError:
        raise InputError(f"--encoding: {encoding!r} is not an encoding") from None
    try:
        with open_bytes(path) as file:
            yield io.TextIOWrapper(file, codec)
    except RecursionError:
        raise InputError(f"{path}: its values are nested too deeply") from None
    except UnicodeError as error:
        raise InputError(
            f"{path}: is not {encoding} text; name its encoding with --encoding, such as cp1252 or utf-16"
        ) from error


def batches(items: Iterable[T], size: int) -> Iterator[list[T]]:
    items = iter(items)
    while batch := list(islice(items, size)):
        yield batch


def _open_zip(path: Path, mode: str) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.startswith("__MACOSX") and name[-1] != "/"]
        if len(names) != 1:
            raise InputError(f"{path}: holds {len(names)} files, not one; unpack it")
        return archive.open(names[0])


_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".zip": _open_zip}
