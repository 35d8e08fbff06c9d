"""What every file format is read into."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from stream_nb.errors import StreamNBError


class FileError(StreamNBError, ValueError):
    """The file cannot be read any further. Chunks given before this are good."""


@dataclass
class Chunk:
    """A run of events, with the places between them that could not be read."""

    events: list[dict[str, Any]] = field(default_factory=list)
    lines: Sequence[int] = ()  # where each event starts, from 1
    bad: dict[int, str] = field(default_factory=dict)  # line -> reason
    notes: list[str] = field(default_factory=list)  # guesses that the user should know of
    columns: Sequence[str] = ()  # a table's header; JSON has none
    unit: str = "line"  # a JSON array is often one line, so there the numbers count items
