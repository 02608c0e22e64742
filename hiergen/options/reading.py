"""How to read a file, where the file alone does not say."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, Self

from hiergen.errors import InputError
from hiergen.options.declaration import Help
from hiergen.storage.schema import stored

Names = tuple[str, ...]

COLUMNS, SPLITS, FILE = "Columns", "Splits and weights", "Reading"

_OF_ONE_FILE = ("separator", "decimal", "quotes", "encoding", "sheet", "first_id", "header", "date_order")
_OF_ONE_COMMAND = ("weight", "balanced")


@stored("reading")
@dataclass(frozen=True)
class ReadOptions:
    label: Annotated[
        Names, Help("The label column. Repeat it for one column a level, from the top.", FILE, "COLUMN")
    ] = ()
    text: Annotated[Names, Help("A column to read as text. May be repeated.", COLUMNS, "COLUMN")] = ()
    numeric: Annotated[Names, Help("A column to read as numbers. May be repeated.", COLUMNS, "COLUMN")] = ()
    categorical: Annotated[Names, Help("A column to read as categories. May be repeated.", COLUMNS, "COLUMN")] = ()
    ignore: Annotated[Names, Help("A column to leave out. May be repeated.", COLUMNS, "COLUMN")] = ()
    group: Annotated[
        str | None, Help("Keep rows that are equal here on one side of every split.", SPLITS, "COLUMN")
    ] = None
    time: Annotated[str | None, Help("Hold out the rows that are latest by this column.", SPLITS, "COLUMN")] = None
    weight: Annotated[str | None, Help("Weigh each row by this column.", SPLITS, "COLUMN")] = None
    balanced: Annotated[bool, Help("Weigh rows so that every class counts alike.", SPLITS)] = False
    lists: Annotated[
        Literal["path", "reversed", "set"] | None, Help("What a list of labels, or several --label columns, are.", FILE)
    ] = None
    joiner: Annotated[str | None, Help("Between the labels of one row; found from the labels.", FILE, "TEXT")] = None
    path_separator: Annotated[str | None, Help("Between the steps of a path; found from the labels.", FILE, "TEXT")] = (
        None
    )
    separator: Annotated[str | None, Help("Between fields; found from the header.", FILE, "CHARACTER")] = None
    decimal: Annotated[Literal[".", ","] | None, Help("The decimal mark; found from the numbers.", FILE)] = None
    quotes: Annotated[bool, Help("Whether quotation marks enclose fields.", FILE)] = True
    encoding: Annotated[str, Help("The encoding of text files; by default utf-8.", FILE, "NAME")] = "utf-8"
    sheet: Annotated[str | None, Help("Of a workbook; by default the first with the label column.", FILE, "NAME")] = (
        None
    )
    first_id: Annotated[int | None, Help("A LIBSVM file's first feature, for a matrix's model.", FILE, "0|1")] = None
    header: Annotated[bool | None, Help("Whether the first line names the columns.", FILE)] = None
    date_order: Annotated[Literal["dmy", "mdy"] | None, Help("In dates such as 01/02/2024.", FILE)] = None
    every_record: bool = False  # for predicting: a record is kept even if it could not be a training row
    # Known once the training file is read, so that later files are read alike:
    columns: tuple[str, ...] = ()
    multilabel: bool = False
    names: tuple[str, ...] = ()  # of all columns, if it had no header
    usual_separator: str = ""  # and what stood between them
    nominal: tuple[str, ...] = ()  # the columns that it declared to be categories
    usual_decimal: str | None = None  # for a file whose own numbers leave it open
    numbers: tuple[str, ...] | None = None  # the columns that tell the decimal mark
    spellings: tuple[str, ...] = ()  # of the labels
    first_column: int = 1  # the feature id that stands for the first column of a sparse matrix
    matrix_width: int | None = None  # if the training rows were a sparse matrix

    def __post_init__(self) -> None:
        if self.first_id not in (None, 0, 1):
            raise InputError(f"--first-id must be 0 or 1, not {self.first_id}")
        if self.separator in ("tab", "\\t"):
            object.__setattr__(self, "separator", "\t")
        if self.separator and (len(self.separator) > 1 or self.separator in '"\r\n'):
            raise InputError(f"--separator must be one character, or the word tab, not {self.separator!r}")

    def for_another_file(self, **given: Any) -> Self:
        """Columns and labels mean what they did in training, but the file may be saved differently."""
        return replace(self, **{name: getattr(ReadOptions, name) for name in _OF_ONE_FILE + _OF_ONE_COMMAND} | given)


def column_key(name: str) -> str:
    """Headers match whatever their case and padding."""
    return " ".join(name.casefold().replace("_", " ").split())
