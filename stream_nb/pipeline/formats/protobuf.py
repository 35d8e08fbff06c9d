"""Protobuf messages as events, with classes built from the registry's descriptors."""

import base64
import io
from collections.abc import Callable
from functools import cache
from typing import Any

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer
from confluent_kafka.schema_registry.serde import SchemaId
from google.protobuf import descriptor_pool, json_format, message_factory
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.message import Message

from stream_nb.pipeline.formats.json_objects import Event

_MAIN_FILE = "stream-nb-main.proto"
_HAVE_A_JSON_FORM = {
    f"google.protobuf.{name}"
    for name in ("Timestamp", "Duration", "Struct", "Value", "ListValue", "FieldMask")
}


def protobuf_reader(schema: Schema, client: SchemaRegistryClient) -> Callable[[bytes], Event]:
    """Reads any message type of one schema; the indexes after the id say which."""
    pool = descriptor_pool.DescriptorPool()
    file = _parsed(schema, _MAIN_FILE)
    _add_file(pool, file, schema, client, set())

    @cache
    def deserializer_of(*indexes: int) -> Callable[[bytes], Any]:
        names, types = [file.package], file.message_type
        for index in indexes:
            if not 0 <= index < len(types):
                raise ValueError(f"the schema has no message number {index}")
            names.append(types[index].name)
            types = types[index].nested_type
        descriptor = pool.FindMessageTypeByName(".".join(filter(None, names)))
        return ProtobufDeserializer(message_factory.GetMessageClass(descriptor))

    def read(value: bytes) -> Event:
        named = SchemaId("PROTOBUF")
        named.from_bytes(io.BytesIO(value))
        return _fields_of(deserializer_of(*named.message_indexes or ())(value))

    return read


def _parsed(schema: Schema, name: str) -> FileDescriptorProto:
    file = FileDescriptorProto.FromString(base64.b64decode(schema.schema_str or ""))
    file.name = name
    return file


def _add_file(
    pool: descriptor_pool.DescriptorPool,
    file: FileDescriptorProto,
    schema: Schema,
    client: SchemaRegistryClient,
    added: set[str],
) -> None:
    """Imports go first: from the registry if the schema refers to them, else the built-in ones."""
    references = {reference.name: reference for reference in schema.references or ()}
    for name in file.dependency:
        if name in added:
            continue
        added.add(name)
        if reference := references.get(name):
            subject, version = reference.subject or "", reference.version or 0
            imported = client.get_version(subject, version, True, "serialized").schema
            _add_file(pool, _parsed(imported, name), imported, client, added)
        else:
            built_in = descriptor_pool.Default().FindFileByName(name).serialized_pb
            _add_file(pool, FileDescriptorProto.FromString(built_in), schema, client, added)
    pool.Add(file)


def _fields_of(message: Message) -> Event:
    """Unlike Protobuf's JSON mapping, this keeps zeros and keeps 64-bit integers as numbers."""
    event: Event = {}
    for field in message.DESCRIPTOR.fields:
        if field.has_presence and not message.HasField(field.name):
            continue
        value = getattr(message, field.name)
        if field.message_type and field.message_type.GetOptions().map_entry:
            item_field = field.message_type.fields_by_name["value"]
            event[field.name] = {str(key): _plain(item_field, value[key]) for key in sorted(value)}
        elif field.is_repeated:
            event[field.name] = [_plain(field, item) for item in value]
        else:
            event[field.name] = _plain(field, value)
    return event


def _plain(field: FieldDescriptor, value: Any) -> Any:
    if field.message_type:
        if field.message_type.file.name == "google/protobuf/wrappers.proto":
            return _plain(field.message_type.fields_by_name["value"], value.value)
        if field.message_type.full_name in _HAVE_A_JSON_FORM:
            return json_format.MessageToDict(value)
        return _fields_of(value)
    if field.enum_type:
        named = field.enum_type.values_by_number.get(value)
        if named is None:
            return str(value)
        # By convention this is "not set", which as a label must not become a class.
        return None if value == 0 and named.name.endswith("UNSPECIFIED") else named.name
    return base64.b64encode(value).decode() if isinstance(value, bytes) else value
