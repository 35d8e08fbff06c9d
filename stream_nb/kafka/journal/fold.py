"""The model as a deterministic function of the journal. Nothing here talks to Kafka."""

import logging
from collections.abc import Callable

from stream_nb.errors import SettingsError, SnapshotError
from stream_nb.kafka.journal.entries import (
    Advance,
    Base,
    Correct,
    Entry,
    Learn,
    Position,
    Retune,
    Start,
)
from stream_nb.kafka.journal.progress import Progress
from stream_nb.model.core import Model
from stream_nb.pipeline.engine import Engine
from stream_nb.pipeline.settings import PipelineSettings

log = logging.getLogger(__name__)

NOTHING_LEARNED: Position = (-1, 0)


class Fold:
    """Applying an entry never fails for its content: what cannot be used is counted."""

    def __init__(
        self,
        progress: Progress,
        model: Model | None,
        load_snapshot: Callable[[str], Model],
        pipeline: PipelineSettings,
    ) -> None:
        self.progress = progress
        self._load_snapshot = load_snapshot
        self._pipeline = pipeline
        self._engine = None if model is None else Engine(model, pipeline)
        # Why there is no model although there should be. Only an imported base ends this.
        self.loss: str | None = None

    @property
    def has_model(self) -> bool:
        return self._engine is not None

    @property
    def engine(self) -> Engine:
        if self._engine is None:
            raise SnapshotError(self.loss or "the service has no model yet: its journal is empty")
        return self._engine

    @property
    def model(self) -> Model:
        return self.engine.model

    def mark(self, source: str) -> Position:
        return self.progress.marks.get(source, NOTHING_LEARNED)

    def note_learned(self, entry: Learn | Correct) -> None:
        self.progress.marks[entry.source] = entry.position

    def apply(self, entry: Entry | None) -> None:
        match entry:
            case Learn() | Correct():
                self._learn(entry)
            case Advance():
                for name, position in entry.marks.items():
                    self.progress.marks[name] = max(self.mark(name), position)
            case Base():
                self._rebase(entry)
            case Retune():
                self._retune(entry)
            case Start():
                if self.progress.starts is None:
                    self.progress.starts = entry.offsets
            case None:
                log.warning("skipped a record in the journal that is not an entry")
                self.progress.skipped += 1

    def _learn(self, entry: Learn | Correct) -> None:
        mark = self.mark(entry.source)
        if entry.position <= mark:
            return
        self.note_learned(entry)
        if self._engine is None:
            return
        if isinstance(entry, Learn):
            self.progress.skipped += self._engine.learn(*entry.after(mark))
        elif not self._engine.correct(entry.event, entry.old, entry.new, entry.old_event):
            self.progress.skipped += 1

    def _rebase(self, entry: Base) -> None:
        if entry.snapshot is None:
            if not self.has_model and self.loss is None:
                self._engine = Engine(Model(entry.settings), self._pipeline)
            return
        # The marks stay: a rollback must not let input that is read again be learned again.
        try:
            self._engine = Engine(self._load_snapshot(entry.snapshot), self._pipeline)
        except SnapshotError as error:
            self._engine, self.loss = None, f"the imported model is lost ({error})"
        else:
            self.loss = None
            log.info("switched to the imported snapshot %s", entry.snapshot)
        self.progress.base = entry.snapshot

    def _retune(self, entry: Retune) -> None:
        if self._engine is None:
            return
        try:
            self._engine = Engine(self.model.with_settings(entry.settings), self._pipeline)
        except SettingsError as error:
            log.warning("skipped a change of settings: %s", error)
            self.progress.skipped += 1
