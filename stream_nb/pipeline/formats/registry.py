"""Avro, Protobuf and JSON Schema through Schema Registry. Needs the `registry` extra."""

import io
from collections.abc import Callable
from typing import Any

import msgspec
from cachetools import LRUCache, TTLCache
from confluent_kafka.schema_registry import Schema
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer
from confluent_kafka.schema_registry.serde import SchemaId

from stream_nb.pipeline.formats.errors import RegistryUnavailable, Unreadable
from stream_nb.pipeline.formats.json_objects import Event, decode_object
from stream_nb.pipeline.formats.protobuf import protobuf_reader
from stream_nb.pipeline.formats.registry_client import RegistryClient
from stream_nb.pipeline.formats.settings import FormatSettings
from stream_nb.pipeline.problems import Problem

_FORMAT_OF_TYPE = {"AVRO": "avro", "PROTOBUF": "protobuf", "JSON": "json_schema"}
_FRAME_LENGTHS = {b"\0": 5, b"\1": 17}  # a marker byte, then a 4-byte id or a 16-byte GUID
_LARGEST_ID = 2**31 - 1
_CACHED_SCHEMAS = 1000
_MISSING_FOR = 10.0  # seconds for which an unknown id is not asked about again

# Only the writer's schema is used, so no subject is ever looked up.
_NO_SUBJECT = {"subject.name.strategy": lambda context, name: None}
_encode_avro_values = msgspec.json.Encoder(decimal_format="number").encode


class RegistryReader:
    """Reads each message with the schema that it was written with."""

    def __init__(self, settings: FormatSettings) -> None:
        self._format = settings.format
        self._client = RegistryClient(settings)
        self._readers: LRUCache[bytes, Callable[[bytes], Event]] = LRUCache(_CACHED_SCHEMAS)
        self._refused: TTLCache[bytes, Problem] = TTLCache(_CACHED_SCHEMAS, _MISSING_FOR)

    def read(self, value: bytes) -> list[Event]:
        length = _FRAME_LENGTHS.get(value[:1], 0)
        if not 0 < length <= len(value):
            raise Unreadable("it does not start with a Schema Registry id")
        frame = value[:length]
        try:
            return [(self._readers.get(frame) or self._new_reader(frame))(value)]
        except (Unreadable, RegistryUnavailable):
            raise
        except Exception as error:  # the decoders raise many kinds for bytes that do not fit
            detail = f"{type(error).__name__}: {error}"[:200]
            raise Unreadable(f"it does not match its {self._format} schema ({detail})") from None

    def _new_reader(self, frame: bytes) -> Callable[[bytes], Event]:
        if problem := self._refused.get(frame):
            raise Unreadable(problem.reason, problem.cause)
        try:
            schema = self._schema(frame)
        except Unreadable as error:
            self._refused[frame] = error.problem
            raise
        reader: Callable[[bytes], Any]
        if self._format == "protobuf":
            reader = protobuf_reader(schema, self._client)
        elif self._format == "avro":
            reader = _avro_reader(self._client)
        else:
            # The producer validated it; a classifier has no need to refuse what it can read.
            reader = JSONDeserializer(
                None,
                schema_registry_client=self._client,
                conf=_NO_SUBJECT | {"validate": False},
                json_decode=decode_object,
            )
        self._readers[frame] = reader
        return reader

    def _schema(self, frame: bytes) -> Schema:
        named = SchemaId("AVRO")  # the type only decides whether message indexes follow the id
        named.from_bytes(io.BytesIO(frame))
        form = "serialized" if self._format == "protobuf" else None
        if named.id is None:
            schema = self._client.get_schema_by_guid(str(named.guid), fmt=form)
        elif named.id <= _LARGEST_ID:
            schema = self._client.get_schema(named.id, fmt=form)
        else:
            raise Unreadable(f"{named.id} cannot be a schema id", "unknown_schema")
        written_in = _FORMAT_OF_TYPE.get(schema.schema_type or "AVRO")
        if written_in != self._format:
            raise Unreadable(
                f'its schema is {schema.schema_type}: set format = "{written_in}"', "wrong_format"
            )
        return schema


def _avro_reader(client: RegistryClient) -> Callable[[bytes], Event]:
    deserialize = AvroDeserializer(client, conf=_NO_SUBJECT)

    def read(value: bytes) -> Event:
        record = deserialize(value)
        if not isinstance(record, dict):
            raise Unreadable("expected an Avro record or map, found a single value")
        # Through JSON, timestamps, decimals, UUIDs and bytes become values that the model reads.
        return decode_object(_encode_avro_values(record))

    return read
