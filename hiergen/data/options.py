"""How to read a file, where the file alone does not say."""

from dataclasses import dataclass, replace
from typing import Any, Self

from hiergen.archive import stored
from hiergen.errors import InputError


@stored
@dataclass(frozen=True)
class ReadOptions:
    label: tuple[str, ...] = ()  # one column, or one for each level; by default "label"
    text: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    lists: str | None = None  # what a list of labels is: a "path" or a "set"
    joiner: str = "@"  # between the labels of one row
    separator: str | None = None
    decimal: str | None = None
    quotes: bool = True
    encoding: str = "utf-8"
    sheet: str | None = None
    # Known once the training file is read, so that later files are read alike:
    columns: tuple[str, ...] = ()
    multilabel: bool = False
    usual_decimal: str | None = None  # for a file whose own numbers leave it open

    def __post_init__(self) -> None:
        if self.separator in ("tab", "\\t"):
            object.__setattr__(self, "separator", "\t")
        if self.separator and (len(self.separator) > 1 or self.separator in '"\r\n'):
            raise InputError(f"--separator must be one character, or the word tab, not {self.separator!r}")

    def for_another_file(self, **given: Any) -> Self:
        """Columns and labels mean what they did in training, but the file may be saved differently."""
        saving: dict[str, Any] = {
            "separator": None,
            "decimal": None,
            "quotes": True,
            "encoding": "utf-8",
            "sheet": None,
        }
        return replace(self, **saving | given)


def column_key(name: str) -> str:
    """Headers match whatever their case and padding."""
    return " ".join(name.casefold().replace("_", " ").split())
