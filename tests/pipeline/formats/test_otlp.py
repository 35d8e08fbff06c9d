import pytest

from stream_nb.pipeline.formats.decoder import Decoder
from stream_nb.pipeline.formats.otlp import MAX_RECORDS
from stream_nb.pipeline.formats.settings import FormatSettings
from tests.support.otlp import log_batch, record


@pytest.fixture(params=["otlp_json", "otlp_proto"])
def format(request):
    return request.param


def test_a_record_becomes_the_same_event_in_both_encodings(format):
    attributes = {"n": 0, "big": 2**60, "x": 0.5, "ok": False, "raw": b"\xff", "tags": ["a", 1]}
    entry = record(
        {"message": "disk full"},
        attributes,
        severity_text="ERROR",
        severity_number=17,
        time_unix_nano=1_700_000_000_123_456_789,
        trace_id=bytes(range(16)),
    )
    value = log_batch(format, [entry], {"service.name": "db"})
    assert Decoder(FormatSettings(format=format)).decode([value]).events == [
        {
            "body": {"message": "disk full"},
            "severity_text": "ERROR",
            "severity_number": 17,
            "attributes": attributes | {"raw": "/w=="},
            "resource": {"service.name": "db"},
            "scope": "app",
            "time_unix_nano": "1700000000123456789",
            "trace_id": "000102030405060708090a0b0c0d0e0f",
        }
    ]


def test_rows_know_their_message_and_record(format):
    two = log_batch(format, [record("a"), record("b")], {"team": "x"})
    values = [two, log_batch(format, []), b"\xff", log_batch(format, [record("c")])]
    decoder = Decoder(FormatSettings(format=format, id_from="key", label_from="key"))
    decoded = decoder.decode(values, [b"k", b"", b"", None])
    assert [event["body"] for event in decoded.events] == ["a", "b", "c"]
    assert (decoded.messages, decoded.records) == ([0, 0, 3], [0, 1, 0])
    assert (decoded.empty, list(decoded.problems)) == ([1], [2])
    assert (decoded.ids, decoded.labels) == (["k/0", "k/1", None], ["k", "k", None])
    assert decoded.events[0]["resource"] is not decoded.events[1]["resource"]


@pytest.mark.parametrize(("records", "resource"), [(MAX_RECORDS + 1, 1), (1000, 100_000)])
def test_a_small_batch_cannot_unfold_without_bound(format, records, resource):
    value = log_batch(format, [{}] * records, {"pad": "x" * resource})
    assert Decoder(FormatSettings(format=format)).decode([value]).problems[0].cause == "too_large"


def test_json_nulls_and_spelled_out_numbers_are_read():
    value = b"""{"resourceLogs": [{"resource": null, "scopeLogs": [{"logRecords": [{
        "severityNumber": "SEVERITY_NUMBER_WARN", "body": {"doubleValue": "1.5"},
        "attributes": [{"key": "n", "value": {"intValue": "7"}}], "traceId": null}]}]}]}"""
    assert Decoder(FormatSettings(format="otlp_json")).decode([value]).events == [
        {"body": 1.5, "severity_number": "SEVERITY_NUMBER_WARN", "attributes": {"n": 7}}
    ]
