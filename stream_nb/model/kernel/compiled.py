"""How this package's functions are compiled, cached and called."""

import contextlib
import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Compiled code never allocates, so it can do without numba's reference counts, which cost more
# than the arithmetic. There is no fastmath: results must not depend on how loops are vectorised.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
INLINED: Any = {"forceinline": True, **_OPTIONS}
_njit: Any = numba.njit  # its type stubs lack some of these options

# numba's `int()` leaves an unsigned number unsigned, and mixing the two kinds can give a float.
signed: Callable[[Any], int] = cast(Any, np.int64)


def inner(function: Function) -> Function:
    """Compile a function that only other compiled functions call."""
    compiled = _njit(no_cpython_wrapper=True, **INLINED)(function)
    return cast(Function, compiled)


def shared(function: Function) -> Function:
    """Leave a function as plain Python, and let compiled functions call it too."""
    return cast(Function, register_jitable(**INLINED)(function))


@functools.cache
def _source_fingerprint() -> str:
    folder = Path(__file__).parent
    sources = [*sorted(folder.glob("*.py")), folder.parent / "limits.py"]
    return hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()[:12]


class Entry:
    """A compiled function that Python calls, always with arguments of the same types.

    numba's own dispatch takes longer to inspect tuples of arrays than one event takes to learn,
    so the types are inspected on the first call only.
    """

    def __init__(self, function: Callable[..., Any], nogil: bool = True) -> None:
        # numba checks only the function's own file for changes, but it caches under this name.
        function.__qualname__ += f"_{_source_fingerprint()}"
        self._dispatcher = _njit(nogil=nogil, **_OPTIONS)(function)
        with contextlib.suppress(RuntimeError):  # no writable folder: compile at each start
            self._dispatcher.enable_caching()
            # Before loading, numba imports all that it would need to compile, SciPy included.
            # This code needs none of it, and it is a third of the start-up time.
            cache = self._dispatcher._cache
            cache.load_overload = getattr(cache, "_load_overload", cache.load_overload)
        self.call: Callable[..., Any] = self._bind_and_call

    def _bind_and_call(self, *arguments: Any) -> Any:
        self.call = self._dispatcher.compile(tuple(map(numba.typeof, arguments)))
        return self.call(*arguments)
