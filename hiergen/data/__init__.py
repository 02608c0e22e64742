"""Users' files as labelled rows, and rows as feature matrices."""

from hiergen.data.dataset import Dataset
from hiergen.data.features import Features, fit_features, recipes
from hiergen.data.options import ReadOptions
from hiergen.data.read import read_chunks, read_dataset, read_like
from hiergen.data.taxonomies import read_taxonomy

__all__ = [
    "Dataset",
    "Features",
    "ReadOptions",
    "fit_features",
    "read_chunks",
    "read_dataset",
    "read_like",
    "read_taxonomy",
    "recipes",
]
