"""Users' files as labelled rows."""

from hiergen.data.dataset import Dataset
from hiergen.data.read import read_chunks, read_dataset, read_like
from hiergen.data.taxonomies import TaxonomyFile, read_taxonomy
from hiergen.options.reading import ReadOptions

__all__ = [
    "Dataset",
    "ReadOptions",
    "TaxonomyFile",
    "read_chunks",
    "read_dataset",
    "read_like",
    "read_taxonomy",
]
