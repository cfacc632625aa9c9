"""The array types that every package shares."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int32]
Flags = NDArray[np.bool_]
Indices = NDArray[np.intp]  # Row numbers, as NumPy's own functions return them.
