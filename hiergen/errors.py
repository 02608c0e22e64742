"""The errors that a user can act on. The command line shows them as one line, without a traceback."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

_FLAG = re.compile(r"(?<![\w'\"-])--([a-z][a-z-]+)")
_PARAMETERS = {"cost": "C", "seed": "random_state", "jobs": "n_jobs", "valid": "X_val", "group": "groups"}


class HiergenError(Exception):
    """Something went wrong, and the message says what to do about it."""


class InputError(HiergenError, ValueError):
    """A file, an option or an argument cannot be used."""


class NoRows(InputError):
    """A file is empty, or has only its header."""


class HiergenWarning(UserWarning):
    """The work goes on, but not quite as it usually does."""


@contextmanager
def in_python() -> Iterator[None]:
    """Messages name options by their flags. Within this block, they name them as parameters."""
    try:
        yield
    except InputError as error:
        error.args = (_FLAG.sub(_as_parameter, str(error)),)
        raise


def _as_parameter(flag: re.Match[str]) -> str:
    name = flag[1].replace("-", "_")
    if name.startswith("taxonomy_"):
        return f"`{name.removeprefix('taxonomy_')}` of hiergen.read_taxonomy"
    return f"`{_PARAMETERS.get(name, name)}`"
