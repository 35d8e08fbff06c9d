"""One worker on the real broker: what it publishes, and what it does with bad input."""

import json

import pytest

from stream_nb.errors import SettingsError
from stream_nb.kafka.clients.errors import MissingTopicError
from stream_nb.kafka.topics import BROKER_SIZE_LIMIT, STATE_CONFIG
from tests.kafka.service import fold_offline, header, labelled, offline, without_source

NEARLY_FULL = BROKER_SIZE_LIMIT - 150


def test_one_worker_gives_what_the_model_gives_offline(either_service):
    service, events = either_service, labelled(500)
    for event in events[::3]:
        del event["label"]
    service.send(events, [b"k%d" % n for n in range(500)], headers=[("trace", b"t")])
    model = service.drain(batch_size=70).worker.model

    expected, expected_model = offline(events)
    records = service.kafka.read(service.output)
    predictions = [json.loads(record.value) for record in records]
    assert without_source(predictions) == expected
    assert predictions[41]["source"] == {"topic": service.input, "partition": 0, "offset": 41}
    assert (records[41].key, records[41].headers) == (b"k41", [("trace", b"t")])
    assert model.digest() == expected_model.digest()
    assert fold_offline(service.journal()).model.digest() == expected_model.digest()


def test_a_large_poll_that_is_cut_into_parts_gives_the_same(service, monkeypatch):
    monkeypatch.setattr("stream_nb.kafka.batches.processor._PART_MESSAGES", 7)
    events = labelled(300)
    service.send([*events[:100], b"{bad", *events[100:]])
    running = service.drain()
    expected, model = offline(events)
    assert without_source(service.predictions()) == expected
    assert [header(letter, "source") for letter in service.dead_letters()] == [
        f"{service.input}/0/100"
    ]
    assert running.worker.model.digest() == service.model().digest() == model.digest()
    assert fold_offline(service.journal()).model.digest() == model.digest()
    assert running.metrics.totals["events"] == 300


def test_unreadable_messages_cost_one_dead_letter_each(either_service):
    service = either_service
    bad = [b"{bad", b"\xff", b"[]", b'{"a":' * 10_000 + b"1" + b"}" * 10_000]
    first, last = labelled(2)
    service.send([first, *bad, None, last], [b"key"] * 7, headers=[("trace", b"t")])
    running = service.drain()

    assert without_source(service.predictions()) == offline([first, last])[0]
    letters = service.dead_letters()
    assert [letter.value for letter in letters] == bad
    for offset, letter in enumerate(letters, 1):
        assert header(letter, "source") == f"{service.input}/0/{offset}"
        assert header(letter, "cause")
        assert len(header(letter, "reason")) > 10
        assert (letter.key, letter.headers[0]) == (b"key", ("trace", b"t"))
    assert running.metrics.totals["tombstones"] == 1
    assert running.version == 2


def test_an_event_past_a_limit_is_neither_predicted_nor_learned(service):
    deep = json.loads('{"a":' * 40 + "1" + "}" * 40)
    first, last = labelled(2)
    service.send([first, {**deep, "label": "spam"}, last])
    service.drain()
    assert [prediction["id"] for prediction in service.predictions()] == [0, 1]
    assert len(service.dead_letters()) == 1
    assert fold_offline(service.journal()).model.digest() == offline([first, last])[1].digest()


def test_a_fresh_label_on_every_event_is_predicted_and_dead_lettered(service):
    events = [{**event, "label": f"order-{event['id']}"} for event in labelled(30)]
    service.send(events)
    running = service.drain(max_classes=10)
    assert len(service.predictions()) == 30
    letters = service.dead_letters()
    assert [json.loads(letter.value)["id"] for letter in letters] == list(range(10, 30))
    assert "max_classes" in header(letters[0], "reason")
    assert fold_offline(service.journal()).model.digest() == running.worker.model.digest()


def test_a_renamed_field_gives_no_evidence_and_is_counted(service):
    service.send([*labelled(50), {"body": "cheap pills"}])
    running = service.drain()
    last = service.predictions()[-1]
    assert (last["prediction"], last["reason"]) == (None, "no_evidence")
    assert last["id"] == f"{service.input}/0/50"
    reasons = [prediction.get("reason") for prediction in service.predictions()]
    assert running.metrics.null_predictions["no_evidence"] == reasons.count("no_evidence")


def largest_messages():
    unreadable = b"{" * NEARLY_FULL
    # Short floats are what grows most when an event is packed.
    event = {"id": 0, "label": "spam", "v": [0.5] * 40_000, "text": ""}
    event["text"] = "x" * (NEARLY_FULL - len(json.dumps(event)))
    return unreadable, event


def test_messages_just_under_the_size_limit_still_fit(either_service):
    service = either_service
    unreadable, event = largest_messages()
    service.send([unreadable, event])
    service.drain(enrich=True)
    assert [letter.value for letter in service.dead_letters()] == [unreadable]
    assert service.predictions()[0]["text"] == event["text"]
    assert fold_offline(service.journal()).model.version == 1


