"""Runs the stages of a job side by side, keeping the order."""

import gc
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

A = TypeVar("A")
B = TypeVar("B")

_IN_FLIGHT = 4  # items read but not yet finished: enough to keep every stage busy
_SWITCH_SECONDS = 0.0002
_OBJECTS_BETWEEN_COLLECTIONS = 100_000  # more than a batch makes, and those are freed by count


def run_stages(
    items: Iterable[A],
    prepare: Callable[[A], None],
    work: Callable[[A], B],
    finish: Callable[[B], None],
) -> None:
    """`prepare(item)` and then `finish(work(item))` for each item, while this thread draws more.

    Two threads each take an item through all three, and take turns at `work` and at `finish`. So
    the cores share the load whichever stage is the longest.

    An item is finished as soon as it can be, even while `items` is waiting for input. If `items`
    raises, KeyboardInterrupt included, what it gave before is still finished. If a stage raises,
    no later item passes that stage.
    """

    def carry(item: A, worked: Future[None], before: tuple[Future[None], Future[None]]) -> None:
        try:
            prepare(item)
            before[0].result()
            result = work(item)
        except BaseException as error:
            worked.set_exception(error)
            raise
        worked.set_result(None)
        before[1].result()
        finish(result)

    waiting: deque[Future[None]] = deque()
    nothing: Future[None] = Future()
    nothing.set_result(None)
    last = nothing, nothing  # when the latest item has been worked on, and finished
    with _tuned_interpreter(), ThreadPoolExecutor(2) as threads:
        try:
            for item in items:
                worked: Future[None] = Future()
                last = worked, threads.submit(carry, item, worked, last)
                waiting.append(last[1])
                while len(waiting) >= _IN_FLIGHT or (waiting and waiting[0].done()):
                    waiting.popleft().result()
        finally:
            last[1].result()


@contextmanager
def collector_paused() -> Iterator[None]:
    """A batch's objects are freed by count. Walking them as they pile up took a third of a batch.

    Unlike a higher threshold, a pause leaves other code's cycles to be collected promptly.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


@contextmanager
def quick_handovers() -> Iterator[None]:
    """By default the compiled loop waits 5 ms for the GIL each time that it stops."""
    interval = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_SECONDS)
    try:
        yield
    finally:
        sys.setswitchinterval(interval)


@contextmanager
def _tuned_interpreter() -> Iterator[None]:
    """By default the collector walks each batch."""
    thresholds = gc.get_threshold()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        with quick_handovers():
            yield
    finally:
        gc.set_threshold(*thresholds)
