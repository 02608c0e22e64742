"""Dates and times as people write them in tables."""

import re
import warnings

import numpy as np

from hiergen.arrays import Array
from hiergen.data import numbers
from hiergen.data.dataset import Dataset
from hiergen.errors import InputError

_SHORT_YEAR = re.compile(r"\d\d?([/.])\d\d?\1\d\d")


def time_order(dataset: Dataset, column: str) -> Array:
    """Each row's rank in a column of numbers or dates. Equal times have equal ranks."""
    values, cells = numbers.parse(dataset.column(column), dataset.decimal), dataset.texts(column)
    readings = [values] if np.isfinite(values).any() else _as_dates(cells)
    if not (whole := [reading for reading in readings if np.isfinite(reading).all()]):
        row = max(int(np.isfinite(reading).argmin()) for reading in readings)
        raise InputError(
            f"{dataset.where(row)}: {cells[row][:40]!r} in column {column!r} is not a time like the others"
        )
    ranks = [np.unique(reading, return_inverse=True)[1] for reading in whole]
    if any((other != ranks[0]).any() for other in ranks[1:]):
        raise InputError(
            f"{dataset.source}: the dates in column {column!r}, such as {cells[0]!r}, may have the day or the month"
            " first; write them as year-month-day"
        )
    return ranks[0]


def _as_dates(cells: list[str]) -> list[Array]:
    """Seconds, under ISO 8601 and under each spelling that the first cell may have; NaN where that fails."""
    import pandas as pd
    from pandas.tseries.api import guess_datetime_format

    dates = pd.Series(cells).str.strip()
    with warnings.catch_warnings(action="ignore"):  # that a day cannot come where it was asked for
        guesses = [guess_datetime_format(dates[0], dayfirst=first) for first in (False, True)]
    spellings = ["ISO8601", *(guess for guess in guesses if guess and not re.match(r"%Y.?%d", guess))]
    if short := _SHORT_YEAR.fullmatch(dates[0]):
        spellings += [short[1].join(parts) for parts in (("%m", "%d", "%y"), ("%d", "%m", "%y"))]
    parsed = (pd.to_datetime(dates, format=spelling, errors="coerce", utc=True) for spelling in spellings)
    return [(times - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy() for times in parsed]
