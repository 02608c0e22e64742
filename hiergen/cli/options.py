"""The options that say how to read a file, shared by every command that reads one."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any, Literal

import typer


def _option(kind: Any, text: str, metavar: str | None = None, *names: str) -> Any:
    return Annotated[kind | None, typer.Option(*names, help=text, metavar=metavar, rich_help_panel="Reading")]


_OPTIONS = {
    "label": _option(list[str], "The label column. Repeat it for one column a level, from the top.", "COLUMN"),
    "text": _option(list[str], "A column to read as text. May be repeated.", "COLUMN"),
    "numeric": _option(list[str], "A column to read as numbers. May be repeated.", "COLUMN"),
    "categorical": _option(list[str], "A column to read as categories. May be repeated.", "COLUMN"),
    "ignore": _option(list[str], "A column to leave out. May be repeated.", "COLUMN"),
    "lists": _option(Literal["path", "set"], "Whether a list of labels is one path or several labels."),
    "joiner": _option(str, "What stands between the labels of one row; by default @, if the file shows it.", "TEXT"),
    "path_separator": _option(str, "What stands between the steps of a label's path; found from the labels.", "TEXT"),
    "separator": _option(str, "What stands between fields; found from the header.", "CHARACTER"),
    "decimal": _option(Literal[".", ","], "The decimal mark; found from the numbers."),
    "quotes": _option(bool, "Whether quotation marks enclose fields.", None, "--quotes/--no-quotes"),
    "encoding": _option(str, "The encoding of text files; by default utf-8.", "NAME"),
    "sheet": _option(str, "The sheet of a workbook; by default the first with the label column.", "NAME"),
    "first_id": _option(int, "The first feature id of a LIBSVM file, for a model trained on a matrix.", "0|1"),
}


def reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options to a command. Its parameter `reading` gets those given, as fields of ReadOptions."""

    @functools.wraps(command)
    def wrapper(**arguments: Any) -> None:
        values = {name: arguments.pop(name) for name in _OPTIONS}
        given = {name: value for name, value in values.items() if value not in (None, [])}
        reading = {name: tuple(value) if isinstance(value, list) else value for name, value in given.items()}
        command(**arguments, reading=reading)

    own = [each for each in inspect.signature(command).parameters.values() if each.name != "reading"]
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in _OPTIONS.items()
    ]
    wrapper.__signature__ = inspect.Signature(own + added)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in own + added}
    return wrapper
