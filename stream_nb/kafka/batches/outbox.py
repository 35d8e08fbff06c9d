"""All that one transaction will write. Nothing is let in that its topic would refuse."""

import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from stream_nb.kafka.batches.input_batch import pick
from stream_nb.kafka.clients.base import Headers, Producer, Records
from stream_nb.kafka.journal import entries
from stream_nb.kafka.settings import NameSettings
from stream_nb.kafka.topics import Rules
from stream_nb.pipeline.problems import Problem

_RECORD_OVERHEAD = 256  # Kafka's own framing of a batch of one, with some to spare
_HEADER_OVERHEAD = 10
_REASON_CHARACTERS = 1000
_TRUNCATED = "stream_nb.truncated"


class DeadLetter(NamedTuple):
    problem: Problem
    source: str  # topic/partition/offset
    value: bytes | None
    key: bytes | None
    headers: Headers | None


class _Send(NamedTuple):
    topic: str
    values: Sequence[bytes | None]
    keys: Sequence[bytes | None]
    headers: Sequence[Headers | None] | None
    timestamps: Sequence[int] | None
    partition: int | None


class Outbox:
    def __init__(self, names: NameSettings, rules: Mapping[str, Rules]) -> None:
        self._names = names
        self._rules = rules
        self._sends: list[_Send] = []
        self.entries: dict[bytes, entries.Entry] = {}  # by record key, in order
        self.dead_letters: dict[str, DeadLetter] = {}  # by source: one for a message at most

    def room(self, topic: str) -> int:
        return self._rules[topic].size_limit - _RECORD_OVERHEAD

    def needs_key(self, topic: str) -> bool:
        return self._rules[topic].needs_key

    def journal(self, entry: entries.Entry) -> None:
        # The key lets a worker know its own entry without decoding it.
        self.entries[os.urandom(12)] = entry

    def dead_letter(self, records: Records, message: int, problem: Problem) -> None:
        source = source_of(records, message)
        original = records.values[message], records.keys[message], records.headers[message]
        self.dead_letters.setdefault(source, DeadLetter(problem, source, *original))

    def publish(
        self,
        topic: str,
        values: Sequence[bytes | None],
        keys: Sequence[bytes | None],
        headers: Sequence[Headers | None] | None = None,
        timestamps: Sequence[int] | None = None,
        partition: int | None = None,
    ) -> dict[int, Problem]:
        """Returns those that are too large for the topic, by position. They are left out."""
        if headers is not None and not any(headers):
            headers = None
        left_out = self._oversized(topic, values, keys, headers)
        if left_out:
            rest = [index for index in range(len(values)) if index not in left_out]
            values, keys = pick(values, rest), pick(keys, rest)
            headers = headers and pick(headers, rest)
            timestamps = timestamps and pick(timestamps, rest)
        if values:
            self._sends.append(_Send(topic, values, keys, headers, timestamps, partition))
        return left_out

    def send(self, producer: Producer) -> None:
        if self.entries:
            values = list(map(entries.encode, self.entries.values()))
            producer.send(self._names.journal, values, list(self.entries), partition=0)
        self.send_published(producer)
        if self.dead_letters:
            letters = map(self._as_message, self.dead_letters.values())
            producer.send(self._names.dead_letters, *zip(*letters, strict=True))

    def send_published(self, producer: Producer) -> None:
        """Send what was published since the last call. The journal and dead letters wait."""
        sends, self._sends = self._sends, []
        for send in sends:
            producer.send(*send[:-2], timestamps=send.timestamps, partition=send.partition)

    def _oversized(
        self,
        topic: str,
        values: Sequence[bytes | None],
        keys: Sequence[bytes | None],
        headers: Sequence[Headers | None] | None,
    ) -> dict[int, Problem]:
        room = self.room(topic)
        header_sizes = list(map(_headers_size, headers)) if headers else [0] * len(values)
        if _longest(values) + _longest(keys) + (max(header_sizes) if headers else 0) <= room:
            return {}
        messages = zip(values, keys, header_sizes, strict=True)
        sizes = (len(value or b"") + len(key or b"") + extra for value, key, extra in messages)
        return {
            index: Problem(
                "too_large",
                f"its message to {topic} takes {size} bytes and that topic has room for {room}; "
                "raise the topic's max.message.bytes",
            )
            for index, size in enumerate(sizes)
            if size > room
        }

    def _as_message(self, letter: DeadLetter) -> tuple[bytes | None, bytes | None, Headers]:
        """Value, key and headers. What cannot fit is cut; the source says where the rest is."""
        reason = letter.problem.reason[:_REASON_CHARACTERS]
        ours: Headers = [
            ("stream_nb.cause", letter.problem.cause.encode()),
            ("stream_nb.reason", reason.encode(errors="backslashreplace")),
            ("stream_nb.source", letter.source.encode()),
        ]
        value, headers = letter.value or b"", [*(letter.headers or ()), *ours]
        stand_in = letter.source.encode() if self.needs_key(self._names.dead_letters) else None
        key = stand_in if letter.key is None else letter.key
        room = self.room(self._names.dead_letters)
        if len(value) + len(key or b"") + _headers_size(headers) <= room:
            return letter.value, key, headers
        note = (_TRUNCATED, str(len(value)).encode())
        headers.append(note)
        if len(key or b"") + _headers_size(headers) > room:
            key, headers = stand_in, [*ours, note]
        return value[: max(0, room - len(key or b"") - _headers_size(headers))], key, headers


def source_of(records: Records, message: int) -> str:
    return f"{records.topics[message]}/{records.partitions[message]}/{records.offsets[message]}"


def _longest(items: Sequence[bytes | None]) -> int:
    return max(map(len, filter(None, items)), default=0)


def _headers_size(headers: Headers | None) -> int:
    size = 0
    for name, value in headers or ():
        size += len(name.encode()) + len(value or b"") + _HEADER_OVERHEAD
    return size
