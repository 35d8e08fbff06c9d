"""Runs the stages of a job side by side, each in its own thread, keeping the order."""

import gc
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

A = TypeVar("A")
B = TypeVar("B")

_IN_FLIGHT = 3  # items read but not yet finished: enough to keep every stage busy
_SWITCH_SECONDS = 0.0002
_OBJECTS_BETWEEN_COLLECTIONS = 100_000  # more than a batch makes, and those are freed by count


def run_stages(
    items: Iterable[A],
    work: Callable[[A], B],
    finish: Callable[[B], None],
    ease: Callable[[A], None] = lambda _: None,
) -> None:
    """`finish(work(item))` for each item, while this thread draws the next.

    While `work` is behind, this thread first calls `ease(item)`, to do a part of it.

    An item is finished as soon as it can be, even while `items` is waiting for input. If `items`
    raises, KeyboardInterrupt included, what it gave before is still finished. If a stage raises,
    no later item passes that stage.
    """

    def work_after(item: A, previous: Future[B] | None) -> B:
        if previous is not None:
            previous.result()
        return work(item)

    def finish_after(worked: Future[B], previous: Future[None] | None) -> None:
        if previous is not None:
            previous.result()
        finish(worked.result())

    waiting: deque[Future[None]] = deque()
    worked, finished = None, None
    with _tuned_interpreter(), ThreadPoolExecutor(1) as finisher, ThreadPoolExecutor(1) as worker:
        try:
            for item in items:
                if worked and is_queued(worked):
                    ease(item)
                worked = worker.submit(work_after, item, worked)
                finished = finisher.submit(finish_after, worked, finished)
                waiting.append(finished)
                while len(waiting) >= _IN_FLIGHT or (waiting and waiting[0].done()):
                    waiting.popleft().result()
        finally:
            if finished is not None:
                finished.result()


def is_queued(task: Future) -> bool:
    return not (task.running() or task.done())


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
