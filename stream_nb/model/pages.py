"""Arrays that are far longer than their use, and take memory only as they are written."""

import math
import mmap

import numpy as np
from numpy.typing import DTypeLike

_LARGE_BYTES = 1 << 20


def zeros(shape: int | tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """As `np.zeros`, which asks Linux for huge pages.

    With those, one item can take 2 MB, and a virtual machine several milliseconds to find it.
    """
    size = np.dtype(dtype).itemsize * (math.prod(shape) if isinstance(shape, tuple) else shape)
    if size < _LARGE_BYTES:
        return np.zeros(shape, dtype)
    return np.ndarray(shape, dtype, mmap.mmap(-1, size, access=mmap.ACCESS_COPY))
