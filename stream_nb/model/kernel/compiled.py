"""How this package's functions are compiled, cached and called."""

import contextlib
import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Compiled code never allocates, so it can do without numba's reference counts, which cost more
# than the arithmetic. There is no fastmath: results must not depend on how loops are vectorised.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_njit: Any = numba.njit  # its type stubs lack some of these options

# numba's `int()` leaves an unsigned number unsigned, and mixing the two kinds can give a float.
signed: Callable[[Any], int] = cast(Any, np.int64)


def inner(function: Function) -> Function:
    """Compile a function that only other compiled functions call."""
    compiled = _njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)
    return cast(Function, compiled)


def shared(function: Function) -> Function:
    """Leave a function as plain Python, and let compiled functions call it too."""
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS)(function))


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


AHEAD = 16  # items; how far a pass over an array prefetches


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.gep(data, [arguments[1]])


def _prefetch(_typing: Any, array: Any, position: Any) -> Any:
    """Ask the processor to start loading `array[position]`, so that cache misses overlap.

    The position may be out of range.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        item = _address(context, builder, signature, arguments)
        address = builder.bitcast(item, cgutils.voidptr_t)
        int32 = ir.IntType(32)
        prototype = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, int32, int32, int32])
        function = cgutils.get_or_insert_function(builder.module, prototype, "llvm.prefetch.p0")
        for_reading, keep_close, is_data = int32(0), int32(3), int32(1)
        builder.call(function, [address, for_reading, keep_close, is_data])
        return context.get_dummy_value()

    return numba.void(array, numba.intp), generate


def _read_eight(_typing: Any, array: Any, position: Any) -> Any:
    """The eight bytes from `array[position]` on as one number, the first of them lowest."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        return builder.load(builder.bitcast(address, ir.IntType(64).as_pointer()), align=1)

    return numba.uint64(array, numba.intp), generate


read_eight = cast(Callable[[np.ndarray, int], np.uint64], intrinsic(_read_eight))
prefetch = cast(Callable[[np.ndarray, Any], None], intrinsic(_prefetch))
