"""LIBSVM files: `label[,label...] id:value ...`, with ids of any size and in any order."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from hiergen.arrays import Matrix
from hiergen.data.labels import Several
from hiergen.data.readers import BATCH_ROWS, Batch, renumbered
from hiergen.data.streams import batches, open_text
from hiergen.errors import InputError
from hiergen.options.reading import ReadOptions

ID_LIMIT = 2**63 - 1

# The labels, which a row may lack, and a query id, which means nothing here.
_START = re.compile(r"((?:[^\s:,]+\s*,\s*)*[^\s:]+(?=\s|$))?\s*(?:qid:\S+\s*)?")
_COUNTS = re.compile(r"\d+ \d+ \d+")  # the first line of the extreme-classification variant


def read(path: Path, options: ReadOptions) -> Iterator[Batch]:
    shift = options.first_column - _first_id(path, options) if options.matrix_width else 0
    for batch in _batches(path, options):
        if shift < 0 and (batch.inputs.indices == 0).any():
            raise InputError(f"{path}: has a feature 0, so its first id is not 1; see --first-id")
        yield batch._replace(inputs=renumbered(batch.inputs, shift)) if shift else batch


def _first_id(path: Path, options: ReadOptions) -> int:
    """The id of the training matrix's first column. LibSVM's tools count from 1, and scikit-learn's writer from 0."""
    if options.first_id is not None:
        return options.first_id
    for batch in _batches(path, options):
        for first, telling in ((0, 0), (1, options.matrix_width)):
            if (batch.inputs.indices == telling).any():
                return first
    raise InputError(
        f"{path}: the model was trained on a matrix, and nothing here shows whether its first column is"
        " feature 0 or feature 1; give --first-id 0 or --first-id 1"
    )


def _batches(path: Path, options: ReadOptions) -> Iterator[Batch]:
    with open_text(path, options.encoding) as file:
        for rows in batches(_rows(file), BATCH_ROWS):
            lines, labels, features = zip(*rows, strict=True)
            try:
                inputs = _matrix(features)
            except ValueError:
                line, cause = next((line, cause) for line, _, text in rows if (cause := _fault(text)))
                raise InputError(f"{path}, line {line}: {cause}") from None
            yield Batch(inputs, [Several(cell.split(",")) if "," in cell else cell for cell in labels], np.array(lines))


def _rows(file: Iterator[str]) -> Iterator[tuple[int, str, str]]:
    for number, line in enumerate(file, 1):
        line = line.partition("#")[0].strip()
        if line and not (number == 1 and _COUNTS.fullmatch(line)) and (start := _START.match(line)):
            yield number, start[1] or "", line[start.end() :]


def _matrix(rows: tuple[str, ...]) -> Matrix:
    words = pc.ascii_split_whitespace(pa.array([row or None for row in rows], pa.large_string()))
    pairs = pc.split_pattern(words.flatten(), ":")
    if (np.diff(pairs.offsets) != 2).any():
        raise ValueError
    parts = pairs.flatten()
    ids = parts.take(np.arange(0, len(parts), 2)).cast(pa.int64()).to_numpy().copy()
    values = parts.take(np.arange(1, len(parts), 2)).cast(pa.float64()).to_numpy().copy()
    if not (np.isfinite(values).all() and ((ids >= 0) & (ids < ID_LIMIT)).all()):
        raise ValueError
    matrix = sparse.csr_array((values, ids, np.array(words.offsets)), shape=(len(rows), ID_LIMIT))
    matrix.sort_indices()
    if not matrix.has_canonical_format:
        raise ValueError
    return matrix


def _fault(row: str) -> str | None:
    """Why a row cannot be read. This is slow, so it runs only once a batch has failed."""
    if _is_readable(row):
        return None
    for word in re.split(r"[ \t]+", row):
        if not _is_readable(word):
            return f"{word[:40]!r} is not a feature id, a colon and a finite number"
    return "a feature id occurs twice"


def _is_readable(text: str) -> bool:
    try:
        _matrix((text,))
    except ValueError:
        return False
    return True
