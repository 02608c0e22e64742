"""What each column of a table is good for, judged from the training rows."""

import re
import unicodedata
from enum import StrEnum
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hiergen.arrays import Array
from hiergen.data import numbers
from hiergen.data.dataset import Dataset
from hiergen.data.options import column_key
from hiergen.errors import InputError


class Role(StrEnum):
    TEXT = "text"
    NUMBER = "numbers"
    CATEGORY = "categories"
    IGNORED = "ignored"
    EMPTY = "left out, as empty"
    DATE = "left out, as dates"
    ID = "left out, as row ids"
    LEVEL = "left out, as another level of the label"


_ID_NAME = re.compile(r"(?i:(.*[\W_])?(id|uuid|key|no|nr|#)\.?|index|idx|row|unnamed: \d+)|.*[a-z]I[dD]")
_LEVEL_NAME = re.compile(r"label|class|categ|level|parent|target|domain|^l\d$", re.IGNORECASE)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_DATE = re.compile(rf"(\d{{1,4}}[-/. ]+(\d\d?|{_MONTH})|{_MONTH}\.? \d\d?)[-/., ]+\d{{2,4}}([t ][\d:.+z apm-]+)?")
_WORD = re.compile(r"(?<!\S)[^\W\d]{2,}(?![\w@-]*[\d@])|[\u3040-\u9fff]")
_TEXT_NAMES = {"text", "title", "subject", "body", "description"}
_FLAGS = {"true", "false", "yes", "no", "y", "n", "t", "f", ""}
_ENOUGH_ROWS = 20  # to tell a pattern from chance


def column_roles(dataset: Dataset) -> dict[str, Role]:
    options, names = dataset.options, dataset.inputs.column_names
    chosen = {
        Role.TEXT: options.text,
        Role.NUMBER: options.numeric,
        Role.CATEGORY: options.categorical,
        Role.IGNORED: options.ignore,
    }
    told = {column_key(name): role for role, listed in chosen.items() for name in listed}
    if unknown := told.keys() - set(map(column_key, names)):
        raise InputError(f"{dataset.source}: has no input column {min(unknown)!r}")
    classes = _codes(dataset.labels or [()] * len(dataset))
    return {name: told.get(column_key(name)) or _role(name, dataset, classes) for name in names}


def categories(dataset: Dataset, column: str) -> list[str]:
    return [unicodedata.normalize("NFKC", cell).strip().rstrip(".").casefold() for cell in dataset.texts(column)]


def _role(name: str, dataset: Dataset, classes: Array) -> Role:
    column = dataset.column(name)
    if column_key(name) == "text" or _is_prose(column.slice(0, 200)):
        return Role.TEXT
    values = numbers.parse(column, dataset.decimal)
    if np.isnan(values).all():
        return Role.EMPTY
    if _is_numeric(column, values):
        return _numeric_role(name, values, classes)
    return _verbal_role(name, categories(dataset, name), classes)


def _is_prose(sample: Any) -> bool:
    """Long cells that seldom repeat. This spares parsing them as numbers."""
    if sample.type != pa.string() or (pc.mean(pc.binary_length(sample)).as_py() or 0) < 100:
        return False
    return bool(len(pc.unique(sample)) * 2 > len(sample) and pc.mean(pc.count_substring(sample, " ")).as_py() > 5)


def _is_numeric(column: Any, values: Array) -> bool:
    """A few cells that are not numbers are mistakes to report. Many, as in 1, 2, "3+", make categories."""
    strays = np.isinf(values)
    if strays.sum() <= min(1 + len(values) // 100, np.isfinite(values).sum() - 1):
        return True
    return len(pc.unique(column.filter(strays))) * 9 <= len(np.unique(values[np.isfinite(values)]))


def _numeric_role(name: str, values: Array, classes: Array) -> Role:
    present = values[~np.isnan(values)]
    if (present != np.round(present)).any():
        return Role.NUMBER
    if _LEVEL_NAME.search(name) and _is_level(name, np.unique(values, return_inverse=True)[1], classes):
        return Role.LEVEL
    distinct = len(np.unique(present))
    is_named_so = _ID_NAME.fullmatch(name) and distinct * 2 > len(present)
    is_counter = distinct == len(present) >= _ENOUGH_ROWS and (
        present.max() < present.min() + 2 * distinct or (present[1:] > present[:-1]).all()
    )
    return Role.ID if is_named_so or is_counter else Role.NUMBER


def _verbal_role(name: str, cells: list[str], classes: Array) -> Role:
    filled = [cell for cell in cells if cell]
    sample, distinct = filled[:: 1 + len(filled) // 1000], set(filled)
    words = np.mean([_word_count(cell) for cell in sample or [""]])
    seldom_repeats = len(distinct) * 2 > len(filled)
    if all(map(_DATE.fullmatch, sample)):
        return Role.DATE
    is_sentences = words >= 4 and not _LEVEL_NAME.search(name) and len(distinct) > classes.max() + 1
    if not (is_sentences or distinct <= _FLAGS) and _is_level(name, _codes(cells), classes):
        return Role.LEVEL
    if seldom_repeats and _ID_NAME.fullmatch(name):
        return Role.ID
    if column_key(name) in _TEXT_NAMES or words >= 4 or (words > 1.2 and len(distinct) > 100):
        return Role.TEXT
    if not seldom_repeats or (len(filled) < _ENOUGH_ROWS and words < 2):
        return Role.CATEGORY
    return Role.TEXT if words > 0.8 else Role.ID


def _word_count(cell: str) -> int:
    """One or two tokens with digits in them are a code. More are words, whatever they look like."""
    tokens = len(cell.split())
    return max(len(_WORD.findall(cell)), tokens if tokens > 2 else 0)


def _is_level(name: str, values: Array, classes: Array) -> bool:
    """Whether the label fixes the value or the value fixes the label, on too many rows for chance.

    A column named like a level needs fewer rows, and may have exceptions, such as "other" under two parents.
    """
    pairs = len(np.unique(values * len(classes) + classes))
    fewer, more = sorted([values.max() + 1, classes.max() + 1])
    exceptions, rows_needed = (min(more // 4, fewer - 1), 2) if _LEVEL_NAME.search(name) else (0, _ENOUGH_ROWS / 2)
    return bool(fewer > 1 and pairs <= more + exceptions and len(values) - pairs >= max(rows_needed, pairs / 2))


def _codes(cells: list[Any]) -> Array:
    index: dict[Any, int] = {}
    return np.array([index.setdefault(cell, len(index)) for cell in cells])
