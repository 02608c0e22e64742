"""CSV and its relatives."""

import csv
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from hiergen.data.formats import Batch, tables
from hiergen.data.options import ReadOptions
from hiergen.data.streams import open_text
from hiergen.errors import InputError

SEPARATORS = ",\t;|"

csv.field_size_limit(2**31 - 1)


def read(path: Path, options: ReadOptions) -> Iterator[Batch]:
    with open_text(path, options.encoding) as file:
        head = list(islice(file, tables.HEAD_ROWS))
        separator = options.separator or max(SEPARATORS, key=lambda mark: _best_header(head, mark, options))
        quoting = csv.QUOTE_MINIMAL if options.quotes else csv.QUOTE_NONE
        cells = rows(path, chain(head, file), delimiter=separator, quoting=quoting)
        yield from tables.from_rows(path, cells, options)


def rows(path: Path, lines: Iterable[str], first: int = 1, **dialect: Any) -> Iterator[tables.Row]:
    reader = csv.reader(lines, strict=True, skipinitialspace=True, **dialect)
    line = first
    try:
        for cells in reader:
            yield line, cells
            line = first + reader.line_num
    except csv.Error as error:
        raise InputError(
            f"{path}, line {line}: a quoted field is not closed properly; "
            "if quotation marks are plain text in this file, add --no-quotes"
        ) from error


def _best_header(head: list[str], separator: str, options: ReadOptions) -> tuple[int, int]:
    ranks = [tables.header_rank(cells, options) for cells in csv.reader(head, delimiter=separator)]
    return max(ranks, default=(0, 0))
