import datetime
import decimal
import json
import random

import pytest
from confluent_kafka.schema_registry import header_schema_id_serializer
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format
from google.protobuf.timestamp_pb2 import DESCRIPTOR as TIMESTAMP_FILE

from stream_nb.errors import SettingsError
from stream_nb.pipeline.formats import registry_client
from stream_nb.pipeline.formats.decoder import Decoder
from stream_nb.pipeline.formats.errors import RegistryUnavailable
from stream_nb.pipeline.formats.settings import FormatSettings
from stream_nb.web.server import Response
from tests.support.ports import dead_address
from tests.support.registry import MESSAGE_SCHEMA, Registry

HELLO = {"text": "hello", "label": None}
SENDER_FILE = """
    name: "sender.proto" package: "mail" syntax: "proto3"
    message_type { name: "Sender" field { name: "domain" number: 1 type: TYPE_STRING } }
"""
MAIL_FILE = """
    name: "mail.proto" package: "mail" syntax: "proto3"
    dependency: ["sender.proto", "google/protobuf/timestamp.proto"]
    enum_type { name: "Kind" value { name: "KIND_UNSPECIFIED" number: 0 }
                             value { name: "SPAM" number: 1 } }
    message_type { name: "Ping" field { name: "text" number: 1 type: TYPE_STRING } }
    message_type { name: "Outer" nested_type {
        name: "Mail"
        field { name: "body_text" number: 1 type: TYPE_STRING }
        field { name: "size" number: 2 type: TYPE_INT64 }
        field { name: "links" number: 3 type: TYPE_INT32 }
        field { name: "label" number: 4 type_name: ".mail.Kind" }
        field { name: "sender" number: 5 type_name: ".mail.Sender" }
        field { name: "sent" number: 6 type_name: ".google.protobuf.Timestamp" }
        field { name: "tags" number: 7 type: TYPE_STRING label: LABEL_REPEATED }
        field { name: "scores" number: 8 type_name: "ScoresEntry" label: LABEL_REPEATED }
        nested_type { name: "ScoresEntry" options { map_entry: true }
                      field { name: "key" number: 1 type: TYPE_STRING }
                      field { name: "value" number: 2 type: TYPE_DOUBLE } }
    } }
"""


@pytest.fixture
def registry(monkeypatch):
    monkeypatch.setattr(registry_client, "_REPLICA_DELAY", 0)
    with Registry() as running:
        yield running


def decoder_for(registry, format="avro", **properties):
    return Decoder(FormatSettings(format=format, registry_url=registry.url, registry=properties))


def protobuf(registry, type_name, **fields):
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(TIMESTAMP_FILE.serialized_pb)
    for source in (SENDER_FILE, MAIL_FILE):
        pool.Add(text_format.Parse(source, descriptor_pb2.FileDescriptorProto()))
    message_type = message_factory.GetMessageClass(pool.FindMessageTypeByName(type_name))
    return registry.write(ProtobufSerializer(message_type, registry.client), message_type(**fields))


def hello(registry, format):
    if format == "avro":
        return registry.avro(HELLO)[0]
    if format == "protobuf":
        return protobuf(registry, "mail.Ping", text="hello")
    schema = json.dumps({"title": "Message", "type": "object"})
    return registry.write(JSONSerializer(schema, registry.client), HELLO)


def test_each_avro_message_is_read_with_its_own_schema(registry):
    price = {"type": "bytes", "logicalType": "decimal", "precision": 6, "scale": 2}
    sent = {"type": "long", "logicalType": "timestamp-millis"}
    fields = [{"name": "price", "type": price}, {"name": "sent", "type": sent}]
    newer = MESSAGE_SCHEMA | {"fields": [*fields, {"name": "x", "type": "double"}]}
    moment = datetime.datetime(2026, 1, 2, tzinfo=datetime.UTC)
    record = {"price": decimal.Decimal("9.50"), "sent": moment, "x": float("nan")}
    values = [*registry.avro(HELLO), *registry.avro(record, schema=newer)]
    assert decoder_for(registry).decode(values).events == [
        HELLO,
        {"price": 9.5, "sent": "2026-01-02T00:00:00Z", "x": None},
    ]


