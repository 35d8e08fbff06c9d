"""Runs a worker in a thread, so that one blocked inside a client cannot pass for alive."""

import sys
import threading
import traceback
from pathlib import Path

from stream_nb.errors import StreamNBError
from stream_nb.kafka.worker import Worker

_CHECK_SECONDS = 0.5
_CALLS_SHOWN = 5


class StuckError(StreamNBError):
    """The worker's thread is still blocked, so only ending the process ends it."""


def _whereabouts(thread: threading.Thread) -> str:
    frame = sys._current_frames().get(thread.ident or 0)
    calls = reversed(traceback.extract_stack(frame, _CALLS_SHOWN)) if frame else ()
    return " < ".join(f"{Path(call.filename).name}:{call.lineno}" for call in calls)


def supervise(worker: Worker, stuck_after: float) -> None:
    """Return or raise as `worker.run` does, or raise StuckError."""
    failures: list[BaseException] = []

    def run() -> None:
        try:
            worker.run()
        except BaseException as error:
            failures.append(error)

    thread = threading.Thread(target=run, name="worker", daemon=True)
    thread.start()
    # Silence is counted in checks, not by the clock: a process that was suspended is not stuck.
    last_heartbeat, silence = None, 0.0
    while thread.is_alive():
        thread.join(_CHECK_SECONDS)
        heartbeat = worker.metrics.last_heartbeat
        silence = silence + _CHECK_SECONDS if heartbeat == last_heartbeat else 0.0
        last_heartbeat = heartbeat
        if silence >= stuck_after and thread.is_alive():
            raise StuckError(
                f"the worker is stuck: no progress for {stuck_after:g} s, most likely in a call "
                f"to Kafka ({_whereabouts(thread)}). Nothing is lost; start it again"
            )
    if failures:
        raise failures[0]
