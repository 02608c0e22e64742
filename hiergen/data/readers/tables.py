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

from hiergen.arrays import Array
from hiergen.data.labels import Levels
from hiergen.data.readers import BATCH_ROWS, Batch
from hiergen.data.streams import batches
from hiergen.errors import InputError
from hiergen.options.reading import ReadOptions, column_key

HEAD_ROWS = 30  # the header is among these

MOST_COLUMNS = 65_536

Row = tuple[int, list[str]]  # a line number, and cells

LABEL_NAME = re.compile(r"(?i).*(label|class|categor|topic|subject.uri|subjects|tag|intent|target).*")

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
    beside_text = by_key.keys() - {"text"} if len(by_key) == 2 and "text" in by_key else set()
    lone = {key for key in beside_text if LABEL_NAME.fullmatch(key) and key not in map(column_key, options.columns)}
    return [by_key[key] for key in (levels if is_ladder else {"labels"} & by_key.keys() or lone)]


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


def check_width(path: Path, columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise InputError(
            f"{path}: has {columns:,} columns, and the limit for a table is {MOST_COLUMNS:,};"
            " save it as a LIBSVM or .npz file"
        )


def column_names(path: Path, header: list[str]) -> list[str]:
    check_width(path, len(header))
    names = [name.strip() or f"Unnamed: {place}" for place, name in enumerate(header)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{path}: two columns are named {repeated[0]!r}")
    return names


def batch_rows(width: int) -> int:
    return min(BATCH_ROWS, 1 + _BATCH_CELLS // max(width, 1))


def from_rows(path: Path, header: list[str], rows: Iterable[Row], options: ReadOptions) -> Iterator[Batch]:
    names, width = column_names(path, header), len(header)
    needed = max((place + 1 for place, name in enumerate(header) if name.strip()), default=0)
    kept = _records(rows, width) if options.every_record else _training_rows(rows, header)
    for batch in batches(kept, batch_rows(width)):
        cells: list[str] = []
        for line, row in batch:
            if len(row) != width and (len(row) < needed or any(map(str.strip, row[width:]))):
                raise InputError(f"{path}, line {line}: has {len(row)} fields, but the header has {width}")
            cells += row if len(row) == width else (row + [""] * width)[:width]
        columns = {name: cells[place::width] for place, name in enumerate(names)}
        yield from_columns(path, columns, options)._replace(places=np.array([line for line, _ in batch]))


def _training_rows(rows: Iterable[Row], header: list[str]) -> Iterator[Row]:
    """Blank rows and repeats of the header have no label to learn."""
    return ((line, cells) for line, cells in rows if any(map(str.strip, cells)) and cells != header)


def _records(rows: Iterable[Row], width: int) -> Iterator[Row]:
    """All but empty lines, and the blank rows that pad the end. In a table of one column, "" is never padding."""
    blank_lines: list[int] = []
    for line, cells in rows:
        if any(map(str.strip, cells)) or len(cells) == width == 1:
            yield from ((blank, [""] * width) for blank in blank_lines)
            yield line, cells
            blank_lines = []
        elif cells:
            blank_lines.append(line)


def from_columns(path: Path, columns: Mapping[str, Any], options: ReadOptions) -> Batch:
    """Columns are Arrow arrays, or lists."""
    check_width(path, len(columns))
    levels = {name: _as_list(columns[name]) for name in label_columns(columns, options)}
    inputs = [part for name, cells in columns.items() if name not in levels for part in _plain(path, name, cells)]
    cells = list(levels.values())
    labels = [Levels(steps) for steps in zip(*cells, strict=True)] if len(cells) > 1 else next(iter(cells), None)
    return Batch(pa.table(dict(inputs)), labels, label_columns=levels)


def _as_list(cells: Any) -> list[Any]:
    return cells if isinstance(cells, list) else cells.to_pylist()


def _plain(path: Path, name: str, cells: Any) -> Iterator[tuple[str, Any]]:
    """A column as numbers or text. A column of vectors, such as embeddings, becomes one for each element."""
    if isinstance(cells, list):
        yield name, pa.array(cells, pa.string())
    elif _is_number(cells.type):
        yield name, cells
    elif pa.types.is_nested(cells.type) and _is_number(getattr(cells.type, "value_type", pa.null())):
        yield from (
            (f"{name}[{place}]", pa.array(column)) for place, column in enumerate(_vectors(path, name, cells).T)
        )
    elif pa.types.is_nested(cells.type) or pa.types.is_binary(cells.type):
        yield name, pa.array([None if cell is None else str(cell) for cell in cells.to_pylist()], pa.string())
    else:
        yield name, cells.cast(pa.string())


def _vectors(path: Path, name: str, cells: Any) -> Array:
    """A missing or empty vector is a row of missing numbers."""
    lengths = pc.list_value_length(cells).fill_null(0).to_numpy()
    if ((lengths > 0) & (lengths < lengths.max())).any():
        raise InputError(f"{path}: the vectors in column {name!r} differ in length")
    check_width(path, lengths.max())
    values = np.full((len(cells), max(lengths.max(), 1)), np.nan)
    values[lengths > 0] = cells.flatten().to_numpy(zero_copy_only=False).reshape(-1, values.shape[1])
    return values


def _is_number(kind: Any) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind))
