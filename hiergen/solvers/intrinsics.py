"""What the solvers need and numba lacks: views that cost nothing, and vector instructions where it finds none."""

from typing import Any

from llvmlite import ir
from numba import carray, types
from numba.extending import intrinsic

from hiergen.solvers.native import inlined

LANES = 16  # numbers in single precision that fill a line of the processor's cache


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


def _add_line(typing: Any, target: Any, line: Any, factor: Any, source: Any, other: Any) -> Any:
    """`target[line] += factor * source[other]`, for tables of `LANES` columns in single precision."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(ir.FloatType(), LANES)

        def address(place: int) -> Any:
            table = context.make_array(signature.args[place])(context, builder, arguments[place])
            return builder.gep(builder.bitcast(table.data, vector.as_pointer()), [arguments[place + 1]])

        factors = ir.Constant(vector, None)
        for lane in range(LANES):
            factors = builder.insert_element(factors, arguments[2], ir.IntType(32)(lane))
        product = builder.fmul(factors, builder.load(address(3), align=4), flags=("contract",))
        builder.store(
            builder.fadd(builder.load(address(0), align=4), product, flags=("contract",)), address(0), align=4
        )

    return types.void(target, types.intp, types.float32, source, types.intp), emit


add_line: Any = intrinsic(_add_line)
