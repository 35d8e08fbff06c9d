"""`max_memory`, and what survives it."""

import os
import random

import pytest

from stream_nb import NaiveBayes
from stream_nb.model import pages
from tests.support import streams
from tests.support.models import each_scoring, error_rate, predictions, trained

LIMIT = 2_000_000


def allocated(model):
    return sum(array.nbytes for array in model._model.storage.state)


def assert_within(model, limit):
    assert model._model.size_bytes <= limit
    assert allocated(model) <= limit
    assert len(model._model.to_bytes()) <= limit


JUNK = {
    "fresh UUID": lambda rng: {"trace": streams.fresh_uuid(rng)},
    "fresh key": lambda rng: {streams.fresh_uuid(rng): rng.choice(["seen", rng.random()])},
}


@pytest.mark.parametrize("classes", [2, 200])
@pytest.mark.parametrize("junk", JUNK)
def test_the_limit_holds_and_the_useful_words_survive(junk, classes):
    rng, shares = random.Random(0), streams.even_shares(classes)
    telling, limit = (0.3, LIMIT) if classes == 2 else (0.8, 4 * LIMIT)
    events = streams.messages(8000, shares, telling=telling, vocabulary=200)
    model, predicted = NaiveBayes(max_memory=limit), []
    for start in range(0, len(events), 1000):
        predicted += predictions(model, [e | JUNK[junk](rng) for e in events[start : start + 1000]])
        assert_within(model, limit)
    assert model._model.evictions > 1000
    unlimited = error_rate(predictions(NaiveBayes(), events)[4000:], events[4000:])
    assert error_rate(predicted[4000:], events[4000:]) <= 1.1 * unlimited + 0.003


@each_scoring
@pytest.mark.parametrize("classes", [2, 200])
def test_the_limit_holds_after_every_huge_event(scoring, classes):
    rng, model = random.Random(0), NaiveBayes(**scoring, max_memory="1 MB")
    trained(model, [{"label": label} for label in range(classes)])

    def words(count):
        return [streams.word(rng.randrange(10**9)) for _ in range(count)]

    for _ in range(2):
        for event in (
            {"text": " ".join(words(9000))},
            dict.fromkeys(words(5000), 1.5),
            {"tags": words(5000)},
            {word * 90: word for word in words(1000)},
        ):
            model.learn_one(event, rng.randrange(classes))
            assert_within(model, 1_000_000)


def test_the_limit_holds_when_classes_come_after_the_fields():
    model = NaiveBayes(max_memory="1 MB")
    model.learn_one({f"field {number}": "x" for number in range(700)}, 0)
    for label in range(1, 200):
        model.learn_one({"field 0": "x"}, label)
        assert_within(model, 1_000_000)


def test_a_full_model_still_learns_new_words():
    rng, model = random.Random(0), NaiveBayes(max_memory="1 MB")
    trained(model, [e | JUNK["fresh UUID"](rng) for e in streams.messages(5000)])
    assert model._model.evictions
    trained(model, [{"text": "brand new offer", "label": "spam"}] * 3)
    assert model.predict_one({"text": "new offer"}) == "spam"


def test_lowering_the_limit_shrinks_the_model():
    model = trained(NaiveBayes(), streams.mixed(3000, junk=True))
    assert allocated(model) > 2_000_000
    model.max_memory = "1 MB"
    assert_within(model, 1_000_000)


@each_scoring
def test_a_field_that_was_evicted_starts_afresh(scoring):
    model = NaiveBayes(**scoring, max_memory="1 MB")
    trained(model, [{"old": "red", "label": "a"}, {"old": "blue", "label": "b"}])
    trained(model, [{f"key {row}": True, "label": "ab"[row % 2]} for row in range(3000)])
    assert "old" not in {field.name for field in model.describe(0).fields}
    trained(model, [{"old": "red", "label": "b"}, {"old": "blue", "label": "a"}])
    assert model.predict_one({"old": "red"}) == "b"


def test_a_half_life_forgets_words_even_with_room_to_spare():
    rng, model = random.Random(0), NaiveBayes(half_life=10)
    sizes = []
    for _ in range(6):
        trained(model, [JUNK["fresh UUID"](rng) | {"label": y} for y in "ab" * 500])
        sizes.append(model.describe(0).features)
    assert max(sizes) < 8000


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_does_not_share_large_arrays():
    array = pages.zeros(2_000_000, "u1")
    if not (child := os.fork()):
        array[0] = 1
        os._exit(0)
    os.waitpid(child, 0)
    assert array[0] == 0
