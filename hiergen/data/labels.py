"""What a label cell means: a name, a path, or several of either."""

import ast
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from itertools import chain, compress, pairwise
from typing import Any, Literal

from hiergen.errors import InputError
from hiergen.options.reading import ReadOptions
from hiergen.tree.taxonomy import URI, Taxonomy, plain, shown_separator

Path = tuple[str, ...]

JOINER = "@"

_OTHER_JOINERS = ("|", ";", ",")
_FLAGS = dict.fromkeys(["1", "true", "yes", "y", "x"], True) | dict.fromkeys(["0", "false", "no", "n", ""], False)
_QUOTED = re.compile(r"""'(?:\\.|[^'])*'|"(?:\\.|[^"])*\"""")
_ADDRESS = re.compile(r"[\w.+-]+@[\w.-]+\.[a-z]{2,}")
_DECIMAL = re.compile(r"-?\d+,\d+")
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

    cells = _with_lists(cells, bool(options.lists), is_known)
    options = replace(options, lists=options.lists or lists_are(cells, taxonomy))
    if options.joiner is None:
        options = replace(options, joiner=_joiner(cells, is_known, is_training=not options.spellings))
    first_spelling: dict[tuple[object, ...], Path] = {(own,): (name,) for own, name in spellings.items()}
    meanings = {
        cell: [first_spelling.setdefault(tuple(map(key, path)), path) for path in _paths(cell, options, is_known)]
        for cell in dict.fromkeys(cells)
    }
    names = {cell: tuple(dict.fromkeys("/".join(path) for path in paths)) for cell, paths in meanings.items()}
    paths = list(dict.fromkeys(path for paths in meanings.values() for path in paths))
    return [names[cell] for cell in cells], taxonomy or spelled_taxonomy(paths, options), options


def from_columns(columns: dict[str, list[Any]], options: ReadOptions) -> tuple[list[Any], ReadOptions]:
    """Several label columns are the levels of a path, or several labels: each a flag for its heading, or a name."""
    rows = list(zip(*([as_cell(cell) for cell in cells] for cells in columns.values()), strict=True))
    values = {str(cell).casefold().removesuffix(".0") for cell in set(chain(*rows))}
    if options.lists in (None, "set") and values <= _FLAGS.keys():
        flags = ([_FLAGS[cell.casefold().removesuffix(".0")] for cell in row] for row in rows)
        cells = [Several(compress(columns, own)) for own in flags]
        return cells, replace(options, lists="set", multilabel=options.multilabel or not all(cells))
    return [
        as_cell(Several(row) if options.lists == "set" else Levels(row[:: -1 if options.lists == "reversed" else 1]))
        for row in rows
    ], options


def are_joined(cells: Sequence[Any], is_known: Callable[[str], bool] = lambda name: False, mark: str = JOINER) -> bool:
    """Whether `mark` joins labels, and is not part of a name: what it parts is known, or occurs in other cells too."""
    rows = Counter(cell for cell in cells if isinstance(cell, str))
    parts = {cell: _split(cell, mark, is_known) for cell in rows}
    lists = {cell: names for cell, names in parts.items() if len(names) > 1}
    if not lists or any(all(map(is_known, names)) for names in lists.values()):
        return bool(lists)
    uses, listed = Counter(chain(*parts.values())), list(chain(*lists.values()))
    is_common = 10 * sum(rows[cell] for cell in lists) >= len(cells)
    if mark != JOINER:  # names and paths have these marks too, but there a later part seldom comes first or again
        firsts, later = {own[0] for own in parts.values() if own}, [name for own in lists.values() for name in own[1:]]
        is_bare = not any(", " in cell or _DECIMAL.fullmatch(cell) for cell in lists)
        recurring = {
            name
            for name, count in Counter(name for _, name in set(chain(*map(pairwise, lists.values())))).items()
            if count > 1 and is_bare
        }
        return 3 * sum(name in firsts or name in recurring for name in later) > len(later) and (
            is_common or 3 * len(lists) > len(rows)
        )
    return 2 * sum(uses[name] > 1 for name in listed) > len(listed) or (
        is_common and not rows.keys().isdisjoint(listed)
    )


