"""Tell of connection failures now and then. The libraries report every attempt."""

import logging
import time

log = logging.getLogger(__name__)

_REPEAT_SECONDS = 30


class OutageLog:
    def __init__(self) -> None:
        self._quiet_until = 0.0

    def warn(self, message: str) -> None:
        if time.monotonic() >= self._quiet_until:
            self._quiet_until = time.monotonic() + _REPEAT_SECONDS
            log.warning("Kafka: %s", message)
