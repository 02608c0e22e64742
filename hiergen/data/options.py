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
    group: str | None = None  # the column whose equal values stay on one side of every split
    time: str | None = None  # the column by which the latest rows are held out
    lists: str | None = None  # what a list of labels is: a "path" or a "set"
    joiner: str | None = None  # between the labels of one row; by default "@", if the file shows it
    path_separator: str | None = None  # between the steps of a path; by default whichever the file shows
    separator: str | None = None
    decimal: str | None = None
    quotes: bool = True
    encoding: str = "utf-8"
    sheet: str | None = None
    first_id: int | None = None  # of a LIBSVM file's features, for a model that was trained on a matrix
    every_record: bool = False  # for predicting: a record is kept even if it could not be a training row
    # Known once the training file is read, so that later files are read alike:
    columns: tuple[str, ...] = ()
    multilabel: bool = False
    usual_decimal: str | None = None  # for a file whose own numbers leave it open
    numbers: tuple[str, ...] | None = None  # the columns that tell the decimal mark
    spellings: tuple[str, ...] = ()  # of the labels
    first_column: int = 1  # the feature id that stands for the first column of a sparse matrix
    matrix_width: int | None = None  # if the training rows were a sparse matrix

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
            "first_id": None,
        }
        return replace(self, **saving | given)


def column_key(name: str) -> str:
    """Headers match whatever their case and padding."""
    return " ".join(name.casefold().replace("_", " ").split())
