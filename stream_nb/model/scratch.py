"""Each thread's working space, which all models share, and the extraction of features into it."""

import threading
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from stream_nb.model.kernel import layout, quads
from stream_nb.model.kernel.features import extract_ahead
from stream_nb.model.kernel.layout import Events, Features
from stream_nb.model.kernel.lookup import FEATURES_AHEAD
from stream_nb.model.limits import MAX_FEATURES, MAX_TEXT_BYTES
from stream_nb.model.settings import CLASS_LIMIT

# Features extracted at a time. The first run is short, since the model waits for it; later ones
# are longer, since each change of run waits for the GIL.
_FIRST_RUN, _LONGEST_RUN = 8_000, 128_000


def _new_features() -> Features:
    most = _LONGEST_RUN + MAX_FEATURES + FEATURES_AHEAD + 1
    slots = 1 << (3 * MAX_FEATURES).bit_length()
    return Features(
        made=np.zeros(1, layout.MADE),
        group_edges=np.empty(_LONGEST_RUN + 1, np.int64),
        groups=np.empty(most, layout.GROUP),
        found=np.empty(most, layout.FOUND),
        bounds=np.empty((2, MAX_TEXT_BYTES + 1), np.int32),
        tokens=np.empty(MAX_FEATURES // 2, layout.TOKEN),
        seen=np.empty(slots, np.uint32),
        seen_at=np.empty(slots, np.uint32),
    )


class Scratch(threading.local):
    """Sized for the largest event. Pages that no event reaches take no memory."""

    def __init__(self) -> None:
        self.features, self._next_features = _new_features(), _new_features()
        self.extracted: tuple[object, Events] | None = None  # what `features` holds, and for whom
        self.work = layout.Work(
            groups=self.features.groups,
            found=self.features.found,
            places=np.empty(len(self.features.found), layout.PLACE),
            tally=np.zeros(1, layout.TALLY),
            needs=np.zeros(1, layout.NEEDS),
            evidence=np.empty(4096),
            lanes=np.empty((layout.LANES, layout.TABLES * quads.padded(CLASS_LIMIT))),
        )

    def grow(self) -> None:
        self.work = self.work._replace(evidence=np.empty(2 * len(self.work.evidence)))

    def extract(self, scoring: int, events: Events) -> None:
        """Fill `features` with those of the first events, as many as fit."""
        extract_ahead.call(scoring, self.features, events, 0, _LONGEST_RUN)

    def runs(self, scoring: int, events: Events) -> Generator[Features, None, None]:
        """The features of the events in runs, each extracted while the one before is in use."""
        ready, spare, size = self.features, self._next_features, _FIRST_RUN
        has_more = extract_ahead.call(scoring, ready, events, 0, size)
        with ThreadPoolExecutor(1, "stream-nb-features") as helper:
            while has_more:
                row, size = ready.made[0].stop_row, min(2 * size, _LONGEST_RUN)
                coming = helper.submit(extract_ahead.call, scoring, spare, events, int(row), size)
                yield ready
                ready, spare, has_more = spare, ready, coming.result()
        yield ready


scratch = Scratch()
