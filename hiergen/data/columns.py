"""What each column of a table is good for, decided from the training rows."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from enum import StrEnum
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hiergen.arrays import Array
from hiergen.data import dates, leaks, numbers, terms
from hiergen.data.dataset import Dataset
from hiergen.errors import InputError
from hiergen.options.reading import column_key


class Role(StrEnum):
    TEXT = "text"
    NUMBER = "numbers"
    CATEGORY = "categories"
    BOTH = "categories and text"
    IGNORED = "ignored"
    EMPTY = "left out, as empty"
    DATE = "dates"
    ID = "left out, as row ids"
    LEVEL = "left out, as another level of the label"
    SPLIT = "left out, as they only split the rows"
    WEIGHT = "the rows' weights"


_ID_NAME = re.compile(r"(?i:(.*[\W_])?(id|uuid|key|no|nr|#)\.?|index|idx|row|seq|serial|unnamed: \d+)|.*[a-z]I[dD]")
_WORD = re.compile(r"(?<!\S)[^\W\d]{2,}(?![\w@-]*[\d@])|[\u3040-\u9fff]")
_TEXT_NAMES = {"text", "title", "subject", "body", "description"}
_SHORT_TEXT = 300  # characters on average
_ENOUGH_ROWS = 20  # to tell a pattern from chance


def column_roles(dataset: Dataset) -> dict[str, Role]:
    if dataset.is_table and not dataset.roles:
        told, classes = _told_roles(dataset), leaks.codes(dataset.labels or [()] * len(dataset))
        roles = {
            name: told.get(column_key(name)) or _role(name, dataset, classes) for name in dataset.inputs.column_names
        }
        for name, role in roles.items():
            if column_key(name) in _splitting(dataset, role) - told.keys():
                roles[name] = (
                    Role.WEIGHT if column_key(name) == column_key(dataset.options.weight or "") else Role.SPLIT
                )
        used = {
            name: role for name, role in roles.items() if role in (Role.TEXT, Role.NUMBER, Role.CATEGORY, Role.BOTH)
        }
        columns = [_for_leaks(dataset, name, role, column_key(name) in told) for name, role in used.items()]
        dataset.roles.update(roles | dict.fromkeys(leaks.levels(dataset, columns, classes), Role.LEVEL))
    return dataset.roles


def having(roles: Mapping[str, str], *wanted: Role) -> list[str]:
    return [name for name, role in roles.items() if role in wanted]


def describe_roles(roles: Mapping[str, str]) -> Iterator[str]:
    for role in dict.fromkeys([*Role, *roles.values()]):
        if names := [name for name, its in roles.items() if its == role]:
            yield f"{role}: {', '.join(names[:8])}" + (f" and {len(names) - 8:,} more" if len(names) > 8 else "")


def categories(dataset: Dataset, column: str) -> list[str]:
    return [unicodedata.normalize("NFKC", cell).strip().rstrip(".").casefold() for cell in dataset.texts(column)]


def needs_letters(dataset: Dataset, column: str) -> bool:
    """Whether a text column has too few words to go by, or no spaces between them."""
    cells = dataset.column(column)
    sample = "".join((cell or "")[:_SHORT_TEXT] for cell in cells.slice(0, 100).cast("string").to_pylist())
    return bool(cells.nbytes < _SHORT_TEXT * len(dataset) or len(terms.UNSPACED.findall(sample)) * 2 > len(sample))


def _told_roles(dataset: Dataset) -> dict[str, Role]:
    options = dataset.options
    chosen = {
        Role.TEXT: options.text,
        Role.NUMBER: options.numeric,
        Role.CATEGORY: options.categorical,
        Role.IGNORED: options.ignore,
    }
    told = {column_key(name): role for role, listed in chosen.items() for name in listed}
    named = (*told, options.group, options.time, options.weight)
    if unknown := [name for name in named if name and not dataset.has_column(name)]:
        raise InputError(f"{dataset.source}: has no input column {unknown[0]!r}")
    return told


def _splitting(dataset: Dataset, role: Role) -> set[str]:
    """New rows will have another time and another group. Only a group's words may come again."""
    group = None if role in (Role.TEXT, Role.BOTH) else dataset.options.group
    return {column_key(name) for name in (group, dataset.options.time, dataset.options.weight) if name}


