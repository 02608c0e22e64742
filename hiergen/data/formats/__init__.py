"""One module for each file format. Each has `read(path, options)`, which yields the file as batches."""

from typing import Any, NamedTuple

from hiergen.arrays import Array
from hiergen.tree.taxonomy import Taxonomy

BATCH_ROWS = 4096


class Batch(NamedTuple):
    inputs: Any  # as in a Dataset
    labels: list[Any] | None  # cells, not yet interpreted
    places: Array | None = None  # as in a Dataset
    taxonomy: Taxonomy | None = None
