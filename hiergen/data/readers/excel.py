"""Excel workbooks."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any

from hiergen.data.labels import as_cell
from hiergen.data.readers import Batch, tables
from hiergen.data.streams import open_bytes
from hiergen.errors import InputError
from hiergen.options.reading import ReadOptions

SUFFIXES = (".xlsx", ".xlsm", ".xls")


def read(path: Path, options: ReadOptions) -> Iterator[Batch]:
    with _sheets(path) as sheets:
        if options.sheet and options.sheet not in sheets:
            raise InputError(f"{path}: has no sheet {options.sheet!r}, only {', '.join(map(repr, sheets))}")
        name = options.sheet or max(sheets, key=lambda name: _expected_names(sheets[name], options))
        rows = enumerate(_grid(sheets[name]), 1)
        (_, header), below = tables.find_header(rows, options)
        yield from tables.from_rows(path, header, _unpadded(chain(below, rows)), options)


def _unpadded(rows: Iterator[tables.Row]) -> Iterator[tables.Row]:
    """A blank row gets two cells, since a table of one column would take a lone blank cell for a record."""
    return ((line, cells if any(cells) else ["", ""]) for line, cells in rows)


def all_sheets(path: Path) -> list[Sequence[Sequence[str]]]:
    with _sheets(path) as sheets:
        return [list(_grid(sheet)) for sheet in sheets.values()]


@contextmanager
def _sheets(path: Path) -> Iterator[dict[str, Any]]:
    import openpyxl

    warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions, which hold no data
    with open_bytes(path) as file:
        try:
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            yield {sheet.title: sheet for sheet in book.worksheets}
        except InputError:
            raise
        except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise
            raise InputError(f"{path}: is damaged, or not an .xlsx workbook; save it as one") from error


def _grid(sheet: Any) -> Iterator[list[str]]:
    """Rows as text, padded to the widest so far: a workbook does not store blank cells."""
    sheet.reset_dimensions()
    width = 0
    for row in sheet.iter_rows(values_only=True):
        width = max(width, len(row))
        yield [*map(as_cell, row), *[""] * (width - len(row))]


def _expected_names(sheet: Any, options: ReadOptions) -> int:
    return max((tables.header_rank(row, options)[0] for row in islice(_grid(sheet), tables.HEAD_ROWS)), default=0)
