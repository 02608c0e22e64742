"""The paper's notation, `(1 2 5) ((3 6) 4)`, as a flat sequence of tokens.

A token is a class number, OPEN or CLOSE. A name that would not read back bare is written as a JSON string.
"""

import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

from hiergen.errors import InputError

OPEN, CLOSE = -1, -2

_BARE = r'[^\s()"]+'
_WORD = re.compile(rf'[()]|"(?:[^"\\]|\\.)*"|{_BARE}|"')
_INTEGER = re.compile(r"[+-]?[0-9]{1,100}")


def class_order(names: Iterable[str]) -> tuple[str, ...]:
    """The distinct names in the order that numbers them: by value if all are integers, else as text."""
    distinct = sorted(set(names))
    if all(_INTEGER.fullmatch(name) for name in distinct):
        distinct.sort(key=int)
    return tuple(distinct)


def write(tokens: Iterable[int], classes: tuple[str, ...]) -> str:
    words = _spellings(classes)
    return "".join([words[token] for token in tokens]).replace("\0)", ")").replace("\0", " ").rstrip()


def read(text: str, classes: Sequence[str] | None = None) -> tuple[list[int], tuple[str, ...]]:
    """The tokens of `text` and the classes they number, each of which must occur exactly once."""
    words = _WORD.findall(text)
    names = [_unquote(word) for word in words if word not in "()"]
    classes = class_order(names) if classes is None else tuple(classes)
    _check_each_once(names, classes)
    number = {name: index for index, name in enumerate(classes)}
    leaves = (number[name] for name in names)
    return [OPEN if word == "(" else CLOSE if word == ")" else next(leaves) for word in words], classes


@lru_cache(maxsize=8)
def _spellings(classes: tuple[str, ...]) -> list[str]:
    """The text of each token, with CLOSE and OPEN last. NUL stands for a space that a bracket may absorb."""
    return [f"{_quote(name)}\0" for name in classes] + [")\0", "("]


def _quote(name: str) -> str:
    if name.isprintable() and re.fullmatch(_BARE, name):
        return name
    return json.dumps(name, ensure_ascii=not name.isprintable())


def _unquote(word: str) -> str:
    try:
        return json.loads(word) if word.startswith('"') else word
    except ValueError:
        raise InputError(f"the quoted name {word} is not closed, or has a bad escape") from None


def _check_each_once(names: list[str], classes: tuple[str, ...]) -> None:
    counts = Counter(names)
    if not counts:
        raise InputError("the tree is empty")
    if unknown := counts.keys() - set(classes):
        raise InputError(f"the tree has {min(unknown)!r}, which is not a class of the training rows")
    if len(names) > len(counts):
        raise InputError(f"the tree has class {counts.most_common(1)[0][0]!r} more than once")
    if missing := set(classes) - counts.keys():
        raise InputError(f"the tree lacks class {min(missing)!r}")
