"""What all tables share: finding the header, and telling the label columns from the rest."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hiergen.data.formats import BATCH_ROWS, Batch
from hiergen.data.labels import Levels
from hiergen.data.options import ReadOptions, column_key
from hiergen.data.streams import batches
from hiergen.errors import InputError

HEAD_ROWS = 30  # the header is among these

Row = tuple[int, list[str]]  # a line number, and cells

_BATCH_CELLS = 2**20
_LEVEL = re.compile(r"(?:label|level|l|category|cat) ?(\d)")


def label_columns(names: Iterable[str], options: ReadOptions) -> list[str]:
    """Those of `names` that hold the label, from the top level down; none unless all are there."""
    by_key = {column_key(name): name for name in names}
    wanted = [column_key(name) for name in options.label or ["label"]]
    if all(key in by_key for key in wanted):
        return [by_key[key] for key in wanted]
    if options.label:
        return []
    levels = sorted(key for key in by_key if _LEVEL.fullmatch(key))
    is_ladder = 1 < len(levels) < 9 and len({key[:-1] for key in levels}) == 1
    return [by_key[key] for key in (levels if is_ladder else {"labels"} & by_key.keys())]


def header_rank(cells: Sequence[str], options: ReadOptions) -> tuple[int, int]:
    """Highest for the header: it has the names that we expect, and more cells than a title has."""
    expected = {column_key(name) for name in ("text", *options.text, *options.columns)}
    found = len(label_columns(cells, options)) + len(expected.intersection(map(column_key, cells)))
    return found, sum(bool(cell.strip()) for cell in cells[1:]) + bool(cells)  # an index column has no name


def find_header(rows: Iterator[Row], options: ReadOptions) -> tuple[Row, list[Row]]:
    """Take the first rows, and return the header among them and those below it. Any above are a title."""
    head = list(islice(rows, HEAD_ROWS)) or [(1, [])]
    start = max(range(len(head)), key=lambda place: header_rank(head[place][1], options))
    return head[start], head[start + 1 :]


def column_names(path: Path, header: list[str]) -> list[str]:
    names = [name.strip() or f"Unnamed: {place}" for place, name in enumerate(header)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{path}: two columns are named {repeated[0]!r}")
    return names


def batch_rows(width: int) -> int:
    return min(BATCH_ROWS, 1 + _BATCH_CELLS // max(width, 1))


def from_rows(path: Path, header: list[str], rows: Iterable[Row], options: ReadOptions) -> Iterator[Batch]:
    """Blank rows and repeats of the header are skipped. In a table of one column, "" is a row."""
    names, width = column_names(path, header), len(header)
    needed = max((place + 1 for place, name in enumerate(header) if name.strip()), default=0)
    filled = (row for row in rows if (any(map(str.strip, row[1])) or len(row[1]) == width == 1) and row[1] != header)
    for batch in batches(filled, batch_rows(width)):
        cells: list[str] = []
        for line, row in batch:
            if len(row) != width and (len(row) < needed or any(map(str.strip, row[width:]))):
                raise InputError(f"{path}, line {line}: has {len(row)} fields, but the header has {width}")
            cells += row if len(row) == width else (row + [""] * width)[:width]
        columns = {name: cells[place::width] for place, name in enumerate(names)}
        yield from_columns(path, columns, options)._replace(places=np.array([line for line, _ in batch]))


def from_columns(path: Path, columns: Mapping[str, Any], options: ReadOptions) -> Batch:
    """Columns are Arrow arrays, or lists."""
    levels = label_columns(columns, options)
    inputs = [part for name, cells in columns.items() if name not in levels for part in _plain(path, name, cells)]
    table = pa.table(dict(inputs))
    cells = [columns[name] if isinstance(columns[name], list) else columns[name].to_pylist() for name in levels]
    if len(levels) > 1:
        return Batch(table, [Levels(steps) for steps in zip(*cells, strict=True)])
    return Batch(table, cells[0] if cells else None)


def _plain(path: Path, name: str, cells: Any) -> Iterator[tuple[str, Any]]:
    """A column as numbers or text. A column of vectors, such as embeddings, becomes one for each element."""
    if isinstance(cells, list):
        yield name, pa.array(cells, pa.string())
    elif _is_number(cells.type):
        yield name, cells
    elif pa.types.is_nested(cells.type) and _is_number(getattr(cells.type, "value_type", pa.null())):
        lengths = pc.list_value_length(cells).fill_null(0).unique()
        if len(lengths) > 1:
            raise InputError(f"{path}: the vectors in column {name!r} differ in length")
        values = cells.flatten().to_numpy(zero_copy_only=False).reshape(len(cells), -1)
        yield from ((f"{name}[{place}]", pa.array(column)) for place, column in enumerate(values.T))
    elif pa.types.is_nested(cells.type) or pa.types.is_binary(cells.type):
        yield name, pa.array([None if cell is None else str(cell) for cell in cells.to_pylist()], pa.string())
    else:
        yield name, cells.cast(pa.string())


def _is_number(kind: Any) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind))
