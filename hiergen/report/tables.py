"""Writing a table that arrives in chunks of rows. Every format but CSV keeps text exactly as it is."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import IO, Any

from hiergen import spreadsheet
from hiergen.errors import InputError
from hiergen.storage.files import atomic

Chunks = Iterable[dict[str, list[Any]]]

_SHEET_ROWS, _CELL_CHARACTERS = 1_048_576, 32_767
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def write_csv(file: IO[str], chunks: Chunks, for_spreadsheet: bool, delimiter: str = ",") -> None:
    lines = (map(_spelled, line) for line in _lines(chunks))
    safe = (map(spreadsheet.as_text, line) for line in lines) if for_spreadsheet else lines
    csv.writer(file, delimiter=delimiter, lineterminator="\n").writerows(safe)


def save(path: Path, chunks: Chunks, for_spreadsheet: bool) -> None:
    """In the format that the name says. The file appears only once it is whole."""
    if (suffix := path.suffix.lower()) not in (*_DELIMITERS, *_WRITERS):
        raise InputError(f"{path}: the name must end in one of {', '.join([*_DELIMITERS, *_WRITERS])}")
    with atomic(path) as file:
        if suffix in _WRITERS:
            _WRITERS[suffix](file, chunks)
        else:
            write_csv(text := io.TextIOWrapper(file, "utf-8", newline=""), chunks, for_spreadsheet, _DELIMITERS[suffix])
            text.detach()


def header(path: Path) -> list[str]:
    """The column names of a file that `save` wrote. Any other file may have none."""
    import pandas as pd

    try:
        match suffix := path.suffix.lower():
            case ".xlsx":
                (sheet,) = pd.read_excel(path, sheet_name=None, nrows=0).values()
                return list(map(str, sheet))
            case ".parquet":
                return list(pd.read_parquet(path))
            case ".jsonl":
                return list(map(str, pd.read_json(path, lines=True, nrows=1)))
        return list(pd.read_csv(path, sep=_DELIMITERS[suffix], nrows=0))
    except Exception:  # each parser has errors of its own
        return []


def _spelled(cell: Any) -> Any:
    return f"{cell:.6g}" if isinstance(cell, float) else json.dumps(cell) if isinstance(cell, bool) else cell


def _lines(chunks: Chunks) -> Iterator[Iterable[Any]]:
    """The header, and then the rows."""
    for number, columns in enumerate(chunks):
        yield from chain([columns] * (number == 0), zip(*columns.values(), strict=True))


def _write_jsonl(file: IO[bytes], chunks: Chunks) -> None:
    names = list(next(lines := _lines(chunks)))
    file.writelines(
        json.dumps(dict(zip(names, line, strict=True)), ensure_ascii=False).encode() + b"\n" for line in lines
    )


def _write_parquet(file: IO[bytes], chunks: Chunks) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    first = next(parts := map(pa.table, chunks))
    with pq.ParquetWriter(file, first.schema) as writer:
        for part in chain([first], parts):
            writer.write_table(part)


def _write_workbook(file: IO[bytes], chunks: Chunks) -> None:
    import openpyxl

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("predictions")
    try:
        for number, line in enumerate(_lines(chunks)):
            if number == _SHEET_ROWS or not all(map(_fits_a_cell, line)):
                raise InputError(f"row {number:,} does not fit in a workbook; write .csv, .parquet or .jsonl instead")
            cells = [openpyxl.cell.WriteOnlyCell(sheet, value) for value in line]
            for cell in cells:
                cell.data_type = "s" if isinstance(cell.value, str) else cell.data_type  # never a formula
            sheet.append(cells)
    finally:
        book.save(file)


def _fits_a_cell(value: Any) -> bool:
    return not isinstance(value, str) or (len(value) <= _CELL_CHARACTERS and not _NOT_XML.search(value))


_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_WRITERS: dict[str, Callable[[IO[bytes], Chunks], None]] = {
    ".xlsx": _write_workbook,
    ".parquet": _write_parquet,
    ".jsonl": _write_jsonl,
}
