import gzip
import json
import sys

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_nb.errors import SettingsError
from stream_nb.pipeline.formats.decoder import Decoder
from stream_nb.pipeline.formats.settings import FormatSettings
from tests.support.otlp import log_batch, record


def decode(values, keys=(), headers=(), **given):
    return Decoder(FormatSettings(**given)).decode(values, keys, headers)


def test_bad_messages_cost_only_themselves():
    deep = b'{"a":' + b"[" * 10_000 + b"]" * 10_000 + b"}"
    decoded = decode([b'{"n": 1}', b"{bad", b"\xff", None, b"[]", deep, b"", b'{"n": 2}'])
    assert decoded.events == [{"n": 1}, {"n": 2}]
    assert decoded.messages == [0, 7]
    assert decoded.per_row("abcdefgh") == ["a", "h"]
    assert decoded.tombstones == [3]
    assert {message: problem.reason for message, problem in decoded.problems.items()} == {
        1: "not valid JSON: expecting property name enclosed in double quotes (character 1)",
        2: "not UTF-8 text (byte 0)",
        4: "expected a JSON object, found a list",
        5: "the JSON is nested too deeply",
        6: "not valid JSON: it is empty (character 0)",
    }


@pytest.mark.parametrize(
    ("value", "event"),
    [
        (b'{"a": NaN, "b": -Infinity, "c": "NaN"}', {"a": None, "b": None, "c": "NaN"}),
        (b'{"a": 1e999, "b": 1.5}', {"a": None, "b": 1.5}),
        (b'{"a": ' + b"9" * 5000 + b', "b": 2}', {"a": None, "b": 2}),
        (b'{"a": 123456789012345678901234567890}', {"a": 123456789012345678901234567890}),
        (b'{"\\udc00": "cut \\ud83d", "b": "\\ud83d\\ude00"}', {"\ufffd": "cut \ufffd", "b": "😀"}),
        (b'\xef\xbb\xbf{"a": 1}\r\n', {"a": 1}),
        (b'{"resourceLogs": 3, "b": 1}', {"resourceLogs": 3, "b": 1}),
    ],
    ids=range(7),
)
def test_what_common_writers_emit_is_read(value, event):
    assert decode([value]).events == [event]


def test_a_text_message_is_one_event_whatever_its_lines():
    decoded = decode(["é full\r\n".encode(), b"Trace:\n  line 2", b"caf\xe9", b""], format="text")
    assert decoded.events == [{"text": "é full"}, {"text": "Trace:\n  line 2"}, {"text": ""}]
    assert decoded.problems[2].reason.startswith("not UTF-8 text (byte 3)")


@pytest.mark.parametrize(
    ("format", "value", "advice"),
    [
        ("json", b"Jan 2 sshd[7]: refused", 'set format = "text"'),
        ("json", b"[2026-01-02 10:00] refused", 'set format = "text"'),
        ("json", b"\0\0\0\0\x07\x06abc", "registry_url"),
        ("text", b"\0\0\0\0\x07\x06abc", "registry_url"),
        ("json", log_batch("otlp_json", [record("x")]), 'set format = "otlp_json"'),
        ("json", log_batch("otlp_proto", [record("x")]), 'set format = "otlp_proto"'),
        ("text", log_batch("otlp_proto", [record("x")]), 'set format = "otlp_proto"'),
        ("otlp_json", log_batch("otlp_proto", [record("x" * 300)]), 'set format = "otlp_proto"'),
        ("otlp_proto", log_batch("otlp_json", [record("x")]), 'set format = "otlp_json"'),
        ("otlp_json", b'{"text": "hello"}', 'set format = "json"'),
        ("otlp_proto", b'{"text": "hello"}', 'set format = "json"'),
        ("json", gzip.compress(b"{}", mtime=0), "compression.type"),
        ("json", msgspec.msgpack.encode({"log": "x"}), "format setting"),
    ],
    ids=range(13),
)
def test_the_wrong_format_names_the_setting_to_change(format, value, advice):
    decoded = decode([value], format=format)
    assert decoded.events == []
    assert advice in decoded.problems[0].reason


def test_id_and_label_come_from_the_key_and_the_last_header_of_that_name():
    decoded = decode(
        [b"{}", b"{bad", b"{}", b"{}"],
        keys=[b"k0", b"k1", None, b"\0\xff"],
        headers=[[("y", b"ham"), ("y", b"spam")], [("y", b"lost")], None, [("y", None)]],
        id_from="key",
        label_from="header:y",
    )
    assert decoded.ids == ["k0", None, "\0\\xff"]
    assert decoded.labels == ["spam", None, None]


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"id_from": "value"}, "id_from must be"),
        ({"label_from": "header:"}, "label_from must be"),
        ({"format": "avro"}, "needs registry_url"),
    ],
)
def test_wrong_settings_are_named(given, cause):
    with pytest.raises(SettingsError, match=cause):
        FormatSettings(**given)


_documents = st.dictionaries(st.text(max_size=3), st.floats() | st.text(max_size=3), max_size=3)
_values = st.none() | st.binary(max_size=12) | _documents.map(lambda d: json.dumps(d).encode())


@pytest.mark.parametrize("format", ["json", "text", "otlp_json", "otlp_proto"])
@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(_values, max_size=8))
def test_each_message_has_one_outcome_whatever_its_neighbours(format, values):
    decoded = decode(values, format=format)
    outcomes = [*set(decoded.messages), *decoded.problems, *decoded.tombstones, *decoded.empty]
    assert sorted(outcomes) == list(range(len(values)))
    assert decoded.events == [e for value in values for e in decode([value], format=format).events]


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.delitem(sys.modules, "stream_nb.pipeline.formats.otlp_proto", raising=False)
    monkeypatch.setitem(sys.modules, "opentelemetry.proto.logs.v1.logs_pb2", None)
    with pytest.raises(SettingsError, match=r'pip install "\.\[otlp\]"'):
        Decoder(FormatSettings(format="otlp_proto"))
