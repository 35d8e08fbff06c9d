"""The pending topic's records: `SNBP`, a version byte, then MessagePack. Times are Unix ms."""

import logging
import time
from contextlib import suppress

import msgspec
import numpy as np

from stream_nb.kafka.framing import Frame
from stream_nb.kafka.late_labels.items import measure

log = logging.getLogger(__name__)

FRAME = Frame(b"SNBP", 1, "a record in the pending topic")

_STEPS_IN_A_WINDOW = 100
_STEP_RANGE_MS = 250, 600_000


class Arrivals(msgspec.Struct, tag="arrivals"):
    """Encoded items whose ids belong to this partition."""

    due: int  # they wait until all that reached Kafka before this time has been joined
    items: bytes  # one after another: see items.py


class Heartbeat(msgspec.Struct, tag="heartbeat"):
    """All that each of these sources held at the time given is ahead of this record."""

    due: int
    read_until: dict[str, int]
    sources: list[str]  # every partition of the input and of the labels topic


Record = Arrivals | Heartbeat

_decode_record = msgspec.msgpack.Decoder(Record).decode


def encode(record: Record) -> bytes:
    return FRAME.wrap(msgspec.msgpack.encode(record))


def decode(value: bytes | None) -> tuple[Record, np.ndarray] | None:
    """The record and the sizes of its items, or None for something that another program wrote."""
    body = FRAME.unwrap(value)
    with suppress(ValueError, RecursionError):
        record = _decode_record(body or b"")
        return record, measure(record.items if isinstance(record, Arrivals) else b"")
    log.warning("passed over a record in the pending topic that no worker wrote")
    return None


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def step_ms(window: int) -> int:
    """The join's clock ticks this often."""
    shortest, longest = _STEP_RANGE_MS
    return min(max(window // _STEPS_IN_A_WINDOW, shortest), longest)


def due_time(window: int) -> int:
    """A window from now, rounded up so that many records expire together."""
    step = step_ms(window)
    return (now_ms() + window) // step * step + step
