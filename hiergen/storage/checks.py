"""Checking what a file holds, before compiled code indexes with it. Any error that is raised means damage."""

from collections.abc import Sequence
from functools import cache
from types import UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np
from scipy import sparse

from hiergen.arrays import Array

T = TypeVar("T")

_hints: Any = cache(get_type_hints)


def validated(kind: type[T], fields: dict[str, Any]) -> T:
    """Each field must have its declared type, and the class's `check_stored`, if it has one, must pass."""
    require(all(_is_instance(value, _hints(kind)[name]) for name, value in fields.items()))
    value = kind(**fields)
    getattr(value, "check_stored", lambda: None)()
    return value


def require(condition: object) -> None:
    if not condition:
        raise ValueError("a stored value is not valid")


def require_numbers(values: Any, *shape: int | None, finite: bool = True) -> None:
    """A dense or sparse array of floats. None stands for any length."""
    data = values.data if sparse.issparse(values) else values
    require(all(wanted in (None, found) for wanted, found in zip(shape, values.shape, strict=True)))
    require(data.dtype.kind == "f" and (np.isfinite(data) if finite else ~np.isnan(data)).all())


def require_indices(values: Array, length: int, limit: int) -> None:
    require(values.shape == (length,) and values.dtype.kind == "i" and ((values >= 0) & (values < limit)).all())


def _is_instance(value: Any, hint: Any) -> bool:
    origin, arguments = get_origin(hint), get_args(hint)
    if hint is Any:
        return True
    if hint == Array:
        return isinstance(value, np.ndarray)
    if origin is None:
        return type(value) in (int, hint) if hint in (int, float, bool) else isinstance(value, hint)
    if origin is Literal:
        return value in arguments
    if origin in (Union, UnionType):
        return any(_is_instance(value, option) for option in arguments)
    if origin is dict:
        return (
            isinstance(value, dict)
            and _are_instances(value, arguments[0])
            and _are_instances(value.values(), arguments[1])
        )
    return isinstance(value, list | tuple if origin is Sequence else origin) and _are_instances(value, arguments[0])


def _are_instances(values: Any, hint: Any) -> bool:
    if hint in (int, str):
        return set(map(type, values)) <= {hint}
    return all(_is_instance(value, hint) for value in values)
