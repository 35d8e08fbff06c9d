"""Each thread's working space, which all models share, and the extraction of features into it."""

import threading
from collections import deque
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from stream_nb.model.kernel import layout, quads
from stream_nb.model.kernel.features import extract_ahead
from stream_nb.model.kernel.layout import Events, Features
from stream_nb.model.kernel.lookup import FEATURES_AHEAD
from stream_nb.model.limits import MAX_FEATURES, MAX_TEXT_BYTES
from stream_nb.model.pages import zeros
from stream_nb.model.settings import CLASS_LIMIT

# Features extracted at a time. The first run is short, since the model waits for it; later ones
# are longer, since each change of run waits for the GIL.
_FIRST_RUN, _LONGEST_RUN = 8_000, 128_000
_MOST_FOUND = _LONGEST_RUN + MAX_FEATURES + FEATURES_AHEAD + 1
_SLOTS = 1 << (3 * MAX_FEATURES).bit_length()

Results = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]  # the first part of `Features`
_spare_results: deque[Results] = deque(maxlen=4)  # kept because fresh pages are slow


def _new_results() -> Results:
    return (
        np.zeros(1, layout.MADE),
        zeros(_LONGEST_RUN + 1, np.int64),
        zeros(_MOST_FOUND, layout.GROUP),
        zeros(_MOST_FOUND, layout.FOUND),
    )


def release(features: Features) -> None:
    """Give back what `Scratch.extract` returned. It must not be used again."""
    _spare_results.append(features[:4])


class Scratch(threading.local):
    """Sized for the largest event. Pages that no event reaches take no memory."""

    def __init__(self) -> None:
        self.features = Features(
            *_new_results(),
            bounds=zeros((2, MAX_TEXT_BYTES + 1), np.int32),
            tokens=zeros(MAX_FEATURES // 2, layout.TOKEN),
            seen=zeros(_SLOTS, np.uint32),
            seen_at=zeros(_SLOTS, np.uint32),
        )
        self.only_event: Events | None = None  # whose features `features` still holds
        self.work = layout.Work(
            groups=self.features.groups,
            found=self.features.found,
            places=zeros(_MOST_FOUND, layout.PLACE),
            tally=np.zeros(1, layout.TALLY),
            needs=np.zeros(1, layout.NEEDS),
            evidence=np.empty(4096),
            lanes=np.empty((layout.LANES, layout.TABLES * quads.padded(CLASS_LIMIT))),
        )

    def grow(self) -> None:
        self.work = self.work._replace(evidence=np.empty(2 * len(self.work.evidence)))

    def extract(self, scoring: int, events: Events) -> Features:
        """The features of the first events, as many as fit, for any thread to use."""
        features = self._borrow()
        extract_ahead.call(scoring, features, events, 0, _LONGEST_RUN)
        return features

    def runs(self, scoring: int, events: Events) -> Generator[Features, None, None]:
        """The features of the events in runs, each extracted while the one before is in use."""
        ready, spare, size = self._borrow(), self._borrow(), _FIRST_RUN
        has_more = extract_ahead.call(scoring, ready, events, 0, size)
        with ThreadPoolExecutor(1, "stream-nb-features") as helper:
            while has_more:
                row, size = ready.made[0].stop_row, min(2 * size, _LONGEST_RUN)
                coming = helper.submit(extract_ahead.call, scoring, spare, events, int(row), size)
                yield ready
                ready, spare, has_more = spare, ready, coming.result()
        yield ready
        release(ready)
        release(spare)

    def _borrow(self) -> Features:
        try:
            results = _spare_results.pop()
        except IndexError:
            results = _new_results()
        return Features(*results, *self.features[4:])


scratch = Scratch()
