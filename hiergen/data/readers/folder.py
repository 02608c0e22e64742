"""A folder of documents. The folders that a document is in are its label."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from hiergen.data.labels import Levels
from hiergen.data.readers import BATCH_ROWS, Batch
from hiergen.data.streams import batches, open_text
from hiergen.options.reading import ReadOptions

_CLUTTER = (".", "__MACOSX", "Thumbs.db", "desktop.ini")


def read(path: Path, options: ReadOptions) -> Iterator[Batch]:
    files = sorted(file.relative_to(path) for file in path.rglob("*") if file.is_file())
    files = [file for file in files if not any(part.startswith(_CLUTTER) for part in file.parts)]
    filed = [file for file in files if len(file.parts) > 1]  # beside class folders, a file has no label to learn
    for batch in batches(files if options.every_record else filed or files, BATCH_ROWS):
        texts = pa.array([_text(path / file, options) for file in batch], pa.string())
        labels = [Levels(file.parts[:-1]) for file in batch]
        yield Batch(pa.table({"text": texts}), labels, np.array([file.as_posix() for file in batch]))


def _text(path: Path, options: ReadOptions) -> str:
    with open_text(path, options.encoding) as file:
        return file.read()
