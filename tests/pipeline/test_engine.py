"""Events in, predictions out."""

import copy
import itertools
import json
import random

import msgspec
import pytest

from stream_nb import NaiveBayes
from stream_nb.model.core import Model
from tests.support import streams
from tests.support.models import each_scoring, plain_counts
from tests.support.pipeline import new_engine

MAIL = [{"text": "cheap pills", "label": "spam"}, {"text": "lunch today", "label": "ham"}]
TOO_DEEP = json.loads('{"a":' * 40 + "1" + "}" * 40)
UPKEEP = {
    "plain": {},
    "eviction": {"max_memory": "1 MB"},
    "half-life": {"max_memory": "1 MB", "half_life": 7},
}
each_upkeep = pytest.mark.parametrize("upkeep", UPKEEP.values(), ids=UPKEEP)


def predict(engine, events, **arguments):
    return engine.predict(engine.prepare(list(map(copy.deepcopy, events))), **arguments)


def classify(engine, events):
    lines = predict(engine, events).lines(range(1, len(events) + 1))
    return list(map(json.loads, lines.splitlines()))


@pytest.fixture(scope="module")
def stream():
    """Encoded, since the engine takes events over. It passes a limit of six classes."""
    rng, events = random.Random(0), streams.mixed(1200, classes=5, junk=True)
    for label in ("late", " LATE", "one too many", ["unusable"], 7):
        events.insert(rng.randrange(700, len(events)), {"text": "rare words", "label": label})
    events.insert(300, TOO_DEEP | {"label": "never a class"})
    events.insert(400, {"huge": 10**30, "label": events[0]["label"]})
    return [json.dumps(event) for event in events]


def in_batches(stream, seed):
    cuts = random.Random(seed).sample(range(len(stream)), 25)
    for start, stop in itertools.pairwise(sorted([0, 0, 1, 2, *cuts, len(stream)])):
        yield range(start, stop), list(map(json.loads, stream[start:stop]))


@each_scoring
@each_upkeep
def test_any_split_with_saves_and_loads_gives_the_same_bytes(stream, scoring, upkeep):
    def make():
        return new_engine(**scoring, **upkeep, max_classes=6, explain=True, top=0)

    whole = make()
    expected = whole.predict(whole.prepare(list(map(json.loads, stream))))
    assert bool(whole.model.evictions) == bool(upkeep)
    for seed in range(2):
        engine, output, bad_rows, rng = make(), b"", [], random.Random(seed)
        for rows, events in in_batches(stream, seed):
            predicted = engine.predict(engine.prepare(events))
            output += predicted.lines(rows)
            bad_rows += [rows[row] for row in predicted.bad_labels]
            if rng.random() < 0.4:
                engine.model = Model.from_bytes(engine.model.to_bytes())
        assert output.splitlines() == expected.lines(range(len(stream))).splitlines()
        assert sorted(bad_rows) == sorted(expected.bad_labels)
        assert engine.model.digest() == whole.model.digest()


@each_scoring
@each_upkeep
@pytest.mark.parametrize("fields", [{}, {"trace": "ignore", "host.z*": "ignore"}], ids=len)
def test_learning_packed_events_equals_learning_inline(stream, scoring, upkeep, fields):
    inline, follower = (new_engine(**scoring, **upkeep, fields=fields, max_classes=6) for _ in "ab")
    packed, labels, refusals = b"", [], 0
    for _, events in in_batches(stream, 0):
        batch = inline.prepare(events)
        refusals += len(inline.predict(batch).bad_labels) - len(batch.bad_labels)
        rows = [row for row, label in enumerate(batch.labels) if label]
        assert len(batch.pack(rows)) == batch.packed_sizes[rows].sum()
        packed, labels = packed + batch.pack(rows), labels + [batch.labels[row] for row in rows]
    assert follower.learn(packed, labels) == refusals > 0
    assert follower.model.digest() == inline.model.digest()


def test_a_pack_holds_no_id_label_or_ignored_value():
    rules = {"card": "ignore", "user.*": "ignore", "user.country": "category"}
    engine = new_engine(fields=rules, id_field="meta.id")
    event = {
        "card": ["secret 1", {"number": 4111111111111111}],
        "user": {"name": "secret 2", "country": "NZ", "secret@example.com": True},
        "meta": {"id": "secret 3"},
        "label": "secret 4",
        "text": "kept",
    }
    packed = engine.prepare([event]).pack([0])
    assert b"secret" not in packed
    assert b"number" not in packed
    kept = msgspec.msgpack.decode(packed)
    assert (kept["text"], kept["user"]["country"]) == ("kept", "NZ")


