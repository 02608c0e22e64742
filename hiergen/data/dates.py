"""Dates and times as people write them in tables."""

import re
from collections.abc import Sequence

import numpy as np

from hiergen.arrays import Array
from hiergen.data import numbers
from hiergen.data.dataset import Dataset
from hiergen.errors import InputError

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY, _TIME = r"\d\d?(st|nd|rd|th)?", r"([t ,]+\d\d?:\d\d.{0,25})?"
_NAMED = re.compile(rf"([a-z]+,? )?({_DAY}[-/. ]*(of )?{_MONTH}|{_MONTH}( {_DAY})?)[-/., ]*(\d\d|\d{{4}}){_TIME}")
_YEAR_FIRST = re.compile(rf"((?:1[5-9]|2[01])\d\d)(?:[-/年]|\.(?=.*\.)) ?(\d\d?)(?:[-/.月] ?(\d\d?)[日.]?)?月?{_TIME}")
_YEAR_LAST = re.compile(rf"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{{4}}|\d\d){_TIME}")
_COMPACT = re.compile(r"(19\d\d|20\d\d)(0[1-9]|1[0-2])([0-2]\d|3[01])()")
_MISSING = re.compile(numbers.MISSING)


def are_dates(sample: Sequence[str]) -> bool:
    """Nearly all that are filled in, under either order of day and month."""
    filled = [cell for cell in map(_tidy, sample) if not _MISSING.match(cell)]
    spellings = (_YEAR_FIRST, _YEAR_LAST, _NAMED, _COMPACT)
    if not filled or sum(any(own.fullmatch(cell) for own in spellings) for cell in filled) < 0.95 * len(filled):
        return False
    return any(np.isfinite(_seconds(filled, order)).mean() >= 0.95 for order in ("dmy", "mdy"))


def read_dates(dataset: Dataset, column: str, usual_order: str | None = None) -> tuple[Array, str | None]:
    """Seconds since 1970, with NaN where a date is missing; and the order of day and month, if the cells have one."""
    cells = dataset.texts(column)
    distinct = {cell: place for place, cell in enumerate(dict.fromkeys(cells))}
    tidy = list(map(_tidy, distinct))
    order = dataset.options.date_order or usual_order or _order(dataset, column, tidy)
    seconds = _seconds(tidy, order)[[distinct[cell] for cell in cells]]
    if np.isinf(seconds).any():
        row = int(np.isinf(seconds).argmax())
        raise InputError(
            f"{dataset.where(row)}: {cells[row][:40]!r} in column {column!r} is not a date like the others;"
            " correct it, or see --date-order and --ignore"
        )
    return seconds, order


def time_order(dataset: Dataset, column: str) -> Array:
    """Each row's rank in a column of numbers or dates. Equal times have equal ranks."""
    values = numbers.parse(dataset.column(column), dataset.decimal)
    values = values if np.isfinite(values).any() else read_dates(dataset, column)[0]
    if not np.isfinite(values).all():
        raise InputError(f"{dataset.where(int(np.isfinite(values).argmin()))}: has no time in column {column!r}")
    return np.unique(values, return_inverse=True)[1]


def _tidy(cell: str) -> str:
    return " ".join(cell[:80].split()).lower()


def _order(dataset: Dataset, column: str, cells: list[str]) -> str | None:
    """A day shows itself by passing 12, or by always being the first of the month. Dots are used after the day."""
    if not (found := [own for cell in cells if (own := _YEAR_LAST.fullmatch(cell))]):
        return None
    first, second = (np.array([int(own[group]) for own in found]) for group in (1, 3))
    for is_day_first in (
        (first > 12).sum() - (second > 12).sum(),
        found[0][2] == "." or (first == second).all(),
        (int(first.max() == 1) - int(second.max() == 1)) * (len(found) > 5),
    ):
        if is_day_first:
            return "dmy" if is_day_first > 0 else "mdy"
    raise InputError(
        f"{dataset.source}: the dates in column {column!r}, such as {found[0][0]!r}, may have the day or the month"
        " first; give --date-order dmy or mdy"
    )


def _seconds(cells: list[str], order: str | None) -> Array:
    """NaN for a missing date, and infinity for what is not one."""
    import pandas as pd

    texts = pd.Series([_year_first(cell, order).upper() for cell in cells])
    times = pd.to_datetime(texts, format="ISO8601", errors="coerce", utc=True).dt.as_unit("us")
    others = texts[times.isna() & (texts != "")]
    times[others.index] = pd.to_datetime(others, format="mixed", errors="coerce", utc=True).dt.as_unit("us")
    seconds = (times - pd.Timestamp(0, tz="UTC").as_unit("us")).dt.total_seconds().to_numpy()
    return np.where(np.isnan(seconds) & [not _MISSING.match(cell) for cell in cells], np.inf, seconds)


def _year_first(cell: str, order: str | None) -> str:
    """A spelling that can be read in only one way; empty if the cell is no date."""
    if found := _YEAR_FIRST.fullmatch(cell) or _COMPACT.fullmatch(cell):
        year, month, day, time = found.groups()
    elif found := _YEAR_LAST.fullmatch(cell):
        day, month = found.group(1, 3) if order == "dmy" else found.group(3, 1)
        year, time = found[4] if len(found[4]) == 4 else ("19" if found[4] > "68" else "20") + found[4], found[5]
    else:
        return cell if _NAMED.fullmatch(cell) else ""
    return f"{year}-{month:0>2}-{day or 1:0>2}{time or ''}" if int(month) <= 12 else ""
