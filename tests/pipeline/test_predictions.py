"""The JSON is spliced from pieces, so it is checked against dicts built the plain way."""

import json
import random

import pytest

from stream_nb.pipeline.predictions import REASONS, message_ids
from tests.support.pipeline import new_engine

ODD = ['a"b', "line\nbreak", "back\\slash", "漢\u2028😀", "{}", "\r"]


def expected(predictions, row, labels, top, own_id, source):
    known = [name for name in predictions.classes if name in labels[:row]]
    shares = dict(zip(known, predictions.probabilities[row].tolist(), strict=False))
    ranked = sorted(shares.items(), key=lambda item: -item[1])[: top or None]
    reason = REASONS[predictions.reasons[row]]
    return {
        "id": own_id,
        "prediction": None if reason else ranked[0][0],
        "confidence": ranked[0][1] if ranked else 0.0,
        "probabilities": dict(ranked),
        "model_version": int(predictions.versions[row]),
        "source": source,
    } | ({"reason": reason} if reason else {})


@pytest.mark.parametrize("top", [0, 1, 3])
@pytest.mark.parametrize("ids", [[None], [*ODD, 7, {"a": [1.5]}], [None, "x", 0]])
@pytest.mark.parametrize("records", [None, [0, 1] * 30])
def test_each_message_is_its_prediction_as_json(top, ids, records):
    rng, engine = random.Random(0), new_engine(top=top, min_confidence=0.4)
    labels, ids = rng.choices([*ODD[:-1], None], k=60), rng.choices(ids, k=60)
    events = [{"text": rng.choice("abcdefgh")} for _ in labels]
    predictions = engine.predict(engine.prepare(events, ids=ids, labels=labels))
    places = rng.choices(["t", 'u"'], k=60), rng.choices([0, 12], k=60), range(2**40, 2**40 + 60)
    defaults = message_ids(*places, records)

    for row, message in enumerate(predictions.messages(*places, records)):
        source = dict(zip(("topic", "partition", "offset"), [c[row] for c in places], strict=True))
        source |= {"record": records[row]} if records else {}
        own_id = defaults[row] if ids[row] is None else ids[row]
        plain = expected(predictions, row, labels, top, own_id, source)
        assert json.dumps(json.loads(message)) == json.dumps(plain)  # the order of keys too
    assert row == 59


def test_an_empty_batch_gives_nothing():
    engine = new_engine()
    engine.predict(engine.prepare([{"text": "a", "label": "x"}]))
    predictions = engine.predict(engine.prepare([]))
    assert (predictions.lines([]), predictions.messages([], [], [])) == (b"", [])
