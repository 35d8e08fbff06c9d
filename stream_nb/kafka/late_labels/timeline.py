"""Which records of a pending partition have expired, and since when.

Only the records themselves decide it, never this machine's clock. So a worker that lags or was
down expires nothing early, and one that reads the partition again finds the same history.
"""

from bisect import bisect_right
from collections import deque
from operator import attrgetter
from typing import NamedTuple

from stream_nb.kafka.late_labels.pending import Heartbeat, Record


class Point(NamedTuple):
    """The start of a record: in the topic, and in the spool."""

    offset: int
    address: int


_ORIGIN = Point(0, 0)
_address = attrgetter("address")


class Timeline:
    def __init__(self) -> None:
        self._epochs: deque[tuple[int, Point]] = deque()  # records that share a due time
        self._read_until: dict[str, int] = {}
        # From each point in the first list on, the cut stood at that in the second.
        self._moved_at, self._cuts = [_ORIGIN], [_ORIGIN]
        self.cut = _ORIGIN  # all before this has expired

    def note(self, record: Record, point: Point) -> None:
        epochs = self._epochs
        if not epochs or record.due > epochs[-1][0]:
            epochs.append((record.due, point))
        if isinstance(record, Heartbeat):
            complete_until = self._hear(record)
            while len(epochs) > 1 and epochs[0][0] <= complete_until:
                epochs.popleft()
                self.cut = epochs[0][1]
            if self.cut != self._cuts[-1]:
                self._moved_at.append(point)
                self._cuts.append(self.cut)

    def overlapped(self, one: int, other: int) -> bool:
        """Whether the earlier of two items, by address, was still waiting when the later came."""
        earlier, later = (one, other) if one < other else (other, one)
        if earlier >= self.cut.address:
            return True
        move = bisect_right(self._moved_at, later, key=_address) - 1
        return earlier >= self._cuts[max(move, 0)].address

    def forget(self, offset: int) -> Point:
        """Keep only what the records from `offset` on can have met. Returns where that begins."""
        move = max(bisect_right(self._moved_at, offset - 1, key=attrgetter("offset")) - 1, 0)
        del self._moved_at[:move], self._cuts[:move]
        return self._cuts[0]

    def _hear(self, heartbeat: Heartbeat) -> int:
        known, news = self._read_until, heartbeat.read_until
        self._read_until = {
            source: max(known.get(source, 0), news.get(source, 0)) for source in heartbeat.sources
        }
        return min(self._read_until.values(), default=0)
