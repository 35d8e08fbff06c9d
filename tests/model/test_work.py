"""The work for one message does not grow with the vocabulary.

Nothing is timed. The model's arrays are moved into a newly mapped file, where the first touch of
each stretch of memory is a page fault that the operating system counts.
"""

import mmap
import sys

import numpy as np
import pytest

from stream_nb import NaiveBayes
from tests.support.models import COUNTING

resource = pytest.importorskip("resource")
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="counts a thread's page faults")

WORDS_AN_EVENT = 10_000
FAULTS_A_FEATURE = 5  # its slot, record and cells are read, and the last two are written


def as_event(estimator, numbers):
    words = [f"w{number}" for number in numbers]
    return {"text": " ".join(words)} if estimator is NaiveBayes else dict.fromkeys(words, 1)


def knowing(estimator, words):
    model, message = estimator(), as_event(estimator, range(0, words, words // 10))
    for start in range(0, words, WORDS_AN_EVENT):
        numbers = range(start, min(words, start + WORDS_AN_EVENT))
        model.learn_one(as_event(estimator, numbers), start // WORDS_AN_EVENT % 2)
    for label in (0, 1):
        model.learn_one(message, label)
    return model, message


def map_afresh(model, folder):
    storage, mapped = model._model.storage, {}
    for name in ("features", "cells", "words", "levels", "feature_index"):
        array = getattr(storage.state, name)
        with (folder / name).open("w+b", buffering=0) as file:
            data = array.view(np.uint8)
            for start in range(0, len(data), mmap.PAGESIZE):  # larger writes make larger pages
                file.write(data[start : start + mmap.PAGESIZE])
            memory = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
        (folder / name).unlink()
        mapped[name] = np.frombuffer(memory, array.dtype)
    storage.state = storage.state._replace(**mapped)


def page_faults(action):
    before = resource.getrusage(resource.RUSAGE_THREAD).ru_minflt
    action()
    return resource.getrusage(resource.RUSAGE_THREAD).ru_minflt - before


def calls(action):
    """How many Python and C functions it calls."""
    seen = []
    sys.setprofile(lambda *event: seen.append(None))
    try:
        action()
    finally:
        sys.setprofile(None)
    return len(seen)


@pytest.mark.parametrize("estimator", [NaiveBayes, *COUNTING])
def test_ten_words_at_a_thousand_and_at_a_million_known(estimator, tmp_path):
    def predict_and_learn():
        model.predict_proba_one(message)
        model.learn_one(message, 0)

    counted = []
    for words in (1_000, 1_000_000):
        model, message = knowing(estimator, words)
        assert model._model.feature_count >= words
        predict_and_learn()
        counted.append(calls(predict_and_learn))
    assert counted[0] == counted[1]

    map_afresh(model, tmp_path)
    allowed = FAULTS_A_FEATURE * (40 if estimator is NaiveBayes else 10) + 20
    faults = page_faults(predict_and_learn)
    if page_faults(model._model.storage.state.cells["label"].max) <= allowed:
        pytest.skip("this system's page faults would not show a pass over the vocabulary")
    assert faults <= allowed
