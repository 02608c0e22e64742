"""JSON Lines, or one JSON array of objects."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from hiergen.data.formats import BATCH_ROWS, Batch, tables
from hiergen.data.options import ReadOptions, column_key
from hiergen.data.streams import batches, open_text
from hiergen.errors import InputError

# Numbers keep their spelling, as they do in CSV.
_decode = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str, strict=False).decode


def read(path: Path, options: ReadOptions) -> Iterator[Batch]:
    with open_text(path, options.encoding) as file:
        for batch in batches(_records(path, file), BATCH_ROWS):
            lines, records = zip(*batch, strict=True)
            names = dict.fromkeys(name for record in records for name in record)
            levels = tables.label_columns(names, options)
            columns = {name: [record.get(name) for record in records] for name in names}
            columns |= {name: _inputs(cells) for name, cells in columns.items() if name not in levels}
            inputs, labels, *_ = tables.from_columns(path, columns, options)
            yield Batch(_completed(inputs, options.columns), labels, np.array(lines))


def _completed(table: Any, columns: tuple[str, ...]) -> Any:
    """JSON leaves out a key whose value is missing, so a few rows may lack some columns, but not all."""
    present = set(map(column_key, table.column_names))
    absent = [name for name in columns if column_key(name) not in present]
    for name in absent if len(absent) < len(columns) else []:
        table = table.append_column(name, pa.nulls(len(table), pa.string()))
    return table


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
    if isinstance(cells[0], list):
        with suppress(pa.ArrowException):
            return pa.array(cells, pa.list_(pa.string())).cast(pa.list_(pa.float64()))
    return [None if cell is None else str(cell).encode(errors="replace") for cell in cells]
