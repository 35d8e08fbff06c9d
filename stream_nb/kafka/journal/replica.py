"""One process's copy of the model, kept equal to the fold of the journal."""

import copy
import logging
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from stream_nb.errors import SnapshotError
from stream_nb.kafka.clients.base import Client, Partition, Reader
from stream_nb.kafka.clients.errors import MissingTopicError, RetriableError, TrimmedError
from stream_nb.kafka.journal import entries
from stream_nb.kafka.journal.fold import Fold
from stream_nb.kafka.journal.progress import Progress
from stream_nb.kafka.reading import POLL_SECONDS, StallGuard
from stream_nb.kafka.settings import NameSettings
from stream_nb.kafka.snapshots.manifest import Manifest, recovery_order
from stream_nb.kafka.snapshots.store import SnapshotStore
from stream_nb.model.core import Model
from stream_nb.pipeline.settings import PipelineSettings

log = logging.getLogger(__name__)

_REMEDY = "give the service a model with `stream-nb snapshot import`, or use another name"
# Entries from before its last batch that a sole worker may still have to read back.
_MOST_UNREAD = 32
_READ_BACK_SECONDS = 0.25


@dataclass
class Bookmark:
    """The journal offset at which the fold is the model as it was when this was made."""

    offset: int | None  # None until the worker's own entries have been read back
    is_void: bool = False  # they came back otherwise, so there is no such offset


