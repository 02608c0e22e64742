"""Delimited files with no header. Their columns are "column 1", "column 2" and so on, or else "text" and "label"."""

import csv
import re
from dataclasses import replace
from pathlib import Path

from hiergen.data.readers import tables
from hiergen.errors import InputError
from hiergen.options.reading import ReadOptions
from hiergen.tree.taxonomy import URI


def settle(path: Path, head: list[str], header: list[str], separator: str, options: ReadOptions) -> ReadOptions | None:
    """None if the likeliest `header` is one. Otherwise options whose `names` and `usual_separator` are this file's."""
    if options.header is None and tables.label_columns(header, options) and not _by_number(options):
        return None
    if options.columns:
        return _like_training(head, header, separator, options)
    separator = options.separator or ("\t" if all("\t" in line for line in head if line.strip()) else separator)
    rows = _rows(head, separator, options)
    numbered = {role: tuple(map(_named, getattr(options, role))) for role in _ROLES}
    settled = replace(options, names=tuple(f"column {place + 1}" for place in range(len(rows[0]))), **numbered)  # type: ignore[arg-type]
    if not options.label and (names := _text_and_label(rows)):
        settled = replace(settled, names=names + settled.names[2:])
    places = [settled.names.index(name) for name in tables.label_columns(settled.names, settled)]
    if options.header is False or (options.header is None and places and _is_like_the_rest(rows, places[-1])):
        return replace(settled, usual_separator=separator)
    if places and _by_number(options) and not tables.label_columns(header, options):
        raise InputError(f"{path}: its first line may be a header; give --label a name from it, or add --no-header")
    return None


_ROLES = ("label", "text", "numeric", "categorical", "ignore")


def _like_training(head: list[str], header: list[str], separator: str, options: ReadOptions) -> ReadOptions | None:
    """A later file has the training file's columns, with or without its labels."""
    if options.header or (options.header is None and (not options.names or tables.header_rank(header, options)[0])):
        return None
    separator = options.separator or (options.usual_separator if options.names else separator)
    is_labelled = len(_rows(head, separator, options)[0]) > len(options.columns)
    names = options.names or (*options.columns, *(options.label or ("label",)))
    return replace(options, names=names if is_labelled else options.columns, usual_separator=separator)


def _rows(head: list[str], separator: str, options: ReadOptions) -> list[list[str]]:
    rows = csv.reader(head, delimiter=separator, quotechar='"' if options.quotes else None, skipinitialspace=True)
    return [row for row in rows if any(row)] or [[""]]


def _by_number(options: ReadOptions) -> bool:
    return bool(options.label) and all(map(str.isdigit, options.label))


def _named(column: str) -> str:
    return f"column {column}" if column.isdigit() else column


def _text_and_label(rows: list[list[str]]) -> tuple[str, ...]:
    """Of two columns, the text has far more words."""
    if not rows[1:] or any(
        len(row) < 2 or any(row[2:]) for row in rows[:-1]
    ):  # the last may be cut within a quoted field
        return ()
    first, second = (len({word for row in rows[:-1] for word in URI.sub("", row[side]).split()}) for side in (0, 1))
    return ("text", "label") if first > 1.5 * second else ("label", "text") if second > 1.5 * first else ()


def _is_like_the_rest(rows: list[list[str]], place: int) -> bool:
    """A heading does not come again as a label, and is neither a URI nor a number."""
    first, *rest = (re.split(r"\s*[@,;|]\s*", row[place].strip())[0] for row in rows if len(row) > place)
    is_repeated_header = rows[0] in rows[1:] and first.casefold() not in (
        cell for row in rows if row != rows[0] for cell in row[place:][:1]
    )
    return (first in rest and not is_repeated_header) or bool(URI.match(first)) or first.isdigit()
