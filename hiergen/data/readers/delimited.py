"""CSV and its relatives."""

import csv
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from hiergen.data.readers import Batch, headerless, tables
from hiergen.data.streams import open_text
from hiergen.errors import InputError
from hiergen.options.reading import ReadOptions

SEPARATORS = ",\t;|"

_SAMPLE_LINES = 1000

csv.field_size_limit(2**31 - 1)


def read(path: Path, options: ReadOptions) -> Iterator[Batch]:
    with open_text(path, options.encoding) as file:
        sample = list(islice(file, _SAMPLE_LINES))
        head = sample[: tables.HEAD_ROWS]
        tables.check_width(path, min(max(map(line.count, SEPARATORS)) for line in head) + 1 if head else 0)
        separator = options.separator or max(SEPARATORS, key=lambda mark: _best_header(head, mark, options))
        quote = '"' if options.quotes else None
        (line, header), _ = tables.find_header(_leniently(head, delimiter=separator, quotechar=quote), options)
        if settled := headerless.settle(path, sample, header, separator, options):
            options, line, header, separator = settled, 0, list(settled.names), settled.usual_separator
        for batch in _batches(path, chain(sample[line:], file), line, header, separator, options):
            yield batch._replace(options=options)


def _batches(
    path: Path, lines: Iterator[str], line: int, header: list[str], separator: str, options: ReadOptions
) -> Iterator[Batch]:
    names = tables.column_names(path, header)
    while block := list(islice(lines, tables.batch_rows(len(header)))):
        if batch := _plain_block(path, block, header, names, separator, options):
            yield batch._replace(places=line + 1 + np.arange(len(block)))
            line += len(block)
        else:
            quote = '"' if options.quotes else None
            rest = _rows(path, chain(block, lines), line + 1, delimiter=separator, quotechar=quote)
            yield from tables.from_rows(path, header, rest, options)


def _rows(path: Path, lines: Iterable[str], first: int, **dialect: Any) -> Iterator[tables.Row]:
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


def _plain_block(
    path: Path, lines: list[str], header: list[str], names: list[str], separator: str, options: ReadOptions
) -> Batch | None:
    """Lines with no quoting and nothing to skip or report, split by Arrow, which is several times faster."""
    text, filler = "".join(lines), f"{separator} \t\n"
    if '"' in text or separator.join(header) in text or not all(line.strip(filler) for line in lines):
        return None
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(text.encode()),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=2**30),
            arrow_csv.ParseOptions(delimiter=separator),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except ValueError:
        return None
    return tables.from_columns(path, dict(zip(names, table.columns, strict=True)), options)


def _leniently(head: list[str], **dialect: Any) -> Iterator[tables.Row]:
    """Rows numbered by their last line. The head of a file may end within a quoted field."""
    reader = csv.reader(head, skipinitialspace=True, **dialect)
    return ((reader.line_num, cells) for cells in reader)


def _best_header(head: list[str], separator: str, options: ReadOptions) -> tuple[int, int]:
    (_, header), _ = tables.find_header(_leniently(head, delimiter=separator), options)
    return tables.header_rank(header, options)
