"""The journal's records: `SNBJ`, a version byte, then one of these as a MessagePack map."""

from bisect import bisect_right

import msgspec

from stream_nb.errors import NewerFormatError
from stream_nb.kafka.framing import Frame
from stream_nb.model.settings import ModelSettings

FRAME = Frame(b"SNBJ", 1, "an entry in the journal")

# Where an event stood in its source: the message's offset, and its index within the message.
Position = tuple[int, int]


def source_name(topic_id: str, partition: int) -> str:
    """By id, so that a recreated topic is a new source."""
    return f"{topic_id}/{partition}"


class Base(msgspec.Struct, tag="base"):
    """Begin with an empty model, or switch to an uploaded one.

    New workers may race to begin, so an empty base counts only as the first.
    """

    settings: ModelSettings
    snapshot: str | None = None


class Start(msgspec.Struct, tag="start"):
    """Where the service began to read each source. Only the first counts."""

    offsets: dict[str, int]


class Retune(msgspec.Struct, tag="retune"):
    """Keep what was learned, under new settings."""

    settings: ModelSettings


class Learn(msgspec.Struct, tag="learn"):
    """Labelled events of one source, in order. The lists hold an item for each event."""

    source: str
    offsets: list[int]
    records: list[int]
    labels: list[str]
    sizes: list[int]
    events: bytes

    def __post_init__(self) -> None:
        if not 0 < len(self.offsets) == len(self.records) == len(self.labels) == len(self.sizes):
            raise ValueError("a learn entry needs one item for each event in every list")

    @property
    def position(self) -> Position:
        return self.offsets[-1], self.records[-1]

    def after(self, mark: Position) -> tuple[bytes, list[str]]:
        """The events and labels past `mark`."""
        if (self.offsets[0], self.records[0]) > mark:
            return self.events, self.labels
        known = bisect_right(list(zip(self.offsets, self.records, strict=True)), mark)
        return self.events[sum(self.sizes[:known]) :], self.labels[known:]


class Correct(msgspec.Struct, tag="correct"):
    """One event, learned earlier as `old`, is really `new`."""

    source: str
    offset: int
    old: str
    new: str
    event: bytes
    record: int = 0
    old_event: bytes | None = None  # what was learned, if that was not `event`

    @property
    def position(self) -> Position:
        return self.offset, self.record


class Advance(msgspec.Struct, tag="advance"):
    """Work that must not be done twice has come this far. Marks only move forward."""

    marks: dict[str, Position]


Entry = Base | Start | Retune | Learn | Correct | Advance

_decoder = msgspec.msgpack.Decoder(Entry)


def encode(entry: Entry) -> bytes:
    return FRAME.wrap(msgspec.msgpack.encode(entry))


def decode(value: bytes | None) -> Entry | None:
    """None for a record that is no entry. Raises NewerFormatError, as skipping would diverge."""
    body = FRAME.unwrap(value)
    try:
        return None if body is None else _decoder.decode(body)
    except (ValueError, RecursionError) as error:
        if "unknown field" in str(error):  # only the settings forbid them
            raise NewerFormatError(
                f"the journal has a learning setting that this release lacks ({error}); "
                "upgrade stream-nb"
            ) from None
        return None
