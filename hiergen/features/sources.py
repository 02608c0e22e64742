"""The parts of a row, each as a matrix with the columns that training gave it."""

from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from hiergen.arrays import Array, Matrix, row_numbers
from hiergen.data import columns, dates, numbers, terms
from hiergen.data.dataset import Dataset
from hiergen.data.readers import renumbered
from hiergen.errors import InputError
from hiergen.storage.checks import require, require_numbers
from hiergen.storage.schema import stored

MAX_TERMS = 2**18  # of each kind, for each text column
MAX_CATEGORIES = 1000
_CALENDAR = ["age", *(f"month {month + 1}" for month in range(12)), *(f"weekday {day + 1}" for day in range(7))]
_AGE = 12**0.5  # gives evenly spread dates a variance of 1
_CYCLE = 0.35  # the month and the weekday seldom matter, so they weigh less than a category
_WORTH_HASHING = 100_000  # ids to look up; fewer are found sooner by bisection
_SPELLING_ROWS = 5000  # enough to meet every word that is common enough to name a node


@stored("terms")
@dataclass(frozen=True)
class Terms:
    """How often each term occurs in a text column."""

    column: str
    kind: str
    ids: Array
    spellings: str  # one a line, which loads much faster than a list
    symbols: bool = False  # see `count_terms`

    @classmethod
    def fit(cls, dataset: Dataset, column: str, kind: str) -> tuple[Self, Array]:
        """The terms, and how many rows have each."""
        counts = dataset.term_counts(column, kind)
        ids, rows = np.unique(counts.indices, return_counts=True)
        if kind in ("pairs", "letters"):
            ids, rows = ids[rows > 1], rows[rows > 1]
        if kind != "tokens":
            common = np.sort(np.argsort(-rows, kind="stable")[:MAX_TERMS])
            ids, rows = ids[common], rows[common]
        sample = dataset.texts(column)[:: 1 + len(dataset) // _SPELLING_ROWS]
        words = terms.spell(ids, sample, kind) if kind in ("tokens", "words") else [""] * len(ids)
        return cls(column, kind, ids, "\n".join(words), symbols=True), rows

    @property
    def width(self) -> int:
        return len(self.ids)

    def check_stored(self) -> None:
        require(self.kind in terms.KINDS and _are_ids(self.ids))

    @property
    def names(self) -> list[str]:
        return self.spellings.split("\n")[: len(self.ids)]

    def __call__(self, dataset: Dataset) -> Matrix:
        return _compact(dataset.term_counts(self.column, self.kind, self.symbols), self.ids)


@stored("ids")
@dataclass(frozen=True)
class Ids:
    """The LIBSVM features that training named, in order.

    With `remainder`, a last column holds the length of all other features of a row. It is zero in every
    training row, so distances to those rows are what LibSVM finds.
    """

    ids: Array
    remainder: bool = False

    @property
    def width(self) -> int:
        return len(self.ids) + self.remainder

    def check_stored(self) -> None:
        require(_are_ids(self.ids))

    @property
    def names(self) -> list[str]:
        return [f"feature {feature}" for feature in self.ids.tolist()] + [""] * self.remainder

    def __call__(self, dataset: Dataset) -> Matrix:
        rows = dataset.inputs
        if isinstance(rows, np.ndarray):
            rows = renumbered(sparse.csr_array(rows), dataset.options.first_column)
        if not sparse.issparse(rows):
            raise InputError(f"{dataset.source}: must be LIBSVM rows or a matrix, as the training rows were")
        known = _compact(rows, self.ids)
        if not self.remainder:
            return known
        squares = np.where(_places(self.ids, rows.indices) < 0, rows.data**2, 0)
        lengths = np.sqrt(np.bincount(row_numbers(rows), squares, len(dataset)))
        return sparse.hstack([known, sparse.csr_array(lengths[:, None])], format="csr")


@stored("numbers")
@dataclass(frozen=True)
class Numbers:
    """Numeric columns, where a missing value becomes the column's median."""

    names: list[str]
    medians: Array

    @classmethod
    def fit(cls, dataset: Dataset, names: list[str]) -> tuple[Self, Matrix]:
        medians = np.array([_median(column[~np.isnan(column)]) for column in numbers.parsed(dataset, names)])
        return (source := cls(names, medians)), source(dataset)

    @property
    def width(self) -> int:
        return len(self.names)

    def check_stored(self) -> None:
        require_numbers(self.medians, len(self.names))

    def __call__(self, dataset: Dataset) -> Matrix:
        values = numbers.read_numbers(dataset, self.names)
        np.copyto(values, self.medians, where=np.isnan(values))
        return values


@stored("vectors")
@dataclass(frozen=True)
class Vectors:
    """The columns of a dense array."""

    width: int

    @property
    def names(self) -> list[str]:
        return [f"feature {place + 1}" for place in range(self.width)]

    def __call__(self, dataset: Dataset) -> Matrix:
        rows, first = dataset.inputs, dataset.options.first_column
        if sparse.issparse(rows) and rows.shape[1] == first + self.width:
            rows = rows[:, first:].toarray()
        if not isinstance(rows, np.ndarray) or rows.shape[1] != self.width:
            raise InputError(f"{dataset.source}: must be an array of {self.width} columns, as in training")
        return rows


@stored("categories")
@dataclass(frozen=True)
class Categories:
    """One indicator for each common value of a column. Other values have none."""

    column: str
    values: list[str]

    @classmethod
    def fit(cls, dataset: Dataset, column: str, most: int = MAX_CATEGORIES, least_rows: int = 1) -> Self:
        common = Counter(columns.categories(dataset, column)).most_common(most)
        return cls(column, sorted(value for value, rows in common if rows >= least_rows))

    @property
    def width(self) -> int:
        return len(self.values)

    @property
    def names(self) -> list[str]:
        return [f"{self.column}={value}" for value in self.values]

    def __call__(self, dataset: Dataset) -> Matrix:
        places = np.array([self._index.get(cell, -1) for cell in columns.categories(dataset, self.column)])
        return _known(np.ones(len(places)), places, np.arange(len(places) + 1), len(self.values))

    @cached_property
    def _index(self) -> dict[str, int]:
        return {value: place for place, value in enumerate(self.values)}


@stored("ranks")
@dataclass(frozen=True)
class Ranks:
    """For decision trees: a value's place in alphabetical order, which keeps like names together, and its rows."""

    column: str
    values: list[str]
    rows: Array

    @classmethod
    def fit(cls, dataset: Dataset, column: str) -> Self:
        values, rows = zip(*sorted(Counter(columns.categories(dataset, column)).items()), strict=True)
        return cls(column, list(values), np.array(rows, float))

    @property
    def width(self) -> int:
        return 2

    def check_stored(self) -> None:
        require_numbers(self.rows, len(self.values))

    @property
    def names(self) -> list[str]:
        return [f"{self.column}: rank", f"{self.column}: rows"]

    def __call__(self, dataset: Dataset) -> Matrix:
        cells, rows = columns.categories(dataset, self.column), dict(zip(self.values, self.rows, strict=True))
        return np.array([(bisect_left(self.values, cell), rows.get(cell, 0)) for cell in cells], float)


@stored("dates")
@dataclass(frozen=True)
class Dates:
    """A date's age, within that of the training rows, and an indicator for its month and for its weekday."""

    column: str
    order: str | None  # of day and month
    span: Array  # the earliest, the median and the latest training date, in seconds

    @classmethod
    def fit(cls, dataset: Dataset, column: str) -> Self:
        seconds, order = dates.read_dates(dataset, column)
        return cls(column, order, np.nanquantile(seconds, [0, 0.5, 1]))

    @property
    def width(self) -> int:
        return len(_CALENDAR)

    def check_stored(self) -> None:
        require_numbers(self.span, 3)

    @property
    def names(self) -> list[str]:
        return [f"{self.column}: {part}" for part in _CALENDAR]

    def __call__(self, dataset: Dataset) -> Matrix:
        seconds, (first, median, last) = dates.read_dates(dataset, self.column, self.order)[0], self.span
        values, known = np.zeros((len(seconds), self.width)), np.flatnonzero(~np.isnan(seconds))
        days = (seconds[known] // 86_400).astype(int)
        values[known, 0] = _AGE * (median - np.clip(seconds[known], first, last)) / (last - first or 1)
        values[known, 1 + days.astype("datetime64[D]").astype("datetime64[M]").astype(int) % 12] = _CYCLE
        values[known, 13 + (days + 3) % 7] = _CYCLE  # 1970 began on a Thursday
        return sparse.csr_array(values)


def _are_ids(ids: Array) -> bool:
    return bool(ids.ndim == 1 and ids.dtype.kind == "i" and (ids >= 0).all() and (ids[1:] > ids[:-1]).all())


def _median(values: Array) -> float:
    return float(np.median(values)) if len(values) else 0.0


def _compact(rows: Matrix, ids: Array) -> Matrix:
    if rows.shape[1] == len(ids) == ids[-1:].sum() + 1:  # every column is in use
        return rows
    return _known(rows.data, _places(ids, rows.indices), rows.indptr, len(ids))


def _places(ids: Array, wanted: Array) -> Array:
    """Where each wanted id is among the sorted `ids`, or -1."""
    if not len(ids):
        return np.full(len(wanted), -1)
    if len(wanted) > _WORTH_HASHING:
        return pc.index_in(wanted.astype(np.int64, copy=False), pa.array(ids, pa.int64())).fill_null(-1).to_numpy()
    places = np.minimum(np.searchsorted(ids, wanted), len(ids) - 1)
    return np.where(ids[places] == wanted, places, -1)


def _known(values: Array, places: Array, starts: Array, width: int) -> Matrix:
    is_known = places >= 0
    starts = starts - np.searchsorted(np.flatnonzero(~is_known), starts)
    parts = values[is_known], places[is_known].astype(np.int32, copy=False), starts.astype(np.int32)
    return sparse.csr_array(parts, shape=(len(starts) - 1, width))
