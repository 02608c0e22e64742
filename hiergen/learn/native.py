"""C functions of LibSVM and LAPACK, callable from compiled code without the interpreter or its lock."""

import ctypes
from typing import Any

from libsvm import svm
from llvmlite.binding import add_symbol
from numba import njit, types
from numba.extending import get_cython_function_address


def _function(name: str, address: Any, arguments: int) -> Any:
    """Linked by name, so that callers can be cached on disk. Pointers pass as integers."""
    add_symbol(f"hiergen_{name}", ctypes.cast(address, ctypes.c_void_p).value)
    return types.ExternalFunction(f"hiergen_{name}", types.uintp(*[types.uintp] * arguments))


@njit(cache=True)
def keep_alive(arrays: Any) -> None:
    """numba frees an array after its last mention, and an address held by C code is no mention."""


def _lapack(name: str, arguments: int) -> Any:
    return _function(name, get_cython_function_address("scipy.linalg.cython_lapack", name), arguments)


potrf, potrs, trtri = _lapack("spotrf", 5), _lapack("spotrs", 8), _lapack("strtri", 6)

memmove = _function("memmove", ctypes.memmove, 3)
svm_check_parameter = _function("svm_check_parameter", svm.libsvm.svm_check_parameter, 2)
svm_train = _function("svm_train", svm.libsvm.svm_train, 2)
svm_free_and_destroy_model = _function("svm_free", svm.libsvm.svm_free_and_destroy_model, 1)
