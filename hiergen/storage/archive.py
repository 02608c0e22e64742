"""The one container, for models and for all that a run hands to its jobs. docs/format.md describes it.

An archive is a NumPy `.npz` file: a JSON document that describes one value, and the arrays it refers to.
Loading builds only plain containers, arrays and the dataclasses marked `@stored`, so it never runs code.
"""

import dataclasses
import hashlib
import json
import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar
from zipfile import ZipFile

import numpy as np
from scipy import sparse

from hiergen.arrays import Array, blocks, in_half_precision
from hiergen.errors import InputError
from hiergen.storage.checks import require, validated
from hiergen.storage.files import atomic
from hiergen.storage.migration import from_format_1
from hiergen.storage.schema import BY_KIND, BY_TAG, FORMATS

T = TypeVar("T")

_DTYPES = tuple(map(np.dtype, ("?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8")))


class NewerFile(InputError):
    """A file from a later release."""


def save(path: Path, value: object) -> None:
    arrays: dict[str, Any] = {}
    entry = BY_KIND.get(type(value))
    kind = "model" if entry and entry.tag == "model" else "checkpoint"
    document = json.dumps({"kind": kind, "format": FORMATS[kind], "value": _encode(value, arrays)})
    with atomic(path) as file:
        np.savez(file, document=np.frombuffer(document.encode(), np.uint8), **arrays)


def load(path: Path, kind: type[T]) -> T:
    with path.open("rb") as file:
        try:
            value = _read(path, ZipFile(file), os.fstat(file.fileno()).st_size)
        except (MemoryError, NewerFile):
            raise
        except Exception as error:  # damage can surface from zip, NumPy, JSON, a constructor or a check
            raise InputError(f"{path}: damaged, or not a hiergen file") from error
    if not isinstance(value, kind):
        raise InputError(f"{path}: holds a {type(value).__name__}, not a {kind.__name__}")
    return value


def fingerprint(value: object) -> bytes:
    """Equal for values that would be saved alike."""
    arrays: dict[str, Array] = {}
    total = hashlib.sha256(json.dumps(_encode(value, arrays)).encode())
    for array in arrays.values():
        total.update(np.ascontiguousarray(array).data)
    return total.digest()


def _read(path: Path, members: ZipFile, size: int) -> Any:
    """The version is read first, since a later format may store its arrays in another way."""
    require(members.getinfo("document.npy").file_size <= 20 * size)
    document = json.loads(_read_array(members, "document").tobytes())
    if document["format"] > FORMATS.get(document.get("kind", "model"), 0):
        raise NewerFile(f"{path}: saved in format {document['format']} by a newer hiergen; upgrade to open it")
    require(sum(member.file_size for member in members.infolist()) <= size)
    unread = set(members.namelist())

    def array(name: str) -> Array:
        unread.remove(f"{name}.npy")  # each once, so that all together are no larger than the file
        return _read_array(members, name)

    return _decode(document["value"], array, from_format_1 if document["format"] == 1 else lambda *same: same)


def _read_array(members: ZipFile, name: str) -> Array:
    with members.open(member := members.getinfo(f"{name}.npy")) as stream:
        require(np.lib.format.read_magic(stream) == (1, 0))
        shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
        require(dtype in _DTYPES and max(shape, default=0) < 2**31)
        require(0 <= math.prod(shape) * dtype.itemsize <= member.file_size)
        stream.seek(0)
        return np.lib.format.read_array(stream)


def _encode(value: Any, arrays: dict[str, Array]) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, int | float | str):
        return value
    if isinstance(value, list):
        return [item if type(item) is int else _encode(item, arrays) for item in value]
    if isinstance(value, tuple):
        return {"tuple": _encode(list(value), arrays)}
    if isinstance(value, dict):
        return {"dict": _encode([list(item) for item in value.items()], arrays)}
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        arrays[name := str(len(arrays))] = value
        return {"array": name}
    if sparse.issparse(value):
        value = value.tocsr()
        indices = value.indices.astype(np.uint16) if value.shape[1] <= 2**16 else value.indices
        values = value.data.astype(np.float16) if _are_halves(value.data) else value.data
        return {"sparse": _encode([values, indices, value.indptr, value.shape], arrays)}
    if not (entry := BY_KIND.get(type(value))):
        raise InputError(f"a {type(value).__name__} cannot be saved as data; in Python, use pickle")
    names = {attribute: name for name, attribute in entry.attributes.items()}
    fields = {names.get(own.name, own.name): getattr(value, own.name) for own in dataclasses.fields(value) if own.init}
    return {"object": [entry.tag, _encode(fields, arrays)]}


def _are_halves(values: Array) -> bool:
    parts = (values[part] for part in blocks(len(values), 2**16))
    return values.dtype == np.float32 and all(np.array_equal(in_half_precision(part), part) for part in parts)


def _decode(value: Any, array: Callable[[str], Array], migrate: Callable[..., Any]) -> Any:
    match value:
        case list():
            return [item if type(item) is int else _decode(item, array, migrate) for item in value]
        case {"tuple": items}:
            return tuple(_decode(items, array, migrate))
        case {"dict": items}:
            return dict(_decode(items, array, migrate))
        case {"array": name}:
            return array(name)
        case {"sparse": parts}:
            values, *places, shape = _decode(parts, array, migrate)
            values = values.astype(np.float32) if values.dtype == np.float16 else values
            matrix = sparse.csr_array((values, *places), shape=shape)
            matrix.check_format(full_check=True)
            require(matrix.ndim == 2 and (np.diff(matrix.indptr) >= 0).all())
            return matrix
        case {"object": [tag, fields]}:
            tag, fields = migrate(tag, _decode(fields, array, migrate))
            entry = BY_TAG[tag]
            return validated(entry.kind, {entry.attributes.get(name, name): own for name, own in fields.items()})
    return value