@pytest.mark.parametrize(
    "packed", [b"", b"\x81\xa1", b"\xc1", b"\x01", b"\x80\x80", b"\x81\x01\x01"]
)
def test_a_pack_that_cannot_be_read_is_skipped(packed):
    engine = new_engine()
    before = engine.model.digest()
    assert engine.learn(packed, ["a"]) == 1
    assert not engine.correct(packed, "a", "b")
    assert engine.model.digest() == before


def test_a_prediction_as_published():
    engine = new_engine()
    predict(engine, MAIL * 3)
    batch = engine.prepare([{"id": "m-17", "text": "pills"}, {"text": "lunch"}])
    first, second = map(json.loads, engine.predict(batch).messages(["t", "t"], [0, 3], [41, 9]))
    assert first == {
        "id": "m-17",
        "prediction": "spam",
        "confidence": first["probabilities"]["spam"],
        "probabilities": pytest.approx({"spam": 0.75, "ham": 0.25}, abs=0.25),
        "model_version": 6,
        "source": {"topic": "t", "partition": 0, "offset": 41},
    }
    assert (second["id"], list(second["probabilities"])) == ("t/3/9", ["ham", "spam"])


def test_the_engine_and_the_estimator_agree():
    events = streams.mixed(300)
    published = [line["probabilities"] for line in classify(new_engine(), events)]
    assert published == NaiveBayes().predict_then_learn(*streams.split(events))


def test_each_event_is_predicted_before_its_label_is_learned():
    lines = classify(new_engine(), [*MAIL, {"text": "cheap"}, {"body": "cheap"}, {}, MAIL[1]])
    assert [(line["prediction"], line.get("reason"), line["model_version"]) for line in lines] == [
        (None, "warming_up", 0),
        (None, "warming_up", 1),
        ("spam", None, 2),
        (None, "no_evidence", 2),
        (None, "no_evidence", 2),
        ("ham", None, 2),
    ]
    assert [len(line["probabilities"]) for line in lines] == [0, 1, 2, 2, 2, 2]


@each_scoring
@pytest.mark.parametrize("event", [{"body": "ba be bi"}, {"text": "unheard wording"}, {"n": 1}])
def test_nothing_seen_before_is_no_evidence(scoring, event):
    engine = new_engine(**scoring)
    predict(engine, streams.messages(200))
    assert classify(engine, [event])[0].get("reason") == "no_evidence"


def test_below_min_confidence_is_unsure():
    lines = classify(new_engine(min_confidence=0.9), streams.messages(300))[50:]
    assert {(line["confidence"] < 0.9, line.get("reason")) for line in lines} == {
        (True, "unsure"),
        (False, None),
    }
    assert all((line["prediction"] is None) == ("reason" in line) for line in lines)


@pytest.mark.parametrize(("settings", "count"), [({}, 5), ({"top": 1}, 1), ({"top": 0}, 8)])
def test_the_top_classes_come_in_order(settings, count):
    events = streams.messages(200, streams.even_shares(8))
    every = classify(new_engine(top=0), events)[-1]["probabilities"]
    expected = sorted(every.items(), key=lambda item: -item[1])[:count]
    assert list(classify(new_engine(**settings), events)[-1]["probabilities"].items()) == expected


def test_explain_gives_the_strongest_of_the_full_evidence():
    engine, events = new_engine(explain=True), streams.mixed(300)
    predict(engine, events[:290])
    for event in streams.split(events[290:])[0]:
        full = [item for item in engine.model.explain(event).evidence if item.kind != "caution"]
        shown = classify(engine, [event])[0]["explanation"]
        assert [abs(item["weight"]) for item in shown] == [abs(item.weight) for item in full[:5]]
        assert all(item in msgspec.to_builtins(full) for item in shown)


@pytest.mark.parametrize("label_field", ["label", "meta.class"])
def test_enrich_publishes_the_whole_event(label_field):
    event = {"id": 1, "label": "a", "meta": {"class": "b"}, "text": "Hello"}
    (line,) = classify(new_engine(enrich=True, label_field=label_field), [event])
    assert line.pop("stream_nb")["reason"] == "warming_up"
    assert line == event


