"""Lets a sole worker learn what a stage journals while the transaction is still under way."""

from concurrent.futures import Executor, Future
from contextlib import ExitStack

from stream_nb.kafka.batches.outbox import Outbox
from stream_nb.kafka.journal.entries import Correct, Entry, Learn
from stream_nb.kafka.journal.replica import Replica
from stream_nb.pipeline.stages import quick_handovers

_FEWEST_LABELS = 1000  # fewer save too little time to risk a restore for


class HeadStart(ExitStack):
    """Learns the entries that `outbox` gains from now on, in order. Closing waits for the model.

    They move the fold's marks, so `Replica.run_ahead` passes over them after the commit.
    """

    def __init__(self, replica: Replica, outbox: Outbox, model_thread: Executor) -> None:
        super().__init__()
        self._replica = replica
        self._outbox = outbox
        self._model_thread = model_thread
        self._taken = len(outbox.entries)

    def learn(self) -> None:
        entries = list(self._outbox.entries.values())[self._taken :]
        if sum(len(each.labels) for each in entries if isinstance(each, Learn)) < _FEWEST_LABELS:
            return
        self._taken += len(entries)
        self._replica.is_speculating = True
        self.enter_context(quick_handovers())
        self.callback(Future.result, self._model_thread.submit(self._apply, entries))

    def _apply(self, entries: list[Entry]) -> None:
        for entry in entries:
            if isinstance(entry, Learn | Correct):
                self._replica.fold.apply(entry)
