import subprocess
import sys

import numpy as np
import pytest

from stream_nb.pipeline.metrics import drift
from stream_nb.pipeline.metrics.drift import ErrorDrift, MixShift


def rises(rates, labels_per_call):
    """The calls at which a rise is reported, given each call's error rate."""
    rng, detector = np.random.default_rng(1), ErrorDrift()
    found = (detector.update(rng.random(labels_per_call) < rate) for rate in rates)
    return {call: rise for call, rise in enumerate(found) if rise}


@pytest.mark.parametrize("labels_per_call", [200, 5000, 150_000])
def test_a_rise_in_errors_is_found_at_any_label_rate(labels_per_call):
    found = rises([0.03] * 10 + [0.3] * 3, labels_per_call)
    assert min(found) in (10, 11)
    assert found[min(found)].before == pytest.approx(0.03, abs=0.025)


@pytest.mark.parametrize("labels_per_call", [500, 150_000])
def test_steady_or_falling_errors_are_no_drift(labels_per_call):
    assert rises([0.5, 0.3, 0.2, 0.1] + [0.05] * 20, labels_per_call) == {}


def test_a_rise_is_found_wherever_it_starts():
    for start in range(1500, 2500, 37):
        mistakes = np.concatenate([np.zeros(start, bool), np.arange(1000) % 2 == 0])
        assert ErrorDrift().update(mistakes)[:2] == pytest.approx((0, 0.5), abs=0.07)


def test_a_short_burst_is_found_among_many_labels():
    mistakes = np.random.default_rng(1).random(100_000) < 0.02
    mistakes[60_000:60_500] = True
    assert ErrorDrift().update(mistakes) is not None


def test_the_work_is_bounded_however_many_labels_arrive():
    detector = ErrorDrift()
    detector.update(np.zeros(3_000_000, bool))
    assert detector._adwin.width == drift.MOST_UPDATES


def test_the_detector_loads_without_scipy_stats():
    code = (
        "import sys, numpy, stream_nb.web.serve; assert 'river' not in sys.modules;"
        "from stream_nb.pipeline.metrics.drift import ErrorDrift;"
        "ErrorDrift().update(numpy.ones(9, bool)); assert 'scipy.stats' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def shifts(mixes):
    rng, detector = np.random.default_rng(1), MixShift()
    totals = np.cumsum([rng.multinomial(1000, mix) for mix in mixes], axis=0)
    return {window: shift for window, shift in enumerate(map(detector.update, totals)) if shift}


def test_a_lasting_shift_in_the_class_mix_is_reported_once():
    found = shifts([[0.9, 0.1]] * 10 + [[0.6, 0.4]] * 30)
    assert list(found) == [11]
    assert found[11] == pytest.approx((0.1, 0.4, 1), abs=0.04)


def test_one_burst_or_the_noise_of_many_classes_is_no_shift():
    assert shifts([[0.9, 0.1]] * 10 + [[0.1, 0.9]] + [[0.9, 0.1]] * 10) == {}
    assert shifts([[0.01] * 100] * 200) == {}
