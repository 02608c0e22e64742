"""What a label cell means: a name, a path, or several of either."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from hiergen.data.options import ReadOptions
from hiergen.tree.taxonomy import Taxonomy, path_separator, plain

Path = tuple[str, ...]

_ADDRESS = re.compile(r"[\w.+-]+@[\w.-]+\.[a-z]{2,}")


class Levels(tuple[Any, ...]):
    """A cell that its format makes a path."""


class Several(tuple[Any, ...]):
    """A cell that its format makes a set of labels."""


def lists_are(cells: Iterable[Any]) -> str | None:
    """In paths, the names that come first seldom come later. In sets, most of them do."""
    lists = [cell for cell in cells if type(cell) is tuple and cell]
    if not lists:
        return None
    first, later = {cell[0] for cell in lists}, {name for cell in lists for name in cell[1:]}
    return "set" if len(first & later) * 2 > len(first) else "path"


def parse(cells: Sequence[Any], options: ReadOptions) -> tuple[list[tuple[str, ...]], Taxonomy | None]:
    """Each row's labels, and the taxonomy that they spell out, if they do."""
    first_spelling: dict[Path, Path] = {}
    meanings = {
        cell: [first_spelling.setdefault(tuple(map(plain, path)), path) for path in _paths(cell, options)]
        for cell in dict.fromkeys(cells)
    }
    names = {cell: tuple("/".join(path) for path in paths) for cell, paths in meanings.items()}
    paths = list(dict.fromkeys(path for paths in meanings.values() for path in paths))
    return [names[cell] for cell in cells], _taxonomy(paths)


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


def _paths(cell: Any, options: ReadOptions) -> list[Path]:
    if isinstance(cell, str):
        is_joined = options.joiner and not _ADDRESS.fullmatch(cell)
        names = map(str.strip, cell.split(options.joiner) if is_joined else [cell])
        return [(name,) for name in dict.fromkeys(names) if name]
    is_set = isinstance(cell, Several) or (options.lists == "set" and not isinstance(cell, Levels))
    if is_set or not all(isinstance(item, str) for item in cell):
        return [tuple(map(str, item)) if isinstance(item, tuple) else (item,) for item in dict.fromkeys(cell)]
    return [cell] if cell else []


def _taxonomy(paths: list[Path]) -> Taxonomy | None:
    if any(len(path) > 1 for path in paths):
        return Taxonomy.from_paths(paths)
    names = [name for (name,) in paths]
    if not (separator := path_separator(names)):
        return None
    steps = [name.split(separator) for name in names]
    is_flat = len({path[0] for path in steps}) == len(steps)  # a stray slash, as in "I/O", makes no tree
    return None if is_flat else Taxonomy.from_paths(steps, separator)
