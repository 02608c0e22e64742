"""JSON Lines, or one JSON array of objects."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from hiergen.data.labels import as_cell
from hiergen.data.readers import BATCH_ROWS, Batch, tables
from hiergen.data.streams import batches, open_text
from hiergen.errors import InputError
from hiergen.options.reading import ReadOptions, column_key

# Numbers keep their spelling, as they do in CSV.
_decode = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str, strict=False).decode
_ELEMENT = re.compile(r"\[\d+\]$")  # of a vector, in a column's name


def read(path: Path, options: ReadOptions) -> Iterator[Batch]:
    keys_of_file = cache(lambda: _keys(path, options))
    with open_text(path, options.encoding) as file:
        for batch in batches(_records(path, file), BATCH_ROWS):
            lines, records = zip(*batch, strict=True)
            names = dict.fromkeys(name for record in records for name in record)
            tables.check_width(path, len(names))
            levels = tables.label_columns(names, options)
            columns = {name: [record.get(name) for record in records] for name in names}
            columns = {name: _labels(cells) if name in levels else _inputs(cells) for name, cells in columns.items()}
            part = tables.from_columns(path, columns, options)
            inputs = _completed(part.inputs, len(lines), options.columns, keys_of_file)
            yield part._replace(inputs=inputs, places=np.array(lines))


def _completed(table: Any, rows: int, columns: tuple[str, ...], keys_of_file: Callable[[], set[str]]) -> Any:
    """JSON may leave out a key whose value is missing. But a key that no record has is a missing column."""
    present = set(map(column_key, table.column_names))
    absent = [name for name in columns if column_key(name) not in present]
    added = [name for name in absent if column_key(_ELEMENT.sub("", name)) in keys_of_file()]
    if columns and not (present or added):
        added = [""]  # a table with no columns would lose its rows
    return pa.table([*table.columns, *[pa.nulls(rows, pa.string())] * len(added)], [*table.column_names, *added])


def _keys(path: Path, options: ReadOptions) -> set[str]:
    with open_text(path, options.encoding) as file:
        return set(map(column_key, {key for _, record in _records(path, file) for key in record}))


def _labels(cells: list[Any]) -> list[Any]:
    return list(map(as_cell, cells))


def _records(path: Path, file: Iterator[str]) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(file, 1):
        if line.lstrip().startswith("["):
            line += "".join(file)
        try:
            value = _decode(line) if line.strip() else []
        except json.JSONDecodeError as error:
            line_of_error = number + min(error.lineno - 1, line.rstrip().count("\n"))
            raise InputError(f"{path}, line {line_of_error}: is not JSON: {error.msg}") from None
        for record in value if isinstance(value, list) else [value]:
            if not isinstance(record, dict):
                raise InputError(f"{path}, line {number}: each row must be a JSON object")
            yield number, record


def _inputs(cells: list[Any]) -> Any:
    """A column as vectors, if it holds lists of numbers, or else as text."""
    if isinstance(next((cell for cell in cells if cell is not None), None), list):
        with suppress(pa.ArrowException):
            return pa.array(cells, pa.list_(pa.string())).cast(pa.list_(pa.float64()))
    return [None if cell is None else str(cell).encode(errors="replace") for cell in cells]
