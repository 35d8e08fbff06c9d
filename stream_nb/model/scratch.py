"""Each thread's working space, which all models share."""

import threading

import numpy as np

from stream_nb.model.kernel import layout
from stream_nb.model.limits import MAX_FEATURES, MAX_VALUES
from stream_nb.model.settings import CLASS_LIMIT


class Scratch(threading.local):
    """Sized for the largest event. Pages that no event reaches take no memory."""

    def __init__(self) -> None:
        self.work = layout.Work(
            tally=np.zeros(1, layout.TALLY),
            needs=np.zeros(1, layout.NEEDS),
            groups=np.empty(MAX_VALUES * layout.VIEWS, layout.GROUP),
            found=np.empty(MAX_FEATURES, layout.FOUND),
            tokens=np.empty(MAX_FEATURES // 2, layout.TOKEN),
            seen=np.empty(1 << (3 * MAX_FEATURES).bit_length(), np.uint32),
            evidence=np.empty(4096),
            lanes=np.empty((layout.LANES, layout.TABLES * CLASS_LIMIT)),
        )

    def grow(self) -> None:
        self.work = self.work._replace(evidence=np.empty(2 * len(self.work.evidence)))


scratch = Scratch()
