"""The tags under which values are stored. A file holds tags and field names, and never the name of a class."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

T = TypeVar("T")

# Models are kept for years, and the files of an unfinished run for days, so each kind has a version of its own.
FORMATS = {"model": 2, "checkpoint": 2}


class Entry(NamedTuple):
    tag: str
    kind: type
    attributes: dict[str, str]  # of the fields that the file knows by another name


BY_TAG: dict[str, Entry] = {}
BY_KIND: dict[type, Entry] = {}


def stored(tag: str, /, **attributes: str) -> Callable[[type[T]], type[T]]:
    """Let a dataclass be stored. To rename a field and keep the format, give `name_in_the_file="attribute"`."""

    def register(kind: type[T]) -> type[T]:
        assert tag not in BY_TAG
        BY_TAG[tag] = BY_KIND[kind] = Entry(tag, kind, attributes)
        return kind

    return register
