import random

import msgspec
import numpy as np
import pytest

from stream_nb import NaiveBayes
from tests.support import streams
from tests.support.pipeline import new_engine


@pytest.mark.parametrize("settings", [{}, {"max_memory": "1 MB"}, {"scoring": "textbook"}])
def test_features_extracted_ahead_give_what_one_thread_gives(settings):
    events, labels = streams.split(streams.mixed(6000, junk=True))
    model, engine = NaiveBayes(**settings), new_engine(**settings)
    ahead = model.predict_then_learn(events, labels)
    alone = engine.predict(engine.prepare(events, labels=labels)).probabilities.tolist()
    assert [list(row.values()) for row in ahead[4000:]] == alone[4000:]
    assert model._model.digest() == engine.model.digest()


@pytest.mark.parametrize("count", [0, 1, 6000], ids=["none", "one", "more than fit"])
def test_batches_extracted_before_their_turn_give_the_same(count):
    ahead, plain = new_engine(), new_engine()
    batches = [ahead.prepare(streams.mixed(6000, seed=seed, junk=True)[:count]) for seed in (0, 1)]
    for batch in batches:
        ahead.extract(batch)
    for batch in batches:
        assert ahead.predict(batch).lines(range(count)) == plain.predict(batch).lines(range(count))
    assert ahead.model.digest() == plain.model.digest()


@pytest.mark.parametrize("held", [[0] * 49_000, dict.fromkeys(map(str, range(49_000)), 0)])
def test_a_long_path_over_many_values_takes_little_room(held):
    events = [{"a" * 990: held} for _ in range(24)]
    size = len(msgspec.json.encode(events))
    batch = new_engine().prepare(events)
    assert batch.refused == {}
    assert len(batch.unpacked.events.text) < 20 * size


@pytest.mark.parametrize("field", ["id", "label"])
def test_an_id_or_label_nested_past_the_limit_costs_one_event(field):
    deep = []
    for _ in range(900):
        deep = [deep]
    engine = new_engine(enrich=True)
    batch = engine.prepare([{"id": {"$oid": "a"}, "x": 1}, {field: deep, "x": 1}])
    assert [(row, "nested" in problem.reason) for row, problem in batch.refused.items()] == [
        (1, True)
    ]
    assert msgspec.json.decode(engine.predict(batch).lines([1, 2]))["stream_nb"]["id"] == {
        "$oid": "a"
    }


def test_long_texts_are_learned_as_quickly_as_by_textbook_scoring():
    rng, shares = random.Random(0), streams.even_shares(4)
    parts = streams.messages(40_000, shares, telling=0.012, vocabulary=20_000)
    by_class = {name: [e["text"] for e in parts if e["label"] == name] for name in shares}
    labels = rng.choices(list(shares), k=700)
    texts = [" ".join(by_class[label].pop() for _ in range(40)) for label in labels]

    def errors(**settings):
        engine = new_engine(**settings)
        answers = engine.predict(engine.prepare([{"text": t} for t in texts], labels=labels))
        return (answers.best != answers.truth).sum()

    assert errors() <= errors(scoring="textbook")


@pytest.mark.parametrize("size", [0, 5_001, 10_000_000])
def test_a_copy_is_the_same_whatever_room_it_is_given(size):
    engine = new_engine()
    engine.predict(engine.prepare(streams.mixed(300)))
    before, frozen = engine.model.to_bytes(), engine.model.freeze(np.ones(size, np.uint8))
    engine.predict(engine.prepare(streams.mixed(300, seed=1)))
    assert frozen.to_bytes() == before
