"""What all tables share: finding the header, and telling the label columns from the rest."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from hiergen.data.formats import BATCH_ROWS, Batch
from hiergen.data.labels import as_cell
from hiergen.data.options import ReadOptions, column_key
from hiergen.data.streams import batches
from hiergen.errors import InputError

HEAD_ROWS = 30  # the header is among these

Row = tuple[int, list[str]]  # a line number, and cells

_LEVEL = re.compile(r"(?:label|level|l|category|cat) ?(\d)")


class Levels(tuple[str, ...]):
    """A label given as one column for each level, which is always a path."""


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
    return found, sum(bool(cell.strip()) for cell in ["unnamed index", *cells[1:]])


def from_rows(path: Path, rows: Iterator[Row], options: ReadOptions) -> Iterator[Batch]:
    """The table in a grid of text, below any title."""
    head = [row for row in islice(rows, HEAD_ROWS) if row[1]]
    if head:
        start = max(range(len(head)), key=lambda place: header_rank(head[place][1], options))
        header = head[start][1]
        body = (row for row in chain(head[start + 1 :], rows) if row[1] != header)
        yield from under_header(path, header, body, options)


def under_header(path: Path, header: list[str], rows: Iterable[Row], options: ReadOptions) -> Iterator[Batch]:
    names = [name.strip() or f"Unnamed: {place}" for place, name in enumerate(header)]
    if repeated := [key for key, count in Counter(map(column_key, names)).items() if count > 1]:
        raise InputError(f"{path}: two columns are named {repeated[0]!r}")
    width = len(names)
    needed = max((place + 1 for place, name in enumerate(header) if name.strip()), default=0)
    filled = (row for row in rows if any(map(str.strip, row[1])) or len(row[1]) == width == 1)
    for batch in batches(filled, min(BATCH_ROWS, 1 + 2**20 // width)):
        cells: list[str] = []
        for line, row in batch:
            if len(row) != width and (len(row) < needed or any(map(str.strip, row[width:]))):
                raise InputError(f"{path}, line {line}: has {len(row)} fields, but the header has {width}")
            cells += row if len(row) == width else (row + [""] * width)[:width]
        columns = {name: cells[place::width] for place, name in enumerate(names)}
        yield from_columns(columns, options)._replace(lines=np.array([line for line, _ in batch]))


def from_columns(columns: Mapping[str, Any], options: ReadOptions) -> Batch:
    """Columns are Arrow arrays, or lists of text."""
    levels = label_columns(columns, options)
    inputs = pa.table({name: _arrow(cells) for name, cells in columns.items() if name not in levels})
    cells = [
        column if isinstance(column, list) else column.to_pylist() for column in map(columns.get, levels)
    ]
    if len(levels) > 1:
        return Batch(inputs, [Levels(as_cell(path)) for path in zip(*cells, strict=True)])
    return Batch(inputs, cells[0] if cells else None)


def _arrow(cells: Any) -> Any:
    return pa.array(cells, pa.string()) if isinstance(cells, list) else cells
