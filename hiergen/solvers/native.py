"""Ways to compile, and what compiled code needs but numba lacks: some of LAPACK, and a maximum that vectorises."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from llvmlite.binding import add_symbol
from numba import carray, config, njit, types
from numba.core.codegen import get_host_cpu_features
from numba.extending import get_cython_function_address, intrinsic

F = TypeVar("F", bound=Callable[..., Any])

# numba would compile for this very model of processor, so each kind of machine in a pool would compile anew, and round
# in its own way. Nearly every x86 machine has these vector instructions.
_HAS_VECTORS = {"+avx2", "+bmi2", "+fma"} <= set(get_host_cpu_features().split(","))
vars(config).update(CPU_NAME="x86-64-v3" if _HAS_VECTORS else "generic", CPU_FEATURES="")


def jit(**options: Any) -> Callable[[F], F]:
    """numba's `njit`, without the interpreter lock. The code is kept on disk, if there is anywhere to write it."""

    def compile(function: F) -> F:
        try:
            return cast(F, njit(nogil=True, cache=True, **options)(function))
        except RuntimeError:  # a read-only installation, and no home folder
            return cast(F, njit(nogil=True, **options)(function))

    return compile


compiled = jit(error_model="numpy")
inlined = jit(error_model="numpy", forceinline=True)


@jit()
def keep_alive(arrays: Any) -> None:
    """numba frees an array after its last mention, and an address held by C code is no mention."""


def _as_pointer(typing: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(types.voidptr))

    return types.voidptr(address), emit


_pointer: Any = intrinsic(_as_pointer)


@inlined
def borrowed(array: Any) -> Any:
    """A view whose references are not counted, which in a tight loop takes longer than the work. See `keep_alive`."""
    return carray(_pointer(array.ctypes.data), array.shape, array.dtype)


def _lapack(name: str, arguments: int) -> Any:
    """Linked by name, so that callers can be cached on disk. Pointers pass as integers."""
    add_symbol(f"hiergen_{name}", get_cython_function_address("scipy.linalg.cython_lapack", name))
    return types.ExternalFunction(f"hiergen_{name}", types.uintp(*[types.uintp] * arguments))


potrf, potri, potrs = _lapack("spotrf", 5), _lapack("spotri", 5), _lapack("spotrs", 8)


def _larger(typing: Any, first: Any, second: Any) -> Any:
    """`max` of two floats that are promised not to be NaN. Without that promise a running maximum is not vectorised."""

    def emit(context: Any, builder: Any, signature: Any, pair: Any) -> Any:
        promises = ("nnan", "nsz")
        return builder.select(builder.fcmp_ordered(">", *pair, flags=promises), *pair, flags=promises)

    return types.double(types.double, types.double), emit


larger: Any = intrinsic(_larger)
