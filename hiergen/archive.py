"""The one binary format, used for models and for all that a run hands to its jobs.

An archive is a NumPy `.npz` file: a JSON document that describes one value, and the arrays it refers to.
Loading builds only plain containers, arrays and the dataclasses marked `@stored`, so it never runs code.
Each field must have its declared type, and a class's `check_stored` method, if it has one, must pass.
"""

import dataclasses
import hashlib
import json
import math
import os
import zipfile
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import numpy as np
from scipy import sparse

from hiergen.arrays import Array
from hiergen.checks import require, validated
from hiergen.errors import InputError
from hiergen.files import atomic

FORMAT = 1

T = TypeVar("T")
_DTYPES = tuple(map(np.dtype, ("?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8")))
_STORED: dict[str, type] = {}


def stored(cls: type[T]) -> type[T]:
    """Let a dataclass be archived. Its name and its fields become part of the format."""
    assert cls.__name__ not in _STORED
    _STORED[cls.__name__] = cls
    return cls


def save(path: Path, value: object) -> None:
    arrays: dict[str, Any] = {}
    document = json.dumps({"format": FORMAT, "value": _encode(value, arrays)})
    with atomic(path) as file:
        np.savez(file, document=np.frombuffer(document.encode(), np.uint8), **arrays)


def load(path: Path, kind: type[T]) -> T:
    with path.open("rb") as file:
        try:
            arrays = _read_arrays(file)
            document = json.loads(arrays.pop("document").tobytes())
            newer = document["format"] > FORMAT
            value = None if newer else _decode(document["value"], arrays)
        except MemoryError:
            raise
        except Exception as error:  # damage can surface from zip, zlib, NumPy, JSON or a constructor
            raise InputError(f"{path}: damaged, or not a hiergen file") from error
    if newer:
        raise InputError(f"{path}: saved in format {document['format']} by a newer hiergen; upgrade to open it")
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


def _read_arrays(file: BinaryIO) -> dict[str, Array]:
    """All together they are no larger than the file, whatever its headers claim."""
    arrays = {}
    with zipfile.ZipFile(file) as members:
        require(sum(member.file_size for member in members.infolist()) <= os.fstat(file.fileno()).st_size)
        for member in members.infolist():
            with members.open(member) as stream:
                require(np.lib.format.read_magic(stream) == (1, 0))
                shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
                require(dtype in _DTYPES and max(shape, default=0) < 2**31)
                require(0 <= math.prod(shape) * dtype.itemsize <= member.file_size)
                stream.seek(0)
                arrays[member.filename.removesuffix(".npy")] = np.lib.format.read_array(stream)
    return arrays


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
        return {"sparse": _encode([value.data, value.indices, value.indptr, value.shape], arrays)}
    if not dataclasses.is_dataclass(value) or _STORED.get(type(value).__name__) is not type(value):
        raise InputError(f"a {type(value).__name__} cannot be saved as data; in Python, use pickle")
    fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.init}
    return {"object": [type(value).__name__, _encode(fields, arrays)]}


def _decode(value: Any, arrays: Any) -> Any:
    match value:
        case list():
            return [item if type(item) is int else _decode(item, arrays) for item in value]
        case {"tuple": items}:
            return tuple(_decode(items, arrays))
        case {"dict": items}:
            return dict(_decode(items, arrays))
        case {"array": name}:
            return arrays.pop(name)
        case {"sparse": parts}:
            *columns, shape = _decode(parts, arrays)
            matrix = sparse.csr_array(tuple(columns), shape=shape)
            matrix.check_format(full_check=True)
            require(matrix.ndim == 2 and (np.diff(matrix.indptr) >= 0).all())
            return matrix
        case {"object": [name, fields]}:
            return validated(_STORED[name], _decode(fields, arrays))
    return value
