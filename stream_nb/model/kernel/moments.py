"""Running means and variances."""

import numpy as np

from stream_nb.model.kernel.compiled import inner
from stream_nb.model.kernel.layout import Record

HUGE = 1e100  # squares of larger numbers would overflow the sums
NO_SPREAD = 1e-200  # a variance below this says that the values are all the same
ROUNDING = 1e-9  # the share of a count that subtraction may leave behind

Moments = tuple[float, float, float]  # count, mean and sum of squared deviations


@inner
def combined(a: Moments, b: Moments) -> Moments:
    """The moments of two samples together (Chan, Golub and LeVeque, 1979).

    With one value as `b`, this is Welford's update; with a negative count, it is its inverse.
    """
    n = a[0] + b[0]
    if n <= ROUNDING * a[0]:
        return 0.0, 0.0, 0.0
    gap, share = b[1] - a[1], b[0] / n
    return n, a[1] + gap * share, max(0.0, a[2] + b[2] + gap * gap * a[0] * share)


@inner
def absorb(moments: Record, other: Moments) -> None:
    moments.n, moments.mean, moments.m2 = combined((moments.n, moments.mean, moments.m2), other)


@inner
def pooled(by_class: np.ndarray) -> tuple[float, float]:
    """The mean and variance of a field over all classes."""
    both = (0.0, 0.0, 0.0)
    for c in range(len(by_class)):
        both = combined(both, (by_class[c].n, by_class[c].mean, by_class[c].m2))
    return both[1], both[2] / both[0] if both[0] else 0.0


@inner
def squared_distance(number: float, mean: float, variance: float) -> float:
    gap = max(-HUGE, min(number, HUGE)) - mean
    return min(gap * gap / variance, 1e250)
