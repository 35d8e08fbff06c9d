"""What some arrivals brought about, in columns and in the order of their arrival."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stream_nb.kafka.late_labels.items import NAME, Items
from stream_nb.kafka.late_labels.matching import Kind, Outcome
from stream_nb.kafka.late_labels.pieces import Rows


@dataclass(frozen=True)
class Outcomes:
    kinds: np.ndarray
    events: Items
    labels: Items
    addresses: np.ndarray  # of the arrivals
    details: np.ndarray  # the `Outcome`, where it took a history to find

    def __len__(self) -> int:
        return len(self.kinds)

    def __getitem__(self, rows: Rows) -> "Outcomes":
        kinds = self.kinds[rows]
        if len(kinds) == len(self):  # rows ascend, so these are all of them
            return self
        events, labels = self.events[rows], self.labels[rows]
        return Outcomes(kinds, events, labels, self.addresses[rows], self.details[rows])

    @cached_property
    def names(self) -> list[str]:
        return self.labels.part(NAME).texts()

    @property
    def firsts(self) -> "Outcomes":
        """Those that give an event its first label."""
        return self[(self.kinds == Kind.MATCHED) | (self.kinds == Kind.WHOLE_EVENT)]

    @property
    def corrections(self) -> Sequence[Outcome]:
        return self.details[self.kinds == Kind.CORRECTED].tolist()
