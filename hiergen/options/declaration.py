"""How an option is declared: as a field of a dataclass, with its type, its default and its help."""

from collections.abc import Iterator
from dataclasses import fields
from typing import Any, NamedTuple, get_type_hints

from hiergen.errors import InputError


class Help(NamedTuple):
    """In a field's `Annotated` type, this makes it an option."""

    text: str
    panel: str
    metavar: str | None = None


class Option(NamedTuple):
    name: str
    type: Any
    default: Any
    help: Help

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")


def options(kind: type) -> Iterator[Option]:
    hints = get_type_hints(kind, include_extras=True)
    for field in fields(kind):
        for note in getattr(hints[field.name], "__metadata__", ()):
            if isinstance(note, Help):
                yield Option(field.name, hints[field.name], field.default, note)


def validate(values: object) -> None:
    """Check the options of a frozen dataclass, and convert each to its type."""
    for option in options(type(values)):
        if (value := getattr(values, option.name)) is not option.default:
            object.__setattr__(values, option.name, _converted(option, value))


def _converted(option: Option, value: Any) -> Any:
    from pydantic import TypeAdapter, ValidationError

    if isinstance(option.default, tuple):
        value = [value] if isinstance(value, str) else list(map(str, value))
        value = " ".join(value).replace(",", " ").split() if "," in (option.help.metavar or "") else value
    try:
        return TypeAdapter(option.type).validate_python(value)
    except ValidationError as error:
        first = error.errors()[0]
        if first["type"] == "literal_error":
            raise InputError(f"{option.flag}: {first['input']!r} is not one of {first['ctx']['expected']}") from None
        raise InputError(f"{option.flag} {first['msg'].removeprefix('Input ')}, not {value!r}") from None