def test_ids_and_labels_by_path_or_given():
    engine = new_engine(id_field="m.id", label_field="m.y")
    events = [{"m": {"id": 1, "y": "a"}}, {"m.id": 2, "m.y": "b"}, {"m": {"id": 3, "y": "c"}}, {}]
    batch = engine.prepare(events, ids=[None, None, 9, None], labels=[None, None, "z", None])
    assert (batch.ids, batch.labels) == ([1, 2, 9, None], ["a", "b", "z", None])
    engine.predict(batch)
    assert engine.model.describe().fields == []


@pytest.mark.parametrize("size", [1, 20])
def test_labels_are_names(size):
    labels = [1, 1.0, "1", True, "true", " Spam ", "spam", None, "", "  "]
    engine = new_engine()
    for start in range(0, len(labels), size):
        predict(engine, [{"x": 1, "label": label} for label in labels[start : start + size]])
    counts = {summary.name: summary.count for summary in engine.model.describe().classes}
    assert counts == {"1": 3, "true": 2, "Spam": 2}


def test_declared_classes_keep_their_spelling():
    engine = new_engine(classes=("Spam", "Ham"))
    predicted = predict(engine, [*MAIL, {"text": "cheap", "label": "eggs"}])
    assert (engine.model.classes, predicted.names()[2]) == (["Spam", "Ham"], "Spam")
    assert "not one of the declared classes" in predicted.bad_labels[2].reason
    assert predicted.truth.tolist() == [0, 1, -1]


@pytest.mark.parametrize("learn", [True, False])
def test_a_fresh_label_on_every_event(learn):
    engine = new_engine()
    predicted = predict(engine, [{"text": "hi", "label": n} for n in range(300)], learn=learn)
    assert list(predicted.bad_labels) == list(range(256, 300))
    assert "check label_field" in predicted.bad_labels[299].reason
    assert len(predicted.lines(range(300)).splitlines()) == 300
    assert engine.model.version == 256 * learn


def test_learning_can_be_off_for_all_rows_or_some():
    frozen, choosy = new_engine(learn=False), new_engine()
    predict(frozen, MAIL)
    predicted = predict(choosy, [*MAIL, *MAIL], learn=[False, True, True, False])
    assert (frozen.model.version, frozen.model.classes) == (0, [])
    assert (predicted.versions.tolist(), choosy.model.classes) == ([0, 0, 1, 2], ["ham", "spam"])


def test_an_event_past_a_limit_costs_only_itself():
    engine, reference = new_engine(), new_engine()
    batch = engine.prepare(copy.deepcopy([MAIL[0], TOO_DEEP | {"label": "other"}, MAIL[1]]))
    values = engine.predict(batch).messages(["t"] * 3, [0] * 3, [0, 1, 2])
    predict(reference, MAIL)
    assert "nested more than 32" in batch.refused[1].reason
    assert [json.loads(value)["id"] for value in values] == ["t/0/0", "t/0/2"]
    assert engine.model.digest() == reference.model.digest()


def test_any_json_is_predicted_or_refused():
    rng, engine = random.Random(0), new_engine(explain=True, fields={"b": "counts", "c": "ignore"})
    events = [streams.odd_event(rng) | {"label": rng.choice("xyz")} for _ in range(1000)]
    batch = engine.prepare(events)
    lines = list(map(json.loads, engine.predict(batch).lines(range(1000)).splitlines()))
    assert len(lines) + len(batch.refused) == 1000
    assert all(sum(line["probabilities"].values()) == pytest.approx(1) for line in lines[1:])


@pytest.mark.parametrize("right", ["ham", "new class"])
def test_a_correction_leaves_the_counts_of_the_right_label(right, tmp_path):
    def counts(engine):
        engine.model.save(tmp_path / "model")
        return plain_counts(NaiveBayes.load(tmp_path / "model"))

    corrected, reference, event = new_engine(), new_engine(), {"text": "cheap lunch", "n": 2}
    predict(corrected, [*MAIL, event | {"label": "spam"}])
    predict(reference, [*MAIL, event | {"label": right}])
    assert corrected.correct(corrected.prepare([event]).pack([0]), "Spam", right)
    assert counts(corrected) == counts(reference)
    assert corrected.model.version == 4
