"""The pending topic's records: `SNBP`, a version byte, then MessagePack. Times are Unix ms."""

import time

import msgspec

from stream_nb.kafka.framing import Frame

FRAME = Frame(b"SNBP", 1, "a record in the pending topic")

_STEPS_IN_A_WINDOW = 100
_STEP_RANGE_MS = 250, 600_000


class Event(msgspec.Struct, tag=0, array_like=True, omit_defaults=True, gc=False):
    id: str
    timestamp: int
    packed: bytes  # as the journal takes it: no id, label or ignored value
    top: str | None  # the likeliest class in its published prediction
    odds: bytes | None  # see scoring.py; None for an event that came with its label
    inline_label: str | None  # what it was learned as on the way in
    address: int = 0  # in the reader's own spool; never sent


class Label(msgspec.Struct, tag=1, array_like=True, omit_defaults=True, gc=False):
    id: str
    timestamp: int
    partition: int
    offset: int
    name: str
    window: int
    # The message, for its dead letter. A value that held other fields is not kept.
    value: bytes | None
    key: bytes | None
    headers: list[tuple[str, bytes | None]] | None
    address: int = 0


Item = Event | Label


class Arrivals(msgspec.Struct, tag="arrivals"):
    """Encoded items whose ids belong to this partition."""

    due: int  # they wait until all that reached Kafka before this time has been joined
    items: list[bytes]


class Heartbeat(msgspec.Struct, tag="heartbeat"):
    """All that each of these sources held at the time given is ahead of this record."""

    due: int
    read_until: dict[str, int]
    sources: list[str]  # every partition of the input and of the labels topic


Record = Arrivals | Heartbeat

encode_item = msgspec.msgpack.Encoder().encode
decode_item = msgspec.msgpack.Decoder(Item).decode
_decode_record = msgspec.msgpack.Decoder(Record).decode


def encode(record: Record) -> bytes:
    return FRAME.wrap(msgspec.msgpack.encode(record))


def decode(value: bytes | None) -> tuple[Record, list[Item]] | None:
    """The record and its items, or None for something that another program wrote."""
    body = FRAME.unwrap(value)
    if body is None:
        return None
    try:
        record = _decode_record(body)
        return record, list(map(decode_item, record.items if isinstance(record, Arrivals) else ()))
    except (ValueError, RecursionError):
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
