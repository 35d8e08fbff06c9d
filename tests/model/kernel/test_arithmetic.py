"""The kernel's own logarithm and exponential."""

import math

import numba
import numpy as np

from stream_nb.model.kernel import arithmetic, quads


@numba.njit
def log(x):
    return arithmetic.log(x)


@numba.njit
def exp(x):
    return arithmetic.exp(x)


def test_log():
    rng = np.random.default_rng(0)
    everywhere, near_one = 10 ** rng.uniform(-307, 308, 5000), 1 + rng.normal(0, 1e-6, 500)
    around_the_seam = math.sqrt(2) * (1 + np.arange(-20, 20) * 1e-16)
    for x in [*everywhere, *rng.uniform(0.5, 2, 5000), *near_one, *around_the_seam]:
        assert math.isclose(log(x), math.log(x), rel_tol=1e-13), x
    assert log(1.0) == 0


def test_exp():
    rng = np.random.default_rng(0)
    for x in [*rng.uniform(-699, 0, 5000), *-(10 ** rng.uniform(-20, 1, 5000))]:
        assert math.isclose(exp(x), math.exp(x), rel_tol=2e-13), x
    assert [exp(x) for x in (0.0, -800.0, arithmetic.LOG_OF_ZERO, -math.inf)] == [1, 0, 0, 0]


@numba.njit
def logs_by_quads(numbers):
    logs = np.empty(quads.padded(len(numbers)))
    for at in range(0, len(numbers), quads.WIDTH):
        quads.store(logs, at, arithmetic.log(1.0 + quads.load_rest(numbers, at)))
    return logs


def test_a_quad_gives_the_bits_that_each_float_gives():
    numbers = 10 ** np.random.default_rng(0).uniform(-20, 300, 1004)
    assert logs_by_quads(numbers[:1001]).tolist() == [*map(log, 1 + numbers[:1001]), 0, 0, 0]
