"""What LibSVM's method needs and numba lacks: views that cost nothing, and a maximum that vectorises."""

from typing import Any

from numba import carray, types
from numba.extending import intrinsic

from hiergen.solvers.native import inlined


def _as_pointer(typing: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(types.voidptr))

    return types.voidptr(address), emit


_pointer: Any = intrinsic(_as_pointer)


@inlined
def borrowed(array: Any) -> Any:
    """A view whose references are not counted, which in a tight loop takes longer than the work. See `keep_alive`."""
    return carray(_pointer(array.ctypes.data), array.shape, array.dtype)


def _larger(typing: Any, first: Any, second: Any) -> Any:
    """`max` of two floats that are promised not to be NaN. Without that promise a running maximum is not vectorised."""

    def emit(context: Any, builder: Any, signature: Any, pair: Any) -> Any:
        promises = ("nnan", "nsz")
        return builder.select(builder.fcmp_ordered(">", *pair, flags=promises), *pair, flags=promises)

    return types.double(types.double, types.double), emit


larger: Any = intrinsic(_larger)
