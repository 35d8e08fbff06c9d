"""Processor instructions that numba has no function for. LLVM finds each machine's own form.

None of them checks that what it reads or writes lies within the array.
"""

from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

AHEAD = 16  # items; how far a pass over an array prefetches
LINE_BYTES = 64  # of a cache line, and of what `within` reads
STRIDE_BYTES = 32  # what `copy_stride` copies


def pointer(context: Any, builder: Any, kind: Any, item: Any, to: Any) -> Any:
    """The address of an array's item, as that of a value of the LLVM type `to`."""
    array, position = item
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [position]), to.as_pointer())


def splat(builder: Any, value: Any, count: int) -> Any:
    """A vector of `count` copies of a value."""
    int32, empty = ir.IntType(32), ir.VectorType(value.type, count)(ir.Undefined)
    first = builder.insert_element(empty, value, int32(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(int32, count)(None))


def _prefetch(_typing: Any, array: Any, position: Any) -> Any:
    """Start loading `array[position]`, so that cache misses overlap. Any position is safe."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        address = pointer(context, builder, array, arguments, to=ir.IntType(8))
        int32 = ir.IntType(32)
        prototype = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, int32, int32, int32])
        function = cgutils.get_or_insert_function(builder.module, prototype, "llvm.prefetch.p0")
        for_reading, keep_close, is_data = int32(0), int32(3), int32(1)
        builder.call(function, [address, for_reading, keep_close, is_data])
        return context.get_dummy_value()

    return numba.void(array, numba.intp), generate


def _read_eight(_typing: Any, array: Any, position: Any) -> Any:
    """The eight bytes from `array[position]` on as one number, the first of them lowest."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        address = pointer(context, builder, array, arguments, to=ir.IntType(64))
        return builder.load(address, align=1)

    return numba.uint64(array, numba.intp), generate


def _copy_stride(_typing: Any, source: Any, start: Any, target: Any, at: Any) -> Any:
    """Copy `STRIDE_BYTES` from `source[start]` on to `target[at]` on."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        stride = ir.VectorType(ir.IntType(8), STRIDE_BYTES)
        read = builder.load(pointer(context, builder, source, arguments[:2], to=stride), align=1)
        builder.store(read, pointer(context, builder, target, arguments[2:], to=stride), align=1)
        return context.get_dummy_value()

    return numba.void(source, numba.intp, target, numba.intp), generate


def _within(_typing: Any, array: Any, position: Any, low: Any, high: Any) -> Any:
    """A bit for each item in the `LINE_BYTES` from `array[position]` on, the first lowest.

    It is set if the item, which must be unsigned, is from `low` to `high`.
    """
    count = 8 * LINE_BYTES // array.dtype.bitwidth

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        least, most = arguments[2:]
        line = ir.VectorType(least.type, count)
        items = builder.load(pointer(context, builder, array, arguments[:2], to=line), align=1)
        above = builder.sub(items, splat(builder, least, count))
        hits = builder.icmp_unsigned("<=", above, splat(builder, builder.sub(most, least), count))
        return builder.zext(builder.bitcast(hits, ir.IntType(count)), ir.IntType(64))

    return numba.uint64(array, numba.intp, array.dtype, array.dtype), generate


def _lowest_bit(_typing: Any, bits: Any) -> Any:
    """The place of the lowest bit that is set; 64 if none is."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.false_bit)

    return numba.int64(numba.uint64), generate


prefetch = cast(Callable[[np.ndarray, Any], None], intrinsic(_prefetch))
read_eight = cast(Callable[[np.ndarray, int], np.uint64], intrinsic(_read_eight))
copy_stride = cast(Callable[[np.ndarray, int, np.ndarray, int], None], intrinsic(_copy_stride))
within = cast(Callable[[np.ndarray, Any, Any, Any], np.uint64], intrinsic(_within))
lowest_bit = cast(Callable[[np.uint64], int], intrinsic(_lowest_bit))
