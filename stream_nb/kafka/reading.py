"""Reading a partition up to a known offset, without waiting for ever."""

import time

from stream_nb.kafka.clients.errors import RetriableError

POLL_SECONDS = 0.05
# Well past the time for which a killed producer's transaction can hold a reader up.
_STALL_SECONDS = 60.0


class StallGuard:
    """Raises RetriableError when a reader has stood still for too long."""

    def __init__(self, topic: str) -> None:
        self._topic = topic
        self._position: int | None = None
        self._since = 0.0

    def check(self, position: int) -> None:
        now = time.monotonic()
        if position != self._position:
            self._position, self._since = position, now
        elif now - self._since > _STALL_SECONDS:
            raise RetriableError(f"reading {self._topic} has stalled at offset {position}")
