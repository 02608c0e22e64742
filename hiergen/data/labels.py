"""What a label cell means: a name, a path, or several of either."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from decimal import Decimal
from itertools import chain
from typing import Any, Literal

from hiergen.options.reading import ReadOptions
from hiergen.tree.taxonomy import Taxonomy, plain, shown_separator

Path = tuple[str, ...]

JOINER = "@"

_ADDRESS = re.compile(r"[\w.+-]+@[\w.-]+\.[a-z]{2,}")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?")


class Levels(tuple[Any, ...]):
    """A cell that its format makes a path."""


class Several(tuple[Any, ...]):
    """A cell that its format makes a set of labels."""


def parse(
    cells: Sequence[Any], options: ReadOptions, taxonomy: Taxonomy | None, numeric: bool = False
) -> tuple[list[tuple[str, ...]], Taxonomy | None, ReadOptions]:
    """Each row's labels, the taxonomy that they spell out, if they do, and the options that the cells settle.

    With `numeric`, labels that are equal as numbers are one class.
    """
    key = _value if numeric else plain
    spellings = {key(name): name for name in options.spellings}

    def is_known(name: str) -> bool:
        return key(name) in spellings or (taxonomy is not None and taxonomy.find(name) is not None)

    options = replace(options, lists=options.lists or lists_are(cells))
    if options.joiner is None and are_joined(cells, is_known):
        options = replace(options, joiner=JOINER)
    first_spelling: dict[tuple[object, ...], Path] = {(own,): (name,) for own, name in spellings.items()}
    meanings = {
        cell: [first_spelling.setdefault(tuple(map(key, path)), path) for path in _paths(cell, options, is_known)]
        for cell in dict.fromkeys(cells)
    }
    names = {cell: tuple(dict.fromkeys("/".join(path) for path in paths)) for cell, paths in meanings.items()}
    paths = list(dict.fromkeys(path for paths in meanings.values() for path in paths))
    return [names[cell] for cell in cells], taxonomy or spelled_taxonomy(paths, options), options


def are_joined(cells: Sequence[Any], is_known: Callable[[str], bool] = lambda name: False) -> bool:
    """Whether "@" joins labels, and is not part of a name: what it parts is known, or occurs in other cells too."""
    rows = Counter(cell for cell in cells if isinstance(cell, str))
    parts = {cell: _split(cell, JOINER, is_known) for cell in rows}
    lists = {cell: names for cell, names in parts.items() if len(names) > 1}
    if not lists or any(all(map(is_known, names)) for names in lists.values()):
        return bool(lists)
    uses, listed = Counter(chain(*parts.values())), list(chain(*lists.values()))
    is_common = 10 * sum(rows[cell] for cell in lists) >= len(cells)
    return 2 * sum(uses[name] > 1 for name in listed) > len(listed) or (
        is_common and not rows.keys().isdisjoint(listed)
    )


def as_cell(value: Any) -> Any:
    """Text, or nested tuples of text, from whatever a typed file holds."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, list | tuple):
        kind = type(value) if isinstance(value, tuple) else tuple
        return kind(cell for item in value if (cell := as_cell(item)))
    if value is None or value != value:
        return ""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _value(name: str) -> object:
    return Decimal(name) if _NUMBER.fullmatch(name) else plain(name)


def lists_are(cells: Iterable[Any]) -> Literal["path", "set"] | None:
    """In paths, the names that come first seldom come later. In sets, most of them do."""
    lists = [cell for cell in cells if type(cell) is tuple and cell]
    if not lists:
        return None
    first, later = {cell[0] for cell in lists}, {name for cell in lists for name in cell[1:]}
    return "set" if len(first & later) * 2 > len(first) else "path"


def _split(cell: str, joiner: str | None, is_known: Callable[[str], bool]) -> list[str]:
    is_list = joiner and joiner in cell and not (_ADDRESS.fullmatch(cell) or is_known(cell))
    return [name for name in dict.fromkeys(map(str.strip, cell.split(joiner) if is_list else [cell])) if name]


def _paths(cell: Any, options: ReadOptions, is_known: Callable[[str], bool]) -> list[Path]:
    if isinstance(cell, str):
        return [(name,) for name in _split(cell, options.joiner, is_known)]
    is_set = isinstance(cell, Several) or (options.lists == "set" and not isinstance(cell, Levels))
    if is_set or not all(isinstance(item, str) for item in cell):
        return [tuple(map(str, item)) if isinstance(item, tuple) else (item,) for item in dict.fromkeys(cell)]
    return [cell] if cell else []


def spelled_taxonomy(paths: list[Path], options: ReadOptions) -> Taxonomy | None:
    """The one that these distinct labels spell out, if they do."""
    if any(len(path) > 1 for path in paths):
        return Taxonomy.from_paths(paths)
    names = [name for (name,) in paths]
    separator = shown_separator(names) if options.path_separator is None else options.path_separator
    return Taxonomy.from_paths([name.split(separator) for name in names], separator) if separator and names else None
