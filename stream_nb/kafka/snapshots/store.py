"""Snapshots in a topic: chunks keyed `ID/N`, closed by a manifest keyed `ID/manifest`."""

import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing

import msgspec

from stream_nb.errors import SnapshotError
from stream_nb.kafka.clients.base import Client, Partition, Reader, Span
from stream_nb.kafka.clients.errors import TrimmedError
from stream_nb.kafka.reading import POLL_SECONDS, StallGuard
from stream_nb.kafka.snapshots import manifest as manifest_format
from stream_nb.kafka.snapshots.manifest import Manifest
from stream_nb.kafka.topics import rules_of

CHUNK_BYTES = 900_000  # within Kafka's default limit, so any topic will do
_CHUNKS_IN_FLIGHT = 16
_SCAN_RECORDS = 4
_MANIFEST = b"/manifest"

Buffer = bytes | memoryview


class SnapshotStore:
    """`tick` is called all through any long transfer, and may raise to end it."""

    def __init__(self, client: Client, topic: str, tick: Callable[[], None] = lambda: None) -> None:
        self._client = client
        self._partition = Partition(topic, 0)
        self._tick = tick

    def write(self, manifest: Manifest, parts: Iterable[Buffer]) -> Manifest:
        """Upload the chunks, then the manifest. Until that lands, the snapshot does not exist."""
        topic = self._partition.topic
        chunk_bytes = min(CHUNK_BYTES, rules_of(self._client, topic).size_limit * 9 // 10)
        first_offset = self.span().end
        size = checksum = chunks = 0
        with closing(self._client.producer(max_batch_bytes=chunk_bytes)) as producer:
            for chunk in _cut(parts, chunk_bytes):
                producer.send(topic, [chunk], [_chunk_key(manifest, chunks)], partition=0)
                size, checksum, chunks = size + len(chunk), zlib.crc32(chunk, checksum), chunks + 1
                if chunks % _CHUNKS_IN_FLIGHT == 0:
                    producer.flush()
                    self._tick()
            producer.flush()
            manifest = msgspec.structs.replace(
                manifest,
                size=size,
                checksum=checksum,
                chunks=chunks,
                first_offset=first_offset,
                end_offset=self.span().end,
            )
            key = manifest.id.encode() + _MANIFEST
            producer.send(topic, [manifest_format.encode(manifest)], [key], partition=0)
            producer.flush()
        return manifest

    def manifests(self) -> list[Manifest]:
        """Every snapshot, last written first. Reads backwards, and jumps over the chunks."""
        start, end = self.span()
        found: list[Manifest] = []
        if start == end:
            return found
        with self._reader(max(start, end - _SCAN_RECORDS)) as reader:
            while end > start:
                low = max(start, end - _SCAN_RECORDS)
                try:
                    window = [
                        manifest_format.decode(value)
                        for key, value in self._records(reader, low, end)
                        if key.endswith(_MANIFEST)
                    ]
                except TrimmedError:
                    start = self.span().start
                    continue
                intact = [manifest for manifest in reversed(window) if manifest]
                found += intact
                end = min([low, *(m.first_offset for m in intact if _is_alone(m, low))])
        return [manifest for manifest in found if manifest.first_offset >= start]

    def chunks(self, manifest: Manifest) -> Iterator[bytes]:
        """The snapshot in pieces. Raises SnapshotError, at the latest after the last of them."""
        count = checksum = 0
        try:
            with self._reader(manifest.first_offset) as reader:
                for key, value in self._records(reader, manifest.first_offset, manifest.end_offset):
                    if key == _chunk_key(manifest, count):
                        count, checksum = count + 1, zlib.crc32(value, checksum)
                        yield value
        except TrimmedError:
            raise SnapshotError("its chunks have been deleted") from None
        if count != manifest.chunks:
            raise SnapshotError(f"it is cut short, at {count} of {manifest.chunks} chunks")
        if checksum != manifest.checksum:
            raise SnapshotError("it is damaged: the checksum does not match")

    def verify(self, manifest: Manifest) -> None:
        for _ in self.chunks(manifest):
            pass

    def read(self, manifest: Manifest) -> bytearray:
        data = bytearray()  # joining would hold every chunk twice
        for chunk in self.chunks(manifest):
            data += chunk
        return data

    def read_by_id(self, snapshot_id: str) -> bytearray:
        """Tries every copy, as trimming moves a kept snapshot to the end of the topic."""
        tried: list[Manifest] = []
        reason = "it is not in the topic"
        while copies := [m for m in self.manifests() if m.id == snapshot_id and m not in tried]:
            tried.append(copies[0])
            try:
                return self.read(copies[0])
            except SnapshotError as error:
                reason = str(error)
        raise SnapshotError(f"snapshot {snapshot_id} of {self._partition.topic}: {reason}")

    def span(self) -> Span:
        return self._client.spans([self._partition])[self._partition]

    def trim(self, before: int) -> None:
        self._client.delete_records(self._partition, before)

    def _reader(self, offset: int) -> closing[Reader]:
        return closing(self._client.reader(self._partition, offset))

    def _records(self, reader: Reader, start: int, end: int) -> Iterator[tuple[bytes, bytes]]:
        if reader.position != start:
            reader.seek(start)
        guard = StallGuard(self._partition.topic)
        while reader.position < end:
            guard.check(reader.position)
            self._tick()
            records = reader.poll(POLL_SECONDS, max_count=end - reader.position)
            for key, value, offset in zip(
                records.keys, records.values, records.offsets, strict=True
            ):
                if offset < end:
                    yield key or b"", value or b""


def _is_alone(manifest: Manifest, read_from: int) -> bool:
    """Whether only its own chunks lie between its first and what has been read."""
    contiguous = manifest.end_offset - manifest.first_offset == manifest.chunks
    return contiguous and manifest.end_offset >= read_from


def _chunk_key(manifest: Manifest, index: int) -> bytes:
    return f"{manifest.id}/{index}".encode()


def _cut(parts: Iterable[Buffer], size: int) -> Iterator[bytes]:
    """The same bytes, in pieces of `size`."""
    piece = bytearray()
    for part in parts:
        rest = memoryview(part)
        while rest:
            room = size - len(piece)
            piece += rest[:room]
            rest = rest[room:]
            if len(piece) == size:
                yield bytes(piece)
                piece.clear()
    if piece:
        yield bytes(piece)
