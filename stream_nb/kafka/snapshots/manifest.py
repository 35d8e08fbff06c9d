"""The record that closes a snapshot: a CRC-32 of the rest, `SNBM`, a version byte, then JSON."""

import secrets
import time
import zlib
from collections.abc import Iterable
from datetime import UTC, datetime

import msgspec

from stream_nb.kafka.framing import Frame
from stream_nb.kafka.journal.progress import Progress

FRAME = Frame(b"SNBM", 1, "a snapshot in the snapshot topic")
# The checksum covers the version too, so that a flipped bit is not taken for a newer format.
_CHECKSUM_BYTES = 4


class Manifest(msgspec.Struct, kw_only=True):
    id: str
    created: float  # seconds since the epoch
    imported: bool  # an upload for a `base` entry to name, rather than a fold of the journal
    model_version: int
    progress: Progress
    size: int = 0
    checksum: int = 0  # CRC-32 of the chunks, joined
    chunks: int = 0
    # The chunks lie between these offsets, maybe among another writer's.
    first_offset: int = 0
    end_offset: int = 0

    @classmethod
    def new(cls, model_version: int, progress: Progress, *, imported: bool = False) -> "Manifest":
        now = time.time()
        return cls(
            id=f"{datetime.fromtimestamp(now, UTC):%Y%m%dT%H%M%SZ}-{secrets.token_hex(4)}",
            created=now,
            imported=imported,
            model_version=model_version,
            progress=progress,
        )

    @property
    def created_at(self) -> datetime:
        return datetime.fromtimestamp(self.created, UTC)


def encode(manifest: Manifest) -> bytes:
    framed = FRAME.wrap(msgspec.json.encode(manifest))
    return _checksum(framed) + framed


def decode(value: bytes | None) -> Manifest | None:
    """None for a damaged manifest. Raises NewerFormatError for an intact one of a later release."""
    if value is None or value[:_CHECKSUM_BYTES] != _checksum(value[_CHECKSUM_BYTES:]):
        return None
    body = FRAME.unwrap(value[_CHECKSUM_BYTES:])
    try:
        return None if body is None else msgspec.json.decode(body, type=Manifest)
    except ValueError:
        return None


def recovery_order(manifests: Iterable[Manifest], journal_id: str) -> list[Manifest]:
    """The folds of this journal, furthest first."""
    folds = [m for m in manifests if not m.imported and m.progress.journal_id == journal_id]
    return sorted(folds, key=lambda m: (m.progress.offset, m.end_offset), reverse=True)


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(_CHECKSUM_BYTES, "big")
