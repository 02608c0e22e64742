"""Numbers as people write them in tables."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hiergen.arrays import Array
from hiergen.data.dataset import Dataset
from hiergen.errors import InputError
from hiergen.options.reading import column_key

MISSING = r"(?i)^(|\?|-+|\.|–|—|n/?a|n\.a\.|#n/a|<na>|nan|null|none|missing|unknown)$"  # noqa: RUF001
_DECORATION = r"^[\s\pZ]+|[\s\pZ]*[%$€£¥][\s\pZ]*|[\s\pZ]+$"
_GROUPING = {".": r"[,'’\pZ]", ",": r"[.'’\pZ]"}  # noqa: RUF001
_THOUSANDS = {".": r"^[+-]?[1-9]\d{0,2},\d{3}$", ",": r"^[+-]?[1-9]\d{0,2}\.\d{3}$"}  # or else three decimals
_SAMPLE_CELLS = 50_000


def decimal_mark(dataset: Dataset) -> str:
    """The mark under which more cells of a table's numeric columns are numbers. Other columns have no say."""
    if not dataset.is_table:
        return "."
    known, usual = dataset.options.numbers, dataset.options.usual_decimal
    names = numeric_columns(dataset) if known is None else filter(dataset.has_column, known)
    cells = _stacked([column for name in names if (column := _sample(dataset, name)).type == pa.string()])
    if usual != "," and not pc.any(pc.match_substring(cells, ",")).as_py():
        return "."
    cells = _bare(cells.filter(pc.match_substring_regex(cells, r"\d[.,]\d")))
    point, comma = (len(_matching(cells, _pattern(mark))) for mark in ".,")
    mark = (usual or ".") if point == comma else "," if comma > point else "."
    doubtful = _matching(cells, _THOUSANDS[mark])
    is_unproven = len(doubtful) > abs(point - comma) if mark != (usual or ".") else point == comma and not usual
    if len(doubtful) and is_unproven:
        raise InputError(
            f"{dataset.source}: in {doubtful[0].as_py()!r}, the {'comma' if mark == '.' else 'point'} may mark"
            " decimals or thousands; give the decimal mark with --decimal"
        )
    return mark


def numeric_columns(dataset: Dataset) -> tuple[str, ...]:
    """Those that are not told to be something else, and whose first cells are mostly numbers under either mark."""
    options = dataset.options
    others = set(map(column_key, ("text", *options.text, *options.categorical, *options.ignore, *options.nominal)))
    names = [name for name in dataset.inputs.column_names if column_key(name) not in others]
    if not names:
        return ()
    cells = _stacked([_sample(dataset, name).cast(pa.string()) for name in names])
    values = np.abs(parse(cells, "."))
    values = (np.fmin(values, np.abs(parse(cells, ","))) if np.isinf(values).any() else values).reshape(len(names), -1)
    return tuple(
        name for name, own in zip(names, values, strict=True) if np.isinf(own).sum() * 4 <= np.isfinite(own).sum()
    )


def _sample(dataset: Dataset, column: str) -> Any:
    return dataset.column(column).slice(0, 1 + _SAMPLE_CELLS // dataset.inputs.num_columns)


def _matching(cells: Any, pattern: str) -> Any:
    return cells.filter(pc.match_substring_regex(cells, pattern))


def read_numbers(dataset: Dataset, names: Sequence[str]) -> Array:
    """Columns as a float matrix, with NaN where a value is missing."""
    values = np.array(parsed(dataset, names)).reshape(len(names), len(dataset))
    if np.isinf(values).any():
        row, place = np.argwhere(np.isinf(values.T))[0]
        raise InputError(
            f"{dataset.where(row)}: {str(dataset.column(names[place])[row].as_py())[:40]!r} is not a finite number, "
            f"but column {names[place]!r} holds numbers; correct it, or see --categorical and --ignore"
        )
    return np.ascontiguousarray(values.T)


def parsed(dataset: Dataset, names: Sequence[str]) -> list[Array]:
    """These columns, each parsed once. Those of one type are parsed together, since a table may have thousands."""
    new = {name: dataset.column(name) for name in names if name not in dataset.numbers}
    for kind in {column.type for column in new.values()}:
        own = {name: column for name, column in new.items() if column.type == kind}
        values = parse(_stacked([*own.values()]), dataset.decimal).reshape(len(own), -1)
        dataset.numbers.update(zip(own, values, strict=True))
    return [dataset.numbers[name] for name in names]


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
    others = pc.if_else(pc.match_substring_regex(texts, MISSING), "nan", "inf")
    values = _floats(pc.if_else(pc.match_substring_regex(texts, _pattern(decimal)), digits, others))
    return values[coded.indices.to_numpy()]


def _pattern(decimal: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}({_GROUPING[decimal]}\d{{3}})+)"
    return rf"^[+-]?({whole}(\{decimal}\d*)?|\{decimal}\d+)([eE][+-]?\d+)?$"


def _bare(cells: Any) -> Any:
    """Without currency signs, and with an accountant's (12) or 12- as -12."""
    cells = pc.replace_substring(pc.replace_substring_regex(cells, _DECORATION, ""), "\N{MINUS SIGN}", "-")
    return pc.replace_substring_regex(cells, r"^\(([\d.,]+)\)$|^([\d.,]+)-$", r"-\1\2")


def _floats(cells: Any) -> Array:
    return cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def _stacked(columns: list[Any]) -> Any:
    kind = columns[0].type if columns else pa.string()
    return pa.chunked_array([chunk for column in columns for chunk in column.chunks], kind)
