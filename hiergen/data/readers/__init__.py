"""One module for each file format. Each has `read(path, options)`, which yields the file as batches."""

from typing import Any, NamedTuple

from scipy import sparse

from hiergen.arrays import Array, Matrix
from hiergen.options.reading import ReadOptions
from hiergen.tree.taxonomy import Taxonomy

BATCH_ROWS = 4096


class Batch(NamedTuple):
    inputs: Any  # as in a Dataset
    labels: list[Any] | None  # cells, not yet interpreted
    places: Array | None = None  # as in a Dataset
    taxonomy: Taxonomy | None = None
    label_columns: dict[str, list[Any]] | None = None  # a table's, as they stand
    options: ReadOptions | None = None  # with what the file itself has settled


def renumbered(rows: Matrix, shift: int) -> Matrix:
    """Sparse rows with `shift` added to every feature id."""
    shape = rows.shape[0], min(rows.shape[1] + shift, 2**63 - 1)
    return sparse.csr_array((rows.data, rows.indices + shift, rows.indptr), shape)
