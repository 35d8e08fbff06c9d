"""How far a fold has come. A snapshot stores this beside the model."""

import msgspec

from stream_nb.kafka.journal.entries import Position


class Progress(msgspec.Struct, kw_only=True):
    """All of a fold's state but the model."""

    journal_id: str
    offset: int = 0  # every entry before this has been applied
    marks: dict[str, Position] = {}  # the last position learned from each source
    starts: dict[str, int] | None = None
    base: str | None = None  # the imported snapshot that the model descends from
    skipped: int = 0  # labels and records that could not be applied