def test_protobuf_needs_no_generated_class(registry):
    fields = {"body_text": "hi", "size": 2**40, "sender": {"domain": "example.org"}, "tags": ["a"]}
    fields |= {"label": "SPAM", "scores": {"x": 0.5}}
    values = [
        protobuf(registry, "mail.Outer.Mail", sent={"seconds": 60}, **fields),
        protobuf(registry, "mail.Outer.Mail"),
        protobuf(registry, "mail.Ping", text="hello"),
    ]
    assert decoder_for(registry, "protobuf").decode(values).events == [
        fields | {"links": 0, "sent": "1970-01-01T00:01:00Z"},
        {"body_text": "", "size": 0, "links": 0, "label": None, "tags": [], "scores": {}},
        {"text": "hello"},
    ]


def test_the_schema_id_may_be_in_a_header(registry):
    conf = {"schema.id.serializer": header_schema_id_serializer}
    headers = []
    serializer = AvroSerializer(registry.client, json.dumps(MESSAGE_SCHEMA), conf=conf)
    value = registry.write(serializer, HELLO, headers)
    assert decoder_for(registry).decode([value], [None], [headers]).events == [HELLO]


@pytest.mark.parametrize("format", ["avro", "protobuf", "json_schema"])
def test_damaged_messages_cost_only_themselves(registry, format):
    good = hello(registry, format)
    rng = random.Random(1)
    noise = [good[:5] + rng.randbytes(rng.randrange(12)) for _ in range(200)]
    bad = [good[:-2], b"", b"\0\0", b'{"text": "plain"}', b"\0\xff\xff\xff\xff1", b"\0\0\0\1\0x"]
    decoded = decoder_for(registry, format).decode([good, *bad, *noise, good])
    assert decoded.events[0]["text"] == decoded.events[-1]["text"] == "hello"
    causes = [decoded.problems[message].cause for message in range(1, 7)]
    assert causes == ["unreadable"] * 3 + ["wrong_format"] + ["unknown_schema"] * 2
    assert 'set format = "json"' in decoded.problems[4].reason


@pytest.mark.parametrize(
    ("format", "written_in"),
    [("avro", "protobuf"), ("protobuf", "json_schema"), ("json_schema", "avro")],
)
def test_a_schema_of_another_type_names_the_format(registry, format, written_in):
    decoded = decoder_for(registry, format).decode([hello(registry, written_in)])
    assert f'set format = "{written_in}"' in decoded.problems[0].reason


@pytest.mark.parametrize("format", ["avro", "protobuf", "json_schema"])
@pytest.mark.parametrize(
    "outage",
    [
        Response(503, b"down"),
        Response(404, b"<html>no route</html>"),
        Response(200, b"<html>log in</html>"),
        Response(429, b'{"error_code": 42901, "message": "slow down"}'),
    ],
    ids=lambda response: response.status,
)
def test_an_outage_is_never_blamed_on_the_message(registry, format, outage):
    value = hello(registry, format)
    decoder = decoder_for(registry, format)
    registry.outage = outage
    with pytest.raises(RegistryUnavailable):
        decoder.decode([value])
    registry.outage = None
    assert decoder.decode([value]).events[0]["text"] == "hello"
    registry.outage = outage
    assert decoder.decode([value]).events[0]["text"] == "hello"


def test_a_wrong_password_waits_and_is_not_shown(registry, monkeypatch):
    values = registry.avro(HELLO)
    registry.password = "right-secret"
    with pytest.raises(RegistryUnavailable, match="401; check the credentials") as raised:
        decoder_for(registry, **{"basic.auth.user.info": "user:wrong-secret"}).decode(values)
    assert "secret" not in str(raised.value)
    monkeypatch.setenv("LOGIN", "user:right-secret")
    right = decoder_for(registry, **{"basic.auth.user.info": "${env:LOGIN}", "timeout": "9"})
    assert right.decode(values).events == [HELLO]


def test_no_registry_at_that_address_waits():
    with dead_address() as address:
        settings = FormatSettings(format="avro", registry_url=f"http://user:secret@{address}")
        with pytest.raises(RegistryUnavailable, match="ConnectError") as raised:
            Decoder(settings).decode([b"\0\0\0\0\1\0"])
    assert "secret" not in str(raised.value)


def test_an_unknown_id_is_not_asked_about_for_each_message(registry):
    decoded = decoder_for(registry).decode([b"\0\0\0\0\x63\0"] * 100)
    assert len(decoded.problems) == 100
    assert registry.requests == 2  # once more, in case a replica was behind


def test_a_wrong_address_is_refused_without_its_password():
    with pytest.raises(SettingsError, match="registry_url") as raised:
        Decoder(FormatSettings(format="avro", registry_url="user:secret@registry.invalid/"))
    assert "secret" not in str(raised.value)