class Replica:
    """Follows the journal, and restores from a snapshot whenever following is not enough.

    A sole worker learns its labels before they are in the journal, and says so with
    `run_ahead`. Its model is the fold again once exactly those entries have been read
    back. If they are aborted, or another entry comes first, the model is rebuilt.

    `tick` is called all through any long wait, and may raise to end it.
    """

    def __init__(
        self,
        client: Client,
        names: NameSettings,
        pipeline: PipelineSettings | None = None,
        tick: Callable[[], None] = lambda: None,
    ) -> None:
        self._client = client
        self._journal = Partition(names.journal, 0)
        self._store = SnapshotStore(client, names.snapshots, tick)
        self._pipeline = pipeline or PipelineSettings()
        self._tick = tick
        self._reader: Reader | None = None  # None while the fold cannot be trusted
        self._ahead: deque[bytes] = deque()
        self._most_ahead = 0
        self._bookmarks: dict[bytes, Bookmark] = {}  # by the key of the entry that each awaits
        self.fold = self._new_fold(Progress(journal_id=""), None)
        self.restored_from: Manifest | None = None
        self.is_speculating = False  # the model has learned labels that are not committed yet
        self.restores = 0
        self.bytes_read = 0

    @property
    def needs_restore(self) -> bool:
        return self._reader is None

    @property
    def is_exact(self) -> bool:
        """Whether the model is the fold at `fold.progress.offset`, with nothing ahead of it."""
        return self._reader is not None and not self._ahead

    @contextmanager
    def discarding_on_failure(self) -> Iterator[None]:
        """Around one transaction. If that fails while `is_speculating`, the model goes with it."""
        try:
            yield
        except BaseException:
            if self.is_speculating:
                self.discard()
            raise
        finally:
            self.is_speculating = False

    def run_ahead(self, committed: Mapping[bytes, entries.Entry], already_learned: int) -> None:
        """Take in our own entries, by record key, without waiting to read them back.

        The model has learned the first `already_learned` of them inline.
        """
        for index, entry in enumerate(committed.values()):
            if index < already_learned and isinstance(entry, entries.Learn):
                self.fold.note_learned(entry)
            else:
                self.fold.apply(entry)
        self._ahead.extend(committed)
        self._most_ahead = len(committed) + _MOST_UNREAD

    def bookmark(self) -> Bookmark:
        if self._ahead:
            return self._bookmarks.setdefault(self._ahead[-1], Bookmark(None))
        return Bookmark(self.fold.progress.offset, is_void=self.needs_restore)

    def discard(self) -> None:
        """The model may hold what the journal does not: the next call restores it."""
        self.close()
        self._ahead.clear()
        while self._bookmarks:
            self._bookmarks.popitem()[1].is_void = True

    def follow(self) -> None:
        """Apply every entry that has arrived."""
        # Snapshots, and so trimming, wait for what is read back: it must keep up with the writing.
        while self._read(_READ_BACK_SECONDS if len(self._ahead) > self._most_ahead else 0):
            self._tick()
        if self.fold.loss:
            self.discard()
        if self._reader is None:
            self.catch_up()

    def catch_up(self) -> None:
        """Apply the journal to its true end, which means waiting out open transactions."""
        end = self._client.spans([self._journal])[self._journal].end
        guard, restores = StallGuard(self._journal.topic), self.restores
        while self._reader is None or self._reader.position < end:
            self._tick()
            if self._reader is None:
                self._restore()
            else:
                self._read(POLL_SECONDS)
            if self._reader is not None:
                guard.check(self._reader.position)
            if self.fold.loss and self.restores == restores:
                self.discard()  # a later snapshot may hold what this fold lost
        if self.fold.loss:
            raise SnapshotError(f"{self.fold.loss}; {_REMEDY}")

    def lag(self) -> int:
        position = self._reader.position if self._reader else self.fold.progress.offset
        return max(0, self._client.spans([self._journal])[self._journal].end - position)

    def close(self) -> None:
        if self._reader is not None:
            self._reader.close()
            self._reader = None

    def _read(self, timeout: float) -> bool:
        """One poll. False if it gave nothing, or showed that a restore is needed."""
        if self._reader is None:
            return False
        try:
            records = self._reader.poll(timeout)
        except TrimmedError:
            log.warning("the journal was trimmed past this worker's place in it; restoring")
            self.discard()
            return False
        try:
            for key, value, offset in zip(
                records.keys, records.values, records.offsets, strict=True
            ):
                if not self._ahead:
                    self.fold.apply(entries.decode(value))
                elif key != self._ahead.popleft():
                    log.info("another writer's entry came before this worker's own; restoring")
                    self.discard()
                    return False
                elif key in self._bookmarks:
                    self._bookmarks.pop(key).offset = offset + 1
                self.fold.progress.offset = offset + 1
                self.bytes_read += len(value or b"")
        except BaseException:
            self.discard()  # the reader has moved past entries that were not applied
            raise
        return bool(records)

    def _restore(self) -> None:
        """Start again from the newest usable snapshot, or else from the journal's start."""
        topic = self._client.topics([self._journal.topic]).get(self._journal.topic)
        if topic is None:
            raise MissingTopicError(f"the journal {self._journal.topic} does not exist")
        # In this order: trimming follows a snapshot, so the list then holds one that is usable.
        start = self._client.spans([self._journal])[self._journal].start
        manifests = self._store.manifests()
        usable = [m for m in recovery_order(manifests, topic.id) if m.progress.offset >= start]
        if not any(self._restore_from(manifest) for manifest in usable):
            if start != self._client.spans([self._journal])[self._journal].start:
                raise RetriableError("the snapshots were replaced while they were being read")
            self.fold = self._new_fold(Progress(journal_id=topic.id, offset=start), None)
            self.restored_from = None
            if start > 0:
                self.fold.loss = f"{self._journal.topic} is trimmed and no snapshot is usable"
            elif any(m.progress.journal_id != topic.id for m in manifests):
                self.fold.loss = f"{self._journal.topic} was recreated after snapshots were made"
        self._reader = self._client.reader(self._journal, self.fold.progress.offset)
        self.restores += 1

    def _restore_from(self, manifest: Manifest) -> bool:
        try:
            model = Model.from_bytes(self._store.read(manifest))
        except SnapshotError as error:
            log.warning("passing over the snapshot %s: %s", manifest.id, error)
            return False
        self.fold = self._new_fold(copy.deepcopy(manifest.progress), model)
        self.restored_from = manifest
        log.info("restored the snapshot %s, at model_version %d", manifest.id, model.version)
        return True

    def _new_fold(self, progress: Progress, model: Model | None) -> Fold:
        return Fold(progress, model, self._load_snapshot, self._pipeline)

    def _load_snapshot(self, snapshot_id: str) -> Model:
        return Model.from_bytes(self._store.read_by_id(snapshot_id))
