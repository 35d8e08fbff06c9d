"""Hashes, logarithms and exponentials that give the same bits on every machine.

Workers must hold identical models, and the C library's log and exp differ in the last bit between
versions and processors. These use only + - * /, and loops over them vectorise.
"""

import numpy as np
from numpy import float64, int64, uint64

from stream_nb.model.kernel.compiled import inner
from stream_nb.model.kernel.intrinsics import LINE_BYTES, STRIDE_BYTES, copy_stride, read_eight
from stream_nb.model.kernel.quads import MANTISSA_BITS, Quad, split

# Odd, and with no pattern in their bits: the fractional parts of the golden ratio and of root 3.
_GOLDEN_RATIO, _ROOT_THREE = uint64(0x9E3779B97F4A7C15), uint64(0xBB67AE8584CAA73B)
_LOW_BYTES = np.array([256**count - 1 for count in range(9)], uint64)
READ_PAST_END = LINE_BYTES  # that an array needs after the last span that is hashed or tokenised

_EXPONENT_BIAS = 1023
_LN2 = 0.6931471805599453
_LOWEST_EXPONENT = -700.0  # exp of it is still a normal float

# Stands for the logarithm of zero: its exponential is exactly 0, yet sums of it are never NaN.
LOG_OF_ZERO = -10_000.0


@inner
def low_bytes(count: int) -> uint64:
    """A mask of the first bytes of eight."""
    return _LOW_BYTES[uint64(min(count, 8))]


@inner
def combine(first: uint64, second: int | uint64) -> uint64:
    """A hash of an ordered pair, with both halves of the result well mixed."""
    mixed = (first * _ROOT_THREE + uint64(second)) * _GOLDEN_RATIO
    mixed = (mixed ^ (mixed >> uint64(32))) * _GOLDEN_RATIO
    return mixed ^ (mixed >> uint64(29))


@inner
def hash_span(data: np.ndarray, start: int, stop: int) -> uint64:
    hashed = uint64(stop - start + 1)
    while stop - start > 8:
        hashed = combine(hashed, read_eight(data, start))
        start += 8
    return combine(hashed, read_eight(data, start) & low_bytes(stop - start))


@inner
def log(x: float | Quad) -> float | Quad:
    """Natural logarithm of a positive normal float, within 2e-14, by the series for atanh."""
    exponent, mantissa = split(x)
    s = (mantissa - 1) / (mantissa + 1)
    s2 = s * s
    s4 = s2 * s2
    low = (2 + s2 * (2 / 3)) + s4 * (2 / 5 + s2 * (2 / 7))
    high = (2 / 9 + s2 * (2 / 11)) + s4 * (2 / 13 + s2 * (2 / 15))
    return exponent * _LN2 + s * (low + s4 * s4 * high)


@inner
def safe_log(x: float) -> float:
    return log(x) if x > 1e-300 else LOG_OF_ZERO


@inner
def exp(x: float) -> float:
    """Exponential of a number that is at most 0, by Taylor's series around a power of two."""
    clipped = max(x, _LOWEST_EXPONENT)
    halvings = np.int32(0.5 - clipped * (1 / _LN2))
    r = clipped + halvings * _LN2
    r2 = r * r
    r4 = r2 * r2
    low = (1 + r) + r2 * (1 / 2 + r * (1 / 6))
    middle = (1 / 24 + r * (1 / 120)) + r2 * (1 / 720 + r * (1 / 5040))
    high = (1 / 40320 + r * (1 / 362880)) + r2 * (1 / 3628800 + r * (1 / 39916800))
    power = int64((_EXPONENT_BIAS - halvings) << MANTISSA_BITS).view(float64)
    return (low + r4 * (middle + r4 * high)) * power if x > _LOWEST_EXPONENT else 0.0


@inner
def total(values: np.ndarray) -> float:
    summed = 0.0
    for i in range(len(values)):
        summed += values[i]
    return summed


@inner
def largest_at(values: np.ndarray) -> int:
    best = 0
    for i in range(1, len(values)):
        if values[i] > values[best]:
            best = i
    return best


@inner
def normalise(values: np.ndarray) -> None:
    summed = total(values)
    for i in range(len(values)):
        values[i] /= summed


@inner
def softmax(scores: np.ndarray) -> None:
    """Turn scores into probabilities, in place."""
    highest = scores[largest_at(scores)]
    for i in range(len(scores)):
        scores[i] = exp(scores[i] - highest)
    normalise(scores)


@inner
def copy(source: np.ndarray, target: np.ndarray, at: int) -> int:
    """Copy `source` to `target[at:]`, and return where it ends."""
    room = target[at : at + len(source)]
    for i in range(len(source)):
        room[i] = source[i]
    return at + len(source)


@inner
def append(source: np.ndarray, start: int, stop: int, target: np.ndarray, at: int) -> int:
    """As `copy`, for a span of bytes and much faster, but it may spoil what follows in `target`."""
    size = stop - start
    if stop + STRIDE_BYTES > len(source) or at + size + STRIDE_BYTES > len(target):
        return copy(source[start:stop], target, at)
    done = 0
    while True:
        copy_stride(source, start + done, target, at + done)
        done += STRIDE_BYTES
        if done >= size:
            return at + size
