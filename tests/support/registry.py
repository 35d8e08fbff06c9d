"""A stand-in Schema Registry on loopback: the part of its HTTP API that serialisers use."""

import base64
import json
import re
import uuid
from urllib.parse import unquote

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from stream_nb.web.server import Response, listening
from stream_nb.web.settings import Address

MESSAGE_SCHEMA = {
    "type": "record",
    "name": "Message",
    "fields": [
        {"name": "text", "type": "string"},
        {"name": "label", "type": ["null", "string"], "default": None},
    ],
}


class Registry:
    """Set `outage` to a `Response` to have every request answered with it."""

    def __init__(self):
        self.outage = None
        self.password = None
        self.requests = 0
        self._schemas = []

    def __enter__(self):
        self._listening = listening(self._answer, Address("127.0.0.1", 0), 0, "registry")
        self.url = self._listening.__enter__()
        self.client = SchemaRegistryClient({"url": self.url})
        return self

    def __exit__(self, *error):
        self.client.close()
        self._listening.__exit__(*error)

    def write(self, serializer, value, headers=None):
        """Serialise with confluent-kafka's own serialiser, which registers the schema."""
        return serializer(value, SerializationContext("events", MessageField.VALUE, headers))

    def avro(self, *records, schema=MESSAGE_SCHEMA):
        serializer = AvroSerializer(self.client, json.dumps(schema))
        return [self.write(serializer, record) for record in records]

    def _answer(self, request):
        self.requests += 1
        if self.outage:
            return self.outage
        if self.password:
            expected = base64.b64encode(f"user:{self.password}".encode()).decode()
            if request.headers["Authorization"] != f"Basic {expected}":
                return _json(401, {"error_code": 401, "message": "Unauthorized"})
        if request.path.startswith("/associations"):
            return _json(200, [])
        if request.method == "POST":
            subject = unquote(request.path.split("/")[2])
            return _json(200, self._register(subject, json.loads(request.body)))
        for schema in self._schemas:
            if unquote(request.path) in (
                f"/schemas/ids/{schema['id']}",
                f"/schemas/guids/{schema['guid']}",
                f"/subjects/{schema['subject']}/versions/{schema['version']}",
            ):
                if schema.get("schemaType") == "PROTOBUF" and "serialized" not in request.query:
                    schema = schema | {"schema": 'syntax = "proto3";'}
                return _json(200, schema)
        known_route = re.match(r"/(schemas/(ids|guids)|subjects)/", request.path)
        return _json(404, {"error_code": 40403 if known_route else 404, "message": "Not found"})

    def _register(self, subject, body):
        earlier = [schema for schema in self._schemas if schema["subject"] == subject]
        for schema in earlier:
            if schema["schema"] == body["schema"]:
                return schema
        names = {"id": len(self._schemas) + 1, "guid": str(uuid.uuid4())}
        self._schemas.append(body | names | {"subject": subject, "version": len(earlier) + 1})
        return self._schemas[-1]


def _json(status, content):
    return Response(status, json.dumps(content).encode(), "application/json")
