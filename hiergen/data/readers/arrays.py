"""NumPy and SciPy arrays. Labels are in the same `.npz` file, or one a line in NAME.labels.txt beside it."""

import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from hiergen.arrays import Matrix
from hiergen.data.readers import BATCH_ROWS, Batch, renumbered
from hiergen.data.streams import beside, open_bytes, open_text
from hiergen.errors import InputError
from hiergen.options.reading import ReadOptions


def read(path: Path, options: ReadOptions) -> Iterator[Batch]:
    try:
        inputs, labels = _load(path, options)
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: is damaged, or holds Python objects instead of numbers and text") from error
    if labels is None and labels_path(path).exists():
        with open_text(labels_path(path), options.encoding) as file:
            labels = file.read().rstrip().split("\n")
    if labels is not None and len(labels) != inputs.shape[0]:
        raise InputError(f"{path}: has {inputs.shape[0]} rows, but {len(labels)} labels")
    for start in range(0, inputs.shape[0], BATCH_ROWS):
        rows = inputs[start : start + BATCH_ROWS]
        if not np.isfinite(rows.data if sparse.issparse(rows) else rows).all():
            row = start + np.flatnonzero(~np.isfinite(rows.sum(axis=1)))[0] + 1
            raise InputError(f"{path}, row {row}: a feature is NaN or infinite")
        rows = renumbered(rows, options.first_column) if sparse.issparse(rows) else rows
        yield Batch(rows, labels and labels[start : start + BATCH_ROWS])


def labels_path(path: Path) -> Path:
    return beside(path, ".labels.txt")


def _load(path: Path, options: ReadOptions) -> tuple[Matrix, list[Any] | None]:
    if path.suffix.lower() == ".npy":
        return _only_matrix(path, [np.load(path, mmap_mode="r")]), None
    with open_bytes(path) as file:
        loaded = np.load(file)
        arrays = {"": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
        name = next((name for name in options.label or ("label", "labels", "y", "Y") if name in arrays), None)
        labels = None if name is None else _cells(arrays.pop(name))
        if "format" not in arrays:
            return _only_matrix(path, list(arrays.values())), labels
        file.seek(0)
        return _checked(sparse.csr_array(sparse.load_npz(file), dtype=float)), labels


def _cells(labels: Any) -> list[Any]:
    return np.atleast_1d(labels.astype(str) if labels.dtype.kind == "S" else labels).tolist()


def _only_matrix(path: Path, arrays: list[Any]) -> Matrix:
    matrices = [array for array in arrays if array.ndim == 2 and array.dtype.kind in "biuf"]
    if len(matrices) != 1:
        raise InputError(f"{path}: must hold one matrix of numbers, rows by features, not {len(matrices)}")
    return matrices[0] if matrices[0].dtype.kind == "f" else matrices[0].astype(np.float32)


def _checked(matrix: Matrix) -> Matrix:
    matrix.check_format(full_check=True)
    matrix.sum_duplicates()
    return matrix
