"""`--config FILE`: a TOML file whose keys are a command's options. What is typed wins over it."""

import tomllib
from pathlib import Path

import typer

from hiergen.errors import InputError

_PATHS = ("out", "valid", "test", "taxonomy")


def use_config(context: typer.Context, path: Path | None) -> Path | None:
    if path:
        try:
            table = tomllib.loads(path.read_text("utf-8-sig"))
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path}: {error}") from None
        table.pop("site", None)  # the pool's table, which read_site reads
        options = {option.name: option for option in context.command.params}
        context.default_map = {}
        for key, value in table.items():
            if (name := key.replace("-", "_")) not in options:
                raise InputError(f"{path}: {key} is not an option of this command")
            values = [str(item) for item in (value if isinstance(value, list) else [value])]
            if options[name].multiple:
                context.default_map[name] = values
            else:
                context.default_map[name] = path.parent / str(value) if name in _PATHS else str(value)
    return path
