"""A quad is four floats in one register, one for each of four classes.

LLVM vectorises only long loops, and most models have few classes. `+ - * /` work on quads, also
with a float on one side, and give the same bits as on each float alone.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, overload, register_model

from stream_nb.model.kernel.compiled import INLINED, shared
from stream_nb.model.kernel.intrinsics import pointer, splat

Quad = Any
WIDTH = 4
MANTISSA_BITS = 52
_SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_FLOATS = ir.VectorType(ir.DoubleType(), WIDTH)
_PLACES = ir.VectorType(ir.IntType(64), WIDTH)(list(range(WIDTH)))


class _QuadType(types.Type):
    pass


_QUAD = _QuadType("quad")
register_model(_QuadType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


@shared
def padded(count: int) -> int:
    """Rounded up to whole quads."""
    return (count + WIDTH - 1) & -WIDTH


def _as_quad(builder: Any, value: Any) -> Any:
    return value if value.type == _FLOATS else splat(builder, value, WIDTH)


def _define(operation: Callable[[Any, Any], Any], instruction: str) -> None:
    def apply(_typing: Any, left: Any, right: Any) -> Any:
        def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            return getattr(builder, instruction)(*(_as_quad(builder, each) for each in arguments))

        kinds = (kind if kind == _QUAD else numba.float64 for kind in (left, right))
        return _QUAD(*kinds), generate

    applied: Any = intrinsic(apply)

    @overload(operation, jit_options=INLINED)
    def on_quads(left, right):  # type: ignore[no-untyped-def]  # numba compares the signatures
        return (lambda left, right: applied(left, right)) if _QUAD in (left, right) else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


def _all_of(_typing: Any, number: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return _as_quad(builder, arguments[0])

    return _QUAD(numba.float64), generate


def _put(_typing: Any, quad: Any, place: Any, number: Any) -> Any:
    """The quad with a number in one place, or unchanged if that is not from 0 to 3."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        chosen = builder.icmp_unsigned("==", _PLACES, splat(builder, arguments[1], WIDTH))
        return builder.select(chosen, _as_quad(builder, arguments[2]), arguments[0])

    return _QUAD(_QUAD, numba.int64, numba.float64), generate


def _load(_typing: Any, array: Any, position: Any) -> Any:
    """The four floats from `array[position]` on. The array must have them."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.load(pointer(context, builder, array, arguments, to=_FLOATS), align=8)

    return _QUAD(array, numba.intp), generate


def _load_rest(_typing: Any, array: Any, position: Any) -> Any:
    """As `load`, with zeros for what lies past the array's end."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        size = context.make_array(array)(context, builder, arguments[0]).nitems
        left = splat(builder, builder.sub(size, arguments[1]), WIDTH)
        address = pointer(context, builder, array, arguments, to=_FLOATS)
        given = address, ir.IntType(32)(8), builder.icmp_signed("<", _PLACES, left), _FLOATS(None)
        prototype = ir.FunctionType(_FLOATS, [each.type for each in given])
        name = "llvm.masked.load.v4f64.p0"
        return builder.call(cgutils.get_or_insert_function(builder.module, prototype, name), given)

    return _QUAD(array, numba.intp), generate


def _store(_typing: Any, array: Any, position: Any, quad: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        address = pointer(context, builder, array, arguments[:2], to=_FLOATS)
        builder.store(arguments[2], address, align=8)
        return context.get_dummy_value()

    return numba.void(array, numba.intp, _QUAD), generate


def _split(_typing: Any, x: Any) -> Any:
    """For a positive normal float or a quad of them: e, and m near 1, such that x = m * 2**e."""
    kind = x if x == _QUAD else numba.float64

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        floats = arguments[0].type
        wide, narrow = (
            ir.VectorType(ir.IntType(size), WIDTH) if x == _QUAD else ir.IntType(size)
            for size in (64, 32)
        )
        bits, shift = builder.bitcast(arguments[0], wide), wide(MANTISSA_BITS)
        exponent = builder.ashr(builder.sub(bits, wide(_SQRT_HALF_BITS)), shift)
        mantissa = builder.bitcast(builder.sub(bits, builder.shl(exponent, shift)), floats)
        parts = builder.sitofp(builder.trunc(exponent, narrow), floats), mantissa
        return cgutils.pack_array(builder, parts)

    return types.UniTuple(kind, 2)(kind), generate


all_of = cast(Callable[[float], Quad], intrinsic(_all_of))
put = cast(Callable[[Quad, int, float], Quad], intrinsic(_put))
load = cast(Callable[[np.ndarray, int], Quad], intrinsic(_load))
load_rest = cast(Callable[[np.ndarray, int], Quad], intrinsic(_load_rest))
store = cast(Callable[[np.ndarray, int, Quad], None], intrinsic(_store))
split = cast(Callable[[Quad], tuple[Quad, Quad]], intrinsic(_split))