def _for_leaks(dataset: Dataset, name: str, role: Role, is_told: bool) -> leaks.Column:
    if role == Role.NUMBER:
        return leaks.Column(name, numbers.parsed(dataset, [name])[0], "--numeric", is_told)
    cells = categories(dataset, name) if role != Role.TEXT else dataset.texts(name)
    is_settled = is_told or column_key(name) == "text"
    return leaks.Column(
        name, np.array(cells, object), "--categorical" if role == Role.CATEGORY else "--text", is_settled
    )


def _role(name: str, dataset: Dataset, classes: Array) -> Role:
    column = dataset.column(name)
    if name in dataset.options.nominal:
        return Role.CATEGORY
    if column_key(name) == "text" or _is_prose(column.slice(0, 200)):
        return Role.TEXT
    (values,) = numbers.parsed(dataset, [name])
    if np.isnan(values).all():
        return Role.EMPTY
    if _may_be_dates(values) and dates.are_dates(dataset.texts(name)[:: 1 + len(dataset) // 500]):
        return Role.DATE
    if _is_numeric(column, values):
        return Role.ID if _is_row_id(name, values, classes) else Role.NUMBER
    return _verbal_role(name, categories(dataset, name))


def _is_prose(sample: Any) -> bool:
    """Long cells that seldom repeat. This spares parsing them as numbers."""
    if sample.type != pa.string() or (pc.mean(pc.binary_length(sample)).as_py() or 0) < 100:
        return False
    return bool(len(pc.unique(sample)) * 2 > len(sample) and pc.mean(pc.count_substring(sample, " ")).as_py() > 5)


def _may_be_dates(values: Array) -> bool:
    """Numbers are dates only in the form 20240131."""
    finite = values[np.isfinite(values)]
    return bool(((finite > 1900_00_00) & (finite < 2100_00_00)).all())


def _is_numeric(column: Any, values: Array) -> bool:
    """A few cells that are not numbers are mistakes to report. Many, as in 1, 2, "3+", make categories."""
    strays = np.isinf(values)
    if strays.sum() <= min(1 + len(values) // 100, np.isfinite(values).sum() - 1):
        return True
    return len(pc.unique(column.filter(strays))) * 9 <= len(np.unique(values[np.isfinite(values)]))


def _is_row_id(name: str, values: Array, classes: Array) -> bool:
    """Named so; or else counting the rows, or rising with them, and saying nothing of the label."""
    present = values[~np.isnan(values)]
    if (present != np.round(present)).any():
        return False
    if _ID_NAME.fullmatch(name):
        return len(np.unique(present)) * 2 > len(present)
    is_rising = len(present) >= _ENOUGH_ROWS and bool((present[1:] > present[:-1]).all())
    return (is_rising or leaks.is_counter(present)) and not leaks.sorts_classes(values, classes)


def _verbal_role(name: str, cells: list[str]) -> Role:
    filled = [cell for cell in cells if cell]
    sample, distinct = filled[:: 1 + len(filled) // 1000], set(filled)
    words = np.mean([_word_count(cell[:1000]) for cell in sample or [""]])
    seldom_repeats = len(distinct) * 2 > len(filled)
    if seldom_repeats and _ID_NAME.fullmatch(name):
        return Role.ID
    if column_key(name) in _TEXT_NAMES or words >= 4 or (words > 1.2 and len(distinct) > 100):
        return Role.TEXT if seldom_repeats else Role.BOTH
    if not seldom_repeats or (len(filled) < _ENOUGH_ROWS and words < 2):
        return Role.CATEGORY
    return Role.TEXT if words > 0.8 else Role.ID


def _word_count(cell: str) -> int:
    """One or two tokens with digits in them are a code. More are words, whatever they look like."""
    tokens = len(cell.split())
    words = len(_WORD.findall(cell)) + terms.emoji_count(cell) + len(terms.UNSPACED.findall(cell)) // 4
    return max(words, tokens if tokens > 2 else 0)
