"""What every estimator accepts."""

from collections.abc import Mapping
from os import PathLike
from os.path import exists
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from hiergen.arrays import Array, Matrix
from hiergen.data import read_taxonomy
from hiergen.errors import InputError
from hiergen.tree.hierarchy import Hierarchy
from hiergen.tree.taxonomy import Taxonomy


def as_taxonomy(value: Any) -> Taxonomy:
    """From a Hierarchy or its notation, a file, or a mapping from child to parent."""
    if isinstance(value, str) and "(" in value and not exists(value):  # noqa: PTH110 (Path rejects long text)
        value = Hierarchy.parse(value)
    match value:
        case Taxonomy():
            return value
        case Hierarchy():
            names = [*value.classes, *(f"({node})" for node in value.inner_nodes)]
            return Taxonomy.from_edges((names[up], names[node]) for node, up in enumerate(value.parents[:-1]))
        case str() | PathLike():
            return read_taxonomy(Path(value))
        case Mapping():
            return Taxonomy.from_edges((up if up is None else str(up), str(node)) for node, up in value.items())
    raise InputError("taxonomy must be a Hierarchy, its notation, a file, or a mapping from child to parent")


def as_groups(groups: Any, x: Matrix) -> Array | None:
    if groups is not None and np.shape(groups) != x.shape[:1]:
        raise InputError(f"groups must have one value for each of the {x.shape[0]:,} rows")
    return None if groups is None else np.asarray(groups)


def canonical(x: Matrix) -> Matrix:
    """Sorted indices with no repeats. The caller's matrix is left as it was."""
    if sparse.issparse(x):
        x = sparse.csr_array(x, copy=not x.has_canonical_format)
        x.sum_duplicates()
    return x
