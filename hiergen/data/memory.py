"""Rows that are already in Python: a DataFrame, records, texts or a matrix."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from hiergen.arrays import Matrix
from hiergen.data import numbers
from hiergen.data.columns import Role, having
from hiergen.data.dataset import Dataset
from hiergen.data.readers import renumbered, tables
from hiergen.errors import InputError
from hiergen.options.reading import ReadOptions

SOURCE = "X"


def as_dataset(rows: Any, options: ReadOptions, roles: Mapping[str, str]) -> Dataset:
    """Rows to predict, given the options and the roles of the columns from training. Texts fill its text column."""
    if is_table(rows) and (options.columns or not hasattr(rows, "columns")):
        return from_table(rows, options, next(iter(having(roles, Role.TEXT, Role.BOTH, Role.CATEGORY)), "text"))
    try:
        x = canonical(rows if sparse.issparse(rows) else np.asarray(rows, float))
    except (ValueError, TypeError):
        x = np.empty(0)
    if x.ndim != 2 or not x.shape[0]:
        raise InputError(f"{SOURCE} must be a DataFrame, records, a list of texts or a matrix, with at least one row")
    if not (options.columns or np.isfinite(x.data if sparse.issparse(x) else x).all()):
        raise InputError(f"{SOURCE} has a feature that is NaN or infinite")
    return from_matrix(x, options)


def is_table(rows: Any) -> bool:
    """Whether the columns have names, or the rows are texts."""
    if hasattr(rows, "columns"):
        return all(isinstance(name, str) for name in rows.columns) and not hasattr(rows, "sparse")
    return isinstance(_first(rows), Mapping) or are_texts(rows)


def are_texts(rows: Any) -> bool:
    return isinstance(_first(rows), str)


def from_table(rows: Any, options: ReadOptions, text_column: str = "text") -> Dataset:
    """Columns become what they would have in a file, so that a model means the same by both."""
    import pandas as pd

    frame = pd.DataFrame(
        {text_column: list(rows)} if are_texts(rows) else rows if hasattr(rows, "columns") else list(rows)
    )
    names = tables.column_names(Path(SOURCE), list(map(str, frame.columns)))
    columns = {name: _column(cells) for name, (_, cells) in zip(names, frame.items(), strict=True)}
    dataset = Dataset(tables.from_columns(Path(SOURCE), columns, options).inputs, options=options, source=SOURCE)
    return replace(dataset, decimal=numbers.decimal_mark(dataset))


def from_matrix(x: Matrix, options: ReadOptions) -> Dataset:
    """If the training rows were a table, its columns are taken in order."""
    if options.columns:
        if x.shape[1] != len(options.columns):
            raise InputError(f"{SOURCE} has {x.shape[1]:,} columns, and the training rows had {len(options.columns):,}")
        x = pa.table(list((x.toarray() if sparse.issparse(x) else x).T), list(options.columns))
    elif sparse.issparse(x) and options.first_column:
        x = renumbered(x, options.first_column)
    return Dataset(x, options=options, source=SOURCE)


def canonical(x: Matrix) -> Matrix:
    """Sorted indices with no repeats. The caller's matrix is left as it was."""
    if sparse.issparse(x):
        x = sparse.csr_array(x, copy=not (x.format == "csr" and x.has_canonical_format))
        x.sum_duplicates()
    return x


def _first(rows: Any) -> Any:
    """The first row that is not missing, if the rows are single values."""
    is_flat = getattr(rows, "ndim", None) == 1 or (isinstance(rows, Sequence) and not isinstance(rows, str))
    return next((row for row in rows if row is not None and not isinstance(row, float)), None) if is_flat else None


def _column(cells: Any) -> Any:
    try:
        column = pa.array(cells, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # a mixture, such as numbers and words
        return [None if is_missing else str(cell) for cell, is_missing in zip(cells, cells.isna(), strict=True)]
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
