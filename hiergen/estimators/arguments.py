"""What every estimator accepts: its parameters, rows, labels in levels, and a taxonomy."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from os import PathLike
from os.path import exists
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_array, validate_data

from hiergen.arrays import Array
from hiergen.data import Dataset, ReadOptions, TaxonomyFile, memory
from hiergen.data.labels import as_cell, lists_are
from hiergen.errors import InputError
from hiergen.options.declaration import Option, options
from hiergen.options.reading import COLUMNS
from hiergen.tree.formats.taxonomy_reading import Check
from hiergen.tree.hierarchy import Hierarchy
from hiergen.tree.taxonomy import Taxonomy

T = TypeVar("T")

FLOATS = [np.float64, np.float32]
COLUMN_OPTIONS = [option for option in options(ReadOptions) if option.help.panel == COLUMNS]

_PARAMETER_NAMES = {"cost": "C"}


def with_parameters(declared: Iterable[Option]) -> Callable[[type[T]], type[T]]:
    """Make a class a dataclass that also takes these options by keyword, and list them in its docstring."""

    def decorate(kind: type[T]) -> type[T]:
        lines = ""
        for option in declared:
            kind.__annotations__[name := _PARAMETER_NAMES.get(option.name, option.name)] = Any
            setattr(kind, name, option.default)
            lines += f"    {name} : default={option.default!r}\n        {option.help.text}\n"
        kind.__doc__ = (kind.__doc__ or "").replace("\n    Attributes\n", f"{lines}\n    Attributes\n")
        return dataclass(eq=False, repr=False)(kind)

    return decorate


def given_options(estimator: Any, declared: Iterable[Option]) -> dict[str, Any]:
    names = {option.name: _PARAMETER_NAMES.get(option.name, option.name) for option in declared}
    return {name: getattr(estimator, own) for name, own in names.items() if hasattr(estimator, own)}


def training_rows(estimator: Any, X: Any, groups: Any = None) -> Dataset:
    """A table of nothing but numbers is used whole, as a matrix is."""
    roles: dict[str, Any] = {
        name: (own,) if isinstance(own, str) else tuple(own)
        for name, own in given_options(estimator, COLUMN_OPTIONS).items()
    }
    reading = ReadOptions(first_column=0, **roles)
    if memory.is_table(X):
        validate_data(estimator, X if hasattr(X, "columns") else [[0]], skip_check_array=True)
        rows = memory.from_table(X, reading)
        if not any(roles.values()) and all(column.type != "string" for column in rows.inputs.columns):
            rows = replace(rows, options=replace(reading, numeric=tuple(rows.inputs.column_names)))
    else:
        x = validate_data(estimator, X, accept_sparse="csr", dtype=FLOATS)
        rows = memory.from_matrix(memory.canonical(x), reading)
    if groups is not None and np.shape(groups) != (len(rows),):
        raise InputError(f"groups must have one value for each of the {len(rows):,} rows")
    return replace(rows, groups=None if groups is None else np.asarray(groups))


def row_weights(sample_weight: Any, rows: int) -> Array:
    """Scaled so that C means what it does without them."""
    weights = check_array(
        sample_weight, ensure_2d=False, dtype=float, ensure_non_negative=True, input_name="sample_weight"
    )
    if weights.shape != (rows,) or not weights.any():
        raise InputError(f"sample_weight must have a weight for each of the {rows:,} rows, and not all zero")
    return weights / weights[weights > 0].mean()


def later_rows(estimator: Any, X: Any, reading: ReadOptions, roles: Mapping[str, str]) -> Dataset:
    if reading.columns or memory.are_texts(X):
        return memory.as_dataset(X, reading, roles)
    x = validate_data(estimator, X, accept_sparse="csr", dtype=FLOATS, reset=False)
    return memory.from_matrix(memory.canonical(x), reading)


def level_paths(y: Any) -> list[tuple[str, ...]] | None:
    """Each row's path, if `y` has a column for each level from the top, padded with "" where a path is short."""
    if len(getattr(y, "shape", ())) != 2 or y.shape[1] < 2 or sparse.issparse(y):
        return None
    table = np.asarray(y)
    if table.dtype.kind == "f" or (table.dtype.kind not in "OU" and np.isin(table, (0, 1)).all()):
        return None
    paths = [as_cell(row) for row in table.tolist()]
    return paths if lists_are(paths) == "path" else None


def as_taxonomy(value: Any, check: Check = lambda _: None) -> Taxonomy:
    """From a Hierarchy or its notation, a file, or a mapping from child to parent or from parent to children."""
    if isinstance(value, str) and "(" in value and not exists(value):  # noqa: PTH110 (Path rejects long text)
        value = Hierarchy.parse(value)
    match value:
        case Taxonomy():
            return value
        case Hierarchy():
            names = [*value.classes, *(f"({node})" for node in value.inner_nodes)]
            return Taxonomy.from_edges((names[up], names[node]) for node, up in enumerate(value.parents[:-1]))
        case str() | PathLike():
            return TaxonomyFile(Path(value)).read(check)
        case Mapping():
            return Taxonomy.from_edges((up if up is None else str(up), str(node)) for up, node in edges(value))
    raise InputError("taxonomy must be a Hierarchy, its notation, a file, or a mapping to parents or to children")


def edges(mapping: Mapping[Any, Any]) -> Iterator[tuple[Any, Any]]:
    """(parent, child) pairs. A mapping lists children if any of its values is a collection."""
    if not any(isinstance(value, Mapping | list | tuple | set) for value in mapping.values()):
        return ((parent, child) for child, parent in mapping.items())
    pairs = list(_below(mapping))
    below = {child for _, child in pairs}
    return iter([*((None, top) for top in mapping if top not in below), *pairs])


def _below(mapping: Mapping[Any, Any]) -> Iterator[tuple[Any, Any]]:
    for parent, children in mapping.items():
        children = [children] if isinstance(children, str) else children or []
        yield from ((parent, child) for child in (sorted(children, key=str) if isinstance(children, set) else children))
        yield from _below(children) if isinstance(children, Mapping) else ()
