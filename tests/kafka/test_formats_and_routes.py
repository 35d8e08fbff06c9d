"""Formats and routing through `stream-nb run`, on the real broker."""

import json

import pytest

from stream_nb.web.server import Response
from tests.support.kafka import unique
from tests.support.otlp import log_batch, record
from tests.support.pipeline import HAM, SPAM
from tests.support.registry import Registry


@pytest.fixture
def service(kafka):
    return {"input": kafka.topic(), "output": kafka.topic(), "name": unique("service")}


def test_each_message_is_delivered_once_and_unchanged(kafka, start_worker, tmp_path):
    events, inbox, quarantine, name = kafka.topic(), kafka.topic(), kafka.topic(), unique("filter")
    config = tmp_path / "filter.toml"
    config.write_text(
        f'fallback_topic = "{inbox}"\n'
        f'[routes]\nSpam = "{quarantine}"\n[route_thresholds]\nspam = 0.95\n'
    )
    spaced = b'{ "text" : "cheap pills now",\n "id": "m-1" }'
    values = [json.dumps(each).encode() for each in [SPAM, HAM] * 50]
    values += [spaced, b'{"renamed": "x"}', b"{bad", None]
    keys = [b"%d" % number for number in range(len(values))]
    own = [("trace", b"\xff"), ("stream_nb.prediction", b"forged")]
    kafka.send(events, values, keys, headers=own)
    start_worker(config, input=events, name=name, exit_when_idle=0).finish()

    delivered = {topic: kafka.read(topic) for topic in (inbox, quarantine)}
    everything = sorted([*delivered[inbox], *delivered[quarantine]], key=lambda m: int(m.key))
    assert [(m.key, m.value, m.headers[:2]) for m in everything] == [
        (key, value, own) for key, value in zip(keys[:-2], values, strict=False)
    ]
    for message in everything:
        added = dict(message.headers)
        is_spam = added["stream_nb.prediction"] == b"spam"
        is_sure = is_spam and float(added["stream_nb.confidence"]) >= 0.95
        assert message.topic == (quarantine if is_sure else inbox)
    assert dict(delivered[quarantine][-1].headers)["stream_nb.id"] == b"m-1"
    assert dict(delivered[inbox][-1].headers)["stream_nb.reason"] == b"no_evidence"
    assert [letter.key for letter in kafka.read(f"{name}.dead-letters")] == [keys[-2]]


def test_text_with_its_label_in_a_header_and_its_id_in_the_key(
    kafka, start_worker, service, client_name
):
    for each in (SPAM, HAM):
        kafka.send(
            service["input"], [each["text"].encode()], headers=[("y", each["label"].encode())]
        )
    kafka.send(service["input"], [b"cheap pills\n"], [b"m-1"])
    formats = {"format": "text", "id_from": "key", "label_from": "header:y"}
    start_worker(**service, **formats, client=client_name, enrich=True, exit_when_idle=0).finish()
    last = kafka.read_json(service["output"])[-1]
    assert last["text"] == "cheap pills"
    assert [last["stream_nb"][key] for key in ("id", "prediction", "model_version")] == [
        "m-1",
        "spam",
        2,
    ]


def test_a_registry_outage_holds_messages_back_and_loses_none(kafka, start_worker, service):
    with Registry() as registry:
        values = registry.avro(SPAM, HAM, {"text": "cheap pills"})
        kafka.send(service["input"], [*values, b'{"text": "plain"}'])
        registry.outage = Response(503, b"down")
        worker = start_worker(**service, format="avro", registry_url=registry.url, exit_when_idle=0)
        worker.wait_for_output("HTTP 503")
        assert kafka.read(service["output"]) == []
        registry.outage = None
        worker.finish()
    predictions = kafka.read_json(service["output"])
    assert [each["model_version"] for each in predictions] == [0, 1, 2]
    assert predictions[-1]["prediction"] == "spam"
    (letter,) = kafka.read(f"{service['name']}.dead-letters")
    assert b'set format = "json"' in dict(letter.headers)["stream_nb.reason"]


def test_each_log_record_is_predicted_and_learned_once(kafka, start_worker, service):
    labelled = [record(each["text"], {"label": each["label"]}) for each in [SPAM, HAM] * 5]
    settings = {"format": "otlp_proto", "label_field": "attributes.label", "exit_when_idle": 0}
    kafka.send(service["input"], [log_batch("otlp_proto", labelled)] * 2)
    start_worker(**service, **settings).finish()
    kafka.send(
        service["input"], [log_batch("otlp_proto", [record("cheap pills"), record("lunch")])]
    )
    start_worker(**service, **settings).finish()

    predictions = kafka.read_json(service["output"])
    assert [each["model_version"] for each in predictions] == [*range(21), 20]
    assert len({each["id"] for each in predictions}) == 22
    assert [
        (each["prediction"], each["id"], each["source"]["record"]) for each in predictions[-2:]
    ] == [
        ("spam", f"{service['input']}/0/2/0", 0),
        ("ham", f"{service['input']}/0/2/1", 1),
    ]
