"""Names for the array types that pass between packages."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

# Rows by features: a C-ordered NumPy array, or a SciPy CSR matrix with sorted indices.
Matrix: TypeAlias = Any