def test_topics_made_beforehand_work_and_what_cannot_fit_them_is_reported(either_service):
    service, kafka = either_service, either_service.kafka
    kafka.topic(3, name=service.output)
    kafka.topic(2, name=service.names.dead_letters)
    kafka.topic(1, STATE_CONFIG, name=service.names.journal)
    kafka.topic(1, STATE_CONFIG, name=service.names.snapshots)
    unreadable, event = largest_messages()
    service.send([unreadable, event, *labelled(20, first=1)])
    running = service.drain()

    assert len(service.predictions()) == 21
    cut, unlearned = sorted(service.dead_letters(), key=lambda letter: header(letter, "source"))
    assert unreadable.startswith(cut.value)
    assert header(cut, "truncated") == str(len(unreadable))
    assert "max.message.bytes" in header(unlearned, "reason")
    assert running.version == service.manifests()[0].model_version == 20
    assert running.metrics.totals["aborts"] == 0


def test_a_prediction_too_large_for_the_output_is_a_dead_letter(service):
    service.kafka.topic(1, {"max.message.bytes": "20000"}, name=service.output)
    events = labelled(600)
    events[5]["text"] = "long " * 5000
    service.send(events)
    running = service.drain(enrich=True)
    assert [p["id"] for p in service.predictions()] == [n for n in range(600) if n != 5]
    assert [header(letter, "cause") for letter in service.dead_letters()] == ["too_large"]
    assert running.metrics.totals["aborts"] == 0


def test_a_compacted_topic_gets_keyless_messages_under_their_source(either_service):
    service = either_service
    for name in (service.output, service.names.dead_letters):
        service.kafka.topic(1, {"cleanup.policy": "compact"}, name=name)
    service.send([*labelled(2), b"{bad"], [b"key"])
    service.drain()
    keys = [record.key.decode() for record in service.kafka.read(service.output)]
    assert keys == ["key", f"{service.input}/0/1"]
    assert [letter.key.decode() for letter in service.dead_letters()] == [f"{service.input}/0/2"]


@pytest.mark.parametrize("topic", ["journal", "snapshots"])
@pytest.mark.parametrize(
    "config", [{"retention.ms": "604800000"}, {**STATE_CONFIG, "cleanup.policy": "compact"}]
)
def test_a_state_topic_that_kafka_would_clean_is_refused(service, topic, config):
    name = service.kafka.topic(1, config, name=getattr(service.names, topic))
    with pytest.raises(SettingsError, match=f"kafka-configs.sh .*{name} .*retention.ms=-1"):
        service.drain()


def test_a_journal_of_several_partitions_is_refused(service):
    service.kafka.topic(2, STATE_CONFIG, name=service.names.journal)
    with pytest.raises(SettingsError, match="has 2 partitions"):
        service.drain()


def test_writing_to_an_input_is_refused(service):
    for settings in [
        {"output": service.input},
        {"fallback_topic": service.input},
        {"input": (service.names.dead_letters,)},
    ]:
        with pytest.raises(SettingsError, match="is both input and"):
            service.drain(**settings)


def test_a_missing_input_topic_is_named(either_service):
    with pytest.raises(MissingTopicError, match="input topic no-such-topic does not exist"):
        either_service.drain(input=("no-such-topic",))


def test_a_frozen_model_predicts_and_learns_nothing(service):
    service.send(labelled(20))
    service.drain()
    service.send(labelled(20, first=20))
    assert service.drain(learn=False).version == 20
    assert {p["model_version"] for p in service.predictions()[20:]} == {20}
    assert service.model().version == 20


def test_routes_forward_the_original_with_the_prediction_in_headers(service):
    inbox, quarantine = f"{service.name}.inbox", f"{service.name}.quarantine"
    events = labelled(100)
    service.send(events, [b"key"] * 100, headers=[("trace", b"t")])
    service.drain(routes={"spam": quarantine}, fallback_topic=inbox)

    is_spam = [prediction["prediction"] == "spam" for prediction in service.predictions()]
    for topic, wanted in [(quarantine, True), (inbox, False)]:
        records = service.kafka.read(topic)
        expected = [event for event, spam in zip(events, is_spam, strict=True) if spam == wanted]
        assert [record.value for record in records] == [json.dumps(e).encode() for e in expected]
        assert (records[-1].key, records[-1].headers[0]) == (b"key", ("trace", b"t"))
        assert header(records[-1], "prediction") == ("spam" if wanted else "ham")


def test_a_message_of_several_records_is_learned_once_when_read_again(service):
    records = [{"body": {"stringValue": event["text"]}} for event in labelled(3)]
    service.send([{"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]}], [b"spam"])
    settings = {"format": "otlp_json", "label_from": "key"}
    assert service.drain(**settings).version == 3
    service.kafka.admin.delete_groups([service.name])
    assert service.drain(**settings).version == 3
    assert [p["model_version"] for p in service.predictions()] == [0, 1, 2, 3, 3, 3]
