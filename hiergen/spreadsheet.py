"""CSV that a spreadsheet will not run: text that looks like a formula gets a leading apostrophe."""

import csv
import io
import re
from collections.abc import Iterable

_NUMBER = r"[+-][\d.,]*\d\.?([eE][+-]?\d+)?%?\Z"
_FORMULA = re.compile(rf"'*([\t\r\n]| *(?!{_NUMBER})[=+\-@])")


def as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def as_typed(cell: str) -> str:
    """Undo `as_text`."""
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def to_csv(rows: Iterable[Iterable[object]], delimiter: str = ",") -> str:
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows(map(as_text, row) for row in rows)
    return text.getvalue()