def _joiner(cells: Sequence[Any], is_known: Callable[[str], bool], is_training: bool) -> str | None:
    texts = {cell for cell in cells if isinstance(cell, str)}
    if any(" " in text for text in texts) and all(URI.fullmatch(word) for text in texts for word in text.split()):
        return " "
    marks = (JOINER, *_OTHER_JOINERS) if is_training else (JOINER,)
    return next(
        (mark for mark in marks if any(mark in text for text in texts) and are_joined(cells, is_known, mark)), None
    )


def _with_lists(cells: Sequence[Any], is_expected: bool, is_known: Callable[[str], bool]) -> Sequence[Any]:
    """Lists that a program has written as text, such as ['a', 'b'], become lists again."""
    texts = {cell for cell in cells if isinstance(cell, str) and cell}
    if not all(text[0] + text[-1] in ("[]", "{}", "()") and not is_known(text) for text in texts):
        return cells
    if not (is_expected or any(re.search("[,'\"]", text) for text in texts)):
        return cells
    lists = {text: as_cell(_list(text)) for text in texts}
    return [lists.get(cell, cell) for cell in cells]


def _list(text: str) -> list[Any]:
    with suppress(ValueError, SyntaxError, RecursionError, MemoryError):
        if re.match(r".\s*\[", text):
            return list(ast.literal_eval(text))
        if quoted := _QUOTED.findall(text):  # NumPy puts no commas between them
            return list(map(ast.literal_eval, quoted))
    return text[1:-1].split(",")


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


def lists_are(cells: Iterable[Any], taxonomy: Taxonomy | None = None) -> Literal["path", "reversed", "set"] | None:
    """In paths, the names that come first seldom come later, and are the fewest. In sets, most come later too."""
    lists = {cell for cell in cells if type(cell) is tuple and cell}
    if not lists:
        return None
    if taxonomy and all(isinstance(name, str) for cell in lists for name in cell):
        for kind, step in (("path", 1), ("reversed", -1)):
            with suppress(InputError):
                if all(taxonomy.find("/".join(cell[::step])) is not None for cell in lists):
                    return "path" if kind == "path" else "reversed"
        return (
            "set" if all(name in taxonomy.index or name in taxonomy.titles for name in set(chain(*lists))) else "path"
        )
    first, later = {cell[0] for cell in lists}, {name for cell in lists for name in cell[1:]}
    if len(first & later) * 2 > len(first):
        return "set"
    return "reversed" if len({cell[-1] for cell in lists}) < len(first) == len(lists) else "path"


def _split(cell: str, joiner: str | None, is_known: Callable[[str], bool]) -> list[str]:
    is_list = joiner and joiner in cell and not (_ADDRESS.fullmatch(cell) or is_known(cell))
    return [name for name in dict.fromkeys(map(str.strip, cell.split(joiner) if is_list else [cell])) if name]


def _paths(cell: Any, options: ReadOptions, is_known: Callable[[str], bool]) -> list[Path]:
    if isinstance(cell, str):
        return [(name,) for name in _split(cell, options.joiner, is_known)]
    is_set = isinstance(cell, Several) or (options.lists == "set" and not isinstance(cell, Levels))
    if is_set or not all(isinstance(item, str) for item in cell):
        return [tuple(map(str, item)) if isinstance(item, tuple) else (item,) for item in dict.fromkeys(cell)]
    is_reversed = options.lists == "reversed" and not isinstance(cell, Levels)
    return [cell[:: -1 if is_reversed else 1]] if cell else []


def spelled_taxonomy(paths: list[Path], options: ReadOptions) -> Taxonomy | None:
    """The one that these distinct labels spell out, if they do."""
    if any(len(path) > 1 for path in paths):
        return Taxonomy.from_paths(paths)
    names = [name for (name,) in paths]
    separator = shown_separator(names) if options.path_separator is None else options.path_separator
    return Taxonomy.from_paths([name.split(separator) for name in names], separator) if separator and names else None
