"""Compiling with numba, and calling LAPACK from compiled code. numba is slow to load, so it waits until it is used.

It is slow to compile too, above all for array expressions, sorting, and indexing by arrays. Every user waits for that
once, so compiled code is written as plain loops.
"""

from collections.abc import Callable
from functools import cache, cached_property, partial, update_wrapper
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])


def jit(**options: Any) -> Callable[[F], F]:
    """numba's `njit`, without the interpreter lock."""
    return cast(Callable[[F], F], partial(_Compiled, options))


@cache
def load_numba() -> Any:
    import numba
    from llvmlite.binding import add_symbol
    from numba.core.codegen import get_host_cpu_features
    from numba.extending import get_cython_function_address

    for own in (potrf, potrs, trtri, lauum, trmm):
        add_symbol(f"hiergen_{own.name}", get_cython_function_address(f"scipy.linalg.cython_{own.library}", own.name))
    # numba would compile for this very model of processor, so each kind of machine in a pool would compile anew, and
    # round in its own way. Nearly every x86 machine has these vector instructions.
    has_vectors = {"+avx2", "+bmi2", "+fma"} <= set(get_host_cpu_features().split(","))
    vars(numba.config).update(CPU_NAME="x86-64-v3" if has_vectors else "generic", CPU_FEATURES="")
    return numba


class _Compiled:
    def __init__(self, options: dict[str, Any], function: Callable[..., Any]) -> None:
        self._function, self._options = function, {"nogil": True, "no_cfunc_wrapper": True} | options
        update_wrapper(self, function)

    def __call__(self, *arguments: Any) -> Any:
        return self.dispatcher(*arguments)

    @cached_property
    def dispatcher(self) -> Any:
        """For Python to call. Its code is kept on disk, if there is anywhere to write it."""
        try:
            return load_numba().njit(self._function, cache=True, **self._options)
        except RuntimeError:  # a read-only installation, and no home folder
            return load_numba().njit(self._function, **self._options)

    @property
    def _numba_type_(self) -> Any:
        return self._inner._numba_type_

    @cached_property
    def _inner(self) -> Any:
        """For compiled code to call. Leaving out the interface to Python saves much of the time to compile."""
        return load_numba().njit(self._function, no_cpython_wrapper=True, **self._options)


class _Lapack:
    """Linked by name, so that callers can be cached on disk. Pointers pass as integers."""

    def __init__(self, name: str, arguments: int, library: str = "lapack") -> None:
        self.name, self._arguments, self.library = name, arguments, library

    @property
    def _numba_type_(self) -> Any:
        types = load_numba().types
        return types.ExternalFunction(f"hiergen_{self.name}", types.uintp(*[types.uintp] * self._arguments))


compiled = jit(error_model="numpy")
inlined = jit(error_model="numpy", forceinline=True)
potrf: Any = _Lapack("spotrf", 5)
potrs: Any = _Lapack("spotrs", 8)
trtri: Any = _Lapack("strtri", 6)
lauum: Any = _Lapack("slauum", 5)
trmm: Any = _Lapack("strmm", 11, "blas")


@jit()
def keep_alive(arrays: Any) -> None:
    """numba frees an array after its last mention, and an address held by C code is no mention."""
