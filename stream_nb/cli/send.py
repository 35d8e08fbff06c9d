"""`stream-nb send`: publish the events of a file to a topic, in order, as JSON."""

from contextlib import closing
from itertools import compress
from typing import Annotated, Any

import msgspec
import typer

from stream_nb.cli.reading import FileArgument, InputFile, progress_bar
from stream_nb.cli.settings import Settings, takes_settings
from stream_nb.cli.terminal import say
from stream_nb.errors import StreamNBError
from stream_nb.kafka.clients.base import BATCH_BYTES, Client, Producer
from stream_nb.kafka.clients.connect import connect
from stream_nb.kafka.clients.errors import ClientError
from stream_nb.kafka.clients.settings import ConnectionSettings
from stream_nb.kafka.clients.waiting import REQUEST_SECONDS, retry
from stream_nb.kafka.topics import rules_of
from stream_nb.model.settings import ModelSettings
from stream_nb.pipeline.files.chunk import Chunk
from stream_nb.pipeline.files.settings import FileSettings
from stream_nb.pipeline.problems import Problem
from stream_nb.pipeline.settings import PipelineSettings
from stream_nb.pipeline.topic_names import check_topic_name

_FRAMING_BYTES = 100  # a topic's size limit also counts the headers of the batch and the record
# These three decide how the columns of a table are read.
_UNUSED = {*ModelSettings.__struct_fields__, *PipelineSettings.__struct_fields__}
_UNUSED -= {"fields", "id_field", "label_field"}


@takes_settings(ConnectionSettings, FileSettings, ModelSettings, PipelineSettings, without=_UNUSED)
def send(
    settings: Settings,
    file: FileArgument,
    topic: Annotated[str, typer.Option(help="The topic; created if it does not exist.")],
    partitions: Annotated[int, typer.Option(min=1, help="For a topic that is created.")] = 1,
    key_field: Annotated[
        str | None, typer.Option(help="A top-level field to use as the message key.")
    ] = None,
) -> None:
    """Publish the events of a file to a topic, one JSON object a message."""
    check_topic_name("--topic", topic)
    source = InputFile(file, settings)
    model = settings.build(ModelSettings)
    sent = 0
    with closing(connect(settings.build(ConnectionSettings), "stream-nb")) as client:
        limit = retry(lambda: _prepare_topic(client, topic, partitions), REQUEST_SECONDS)
        batch_bytes = min(BATCH_BYTES, limit - _FRAMING_BYTES)
        producer = client.producer(None, limit + _FRAMING_BYTES, batch_bytes)
        with closing(producer), progress_bar() as show:
            try:
                for chunk in source.chunks(model, show):
                    sent += _send_chunk(source, chunk, producer, topic, key_field, limit)
            except ClientError as error:
                raise StreamNBError(f"{error}; the first {sent:,} events were sent") from None
    say(f"sent {sent:,} event{'s' * (sent != 1)} to {topic}")
    source.finish()


def _prepare_topic(client: Client, topic: str, partitions: int) -> int:
    """Make sure that it exists, and return its size limit."""
    if not client.topics([topic]):
        client.create_topic(topic, partitions, {})
        say(f"created the topic {topic}")
    return rules_of(client, topic).size_limit


def _send_chunk(
    source: InputFile,
    chunk: Chunk,
    producer: Producer,
    topic: str,
    key_field: str | None,
    limit: int,
) -> int:
    values = list(map(msgspec.json.encode, chunk.events))
    keys = [_key(event.get(key_field)) if key_field else None for event in chunk.events]
    room = limit - _FRAMING_BYTES
    fits = [len(value) + len(key or b"") <= room for value, key in zip(values, keys, strict=True)]
    if not all(fits):
        problem = Problem("too_large", f"too large for {topic}, which takes {limit:,} bytes")
        source.report(chunk.lines, {row: problem for row, fit in enumerate(fits) if not fit})
        values, keys = list(compress(values, fits)), list(compress(keys, fits))
    producer.send(topic, values, keys)
    producer.flush()
    return len(values)


def _key(value: Any) -> bytes | None:
    if value is None:
        return None
    return value.encode() if isinstance(value, str) else msgspec.json.encode(value)
