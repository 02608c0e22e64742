"""Command-line options, from their declarations in `hiergen.options`."""

import functools
import inspect
from collections.abc import Callable, Iterable
from typing import Annotated, Any

import typer

from hiergen.options.declaration import Option, options
from hiergen.options.reading import SPLITS, ReadOptions
from hiergen.options.settings import LEARNING, Settings
from hiergen.options.taxonomy import TaxonomyOptions

Command = Callable[..., None]

TAXONOMY_OPTIONS = list(options(TaxonomyOptions))
SETTINGS = list(options(Settings))
LEARNING_SETTINGS = [option for option in SETTINGS if option.help.panel == LEARNING]


def reading_options(*splits: str) -> list[Option]:
    """Of those that split or weigh the rows, only the ones named."""
    return [option for option in options(ReadOptions) if option.help.panel != SPLITS or option.name in splits]


def with_options(**groups: Iterable[Option]) -> Callable[[Command], Command]:
    """Add options to a command. Its parameter for each group gets those that were given, by name."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def wrapper(**arguments: Any) -> None:
            for group, own in groups.items():
                values = {option.name: arguments.pop(option.name) for option in own}
                given = {name: value for name, value in values.items() if value not in (None, [])}
                arguments[group] = {name: tuple(v) if isinstance(v, list) else v for name, v in given.items()}
            command(**arguments)

        parameters = [own for own in inspect.signature(command).parameters.values() if own.name not in groups]
        parameters += [_parameter(option) for own in groups.values() for option in own]
        wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return wrapper

    return decorate


def _parameter(option: Option) -> inspect.Parameter:
    text, panel, metavar = option.help
    kind = list[str] if isinstance(option.default, tuple) else option.type.__origin__
    flag = (
        f"{option.flag}/--no-{option.flag[2:]}"
        if option.default is True or option.type.__origin__ == bool | None
        else option.flag
    )
    info = typer.Option(flag, help=text, metavar=metavar, rich_help_panel=panel, show_default=False)
    return inspect.Parameter(
        option.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, info]
    )
