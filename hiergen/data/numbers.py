"""Numbers as people write them in tables."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hiergen.arrays import Array
from hiergen.data.dataset import Dataset
from hiergen.errors import InputError

_MISSING = r"(?i)^(|\?|-+|\.|–|—|n/?a|n\.a\.|#n/a|<na>|nan|null|none|missing|unknown)$"  # noqa: RUF001
_DECORATION = r"^[\s\pZ]*[$€£¥]?[\s\pZ]*|[\s\pZ]*[%$€£¥]?[\s\pZ]*$"
_GROUPING = {".": r"[,'’\pZ]", ",": r"[.'’\pZ]"}  # noqa: RUF001
_SAMPLE_ROWS = 200


def decimal_mark(dataset: Dataset) -> str:
    """The mark under which more of a table's cells are numbers."""
    if not dataset.is_table:
        return "."
    sample = dataset.inputs.slice(0, _SAMPLE_ROWS)
    cells = _stacked([column for column in sample.columns if column.type == pa.string()])
    cells = _bare(cells.filter(pc.match_substring_regex(cells, r"^.{0,20}\d[.,]\d.{0,20}$")))
    point, comma = (pc.sum(pc.match_substring_regex(cells, _pattern(mark))).as_py() or 0 for mark in ".,")
    return "," if comma > point else "."


def read_numbers(dataset: Dataset, names: Sequence[str]) -> Array:
    """Columns as a float matrix, with NaN where a value is missing."""
    columns = [dataset.column(name) for name in names]
    values = np.empty((len(names), len(dataset)))
    for kind in {column.type for column in columns}:
        places = [place for place, column in enumerate(columns) if column.type == kind]
        parsed = parse(_stacked([columns[place] for place in places]), dataset.decimal)
        values[places] = parsed.reshape(len(places), -1)
    if np.isinf(values).any():
        row, place = np.argwhere(np.isinf(values.T))[0]
        raise InputError(
            f"{dataset.where(row)}: {str(columns[place][row].as_py())[:40]!r} is not a finite number, "
            f"but column {names[place]!r} holds numbers; correct it, or see --categorical and --ignore"
        )
    return np.ascontiguousarray(values.T)


def parse(cells: Any, decimal: str) -> Array:
    """Each cell's value: NaN if it is missing, and infinity if it is not a number."""
    if decimal == "." or cells.type != pa.string():
        try:
            return _floats(cells)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            cells = cells.cast(pa.string())
    coded = pc.dictionary_encode(cells.fill_null("")).combine_chunks()
    texts = _bare(coded.dictionary)
    digits = pc.replace_substring(pc.replace_substring_regex(texts, _GROUPING[decimal], ""), ",", ".")
    others = pc.if_else(pc.match_substring_regex(texts, _MISSING), "nan", "inf")
    values = _floats(pc.if_else(pc.match_substring_regex(texts, _pattern(decimal)), digits, others))
    return values[coded.indices.to_numpy()]


def _pattern(decimal: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}({_GROUPING[decimal]}\d{{3}})+)"
    return rf"^[+-]?({whole}(\{decimal}\d*)?|\{decimal}\d+)([eE][+-]?\d+)?$"


def _bare(cells: Any) -> Any:
    return pc.replace_substring(pc.replace_substring_regex(cells, _DECORATION, ""), "\N{MINUS SIGN}", "-")


def _floats(cells: Any) -> Array:
    return cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def _stacked(columns: list[Any]) -> Any:
    kind = columns[0].type if columns else pa.string()
    return pa.chunked_array([chunk for column in columns for chunk in column.chunks], kind)
