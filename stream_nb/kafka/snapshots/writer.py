"""Decides when a worker snapshots, and does the slow part in a thread."""

import copy
import logging
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from stream_nb.errors import StreamNBError
from stream_nb.kafka.clients.base import Client
from stream_nb.kafka.journal.progress import Progress
from stream_nb.kafka.journal.replica import Bookmark, Replica
from stream_nb.kafka.settings import ServiceSettings
from stream_nb.kafka.snapshots.folder import SnapshotFolder
from stream_nb.kafka.snapshots.keeper import Keeper
from stream_nb.kafka.snapshots.manifest import Manifest
from stream_nb.model.settings import parse_size
from stream_nb.model.snapshot import Frozen
from stream_nb.pipeline.metrics.recorder import Metrics

log = logging.getLogger(__name__)

_RETRY_SECONDS = 30.0
_ABANDON_SECONDS = 5.0
_QUICKLY_COPIED_BYTES = 16_000_000


class _Draft(NamedTuple):
    model: Frozen
    progress: Progress
    bookmark: Bookmark


class _Abandoned(Exception):
    pass


def _give_up() -> None:
    raise _Abandoned


class SnapshotWriter:
    """A failure here loses nothing, since the journal stays: it is logged and tried again."""

    def __init__(
        self, client: Client, service: ServiceSettings, replica: Replica, metrics: Metrics
    ) -> None:
        self._replica = replica
        self._metrics = metrics
        self._interval = service.snapshot_interval
        self._growth = parse_size(service.snapshot_growth)
        self._on_progress: Callable[[], None] = lambda: None
        self._keeper = Keeper(client, service, lambda: self._on_progress())
        folder = service.snapshot_dir
        self.folder = SnapshotFolder(folder, service.name) if folder else None
        self._draft: _Draft | None = None
        self._room_maker = ThreadPoolExecutor(1, "snapshot-room")
        self._room: Future[np.ndarray] | None = None
        self._thread: threading.Thread | None = None
        self._saved_offset = 0
        self._saved_at = time.time()
        self._bytes_at_save = 0
        self._not_before = 0.0

    def note_existing(self, manifest: Manifest) -> None:
        """Count from this snapshot, so that frequent restarts do not put the next one off."""
        if manifest.progress.offset > self._saved_offset:
            self._saved_offset = manifest.progress.offset
            self._saved_at = min(manifest.created, time.time())
            self._metrics.snapshot(manifest.created)

    def write_if_due(self, is_owner: bool) -> None:
        """Call between batches. Only copying the model holds the caller up."""
        size = self._replica.fold.model.size_bytes
        if not (is_owner and not self._draft and self._is_due()):
            self._room = None
        elif size < _QUICKLY_COPIED_BYTES:
            self._draft = self._copy_fold()
        elif self._room is None:  # the copy waits until its pages have been touched elsewhere
            self._room = self._room_maker.submit(lambda: np.ones(size, np.uint8))
        elif self._room.done():
            self._draft = self._copy_fold(self._room.result())
        # Under load a sole worker is always ahead of the journal, so its copy waits for an offset.
        if self._draft and self._draft.bookmark.is_void:
            self._draft = None
        elif self._draft and self._draft.bookmark.offset is not None:
            self._begin(self._draft)

    def write_last(self) -> None:
        """Save what is unsaved, and wait."""
        self._draft = None
        self.wait()
        if self._replica.is_exact and self._has_news():
            self._begin(self._copy_fold())
            self.wait()

    def wait(self) -> None:
        """For a worker that is ending: from here on, the upload's progress is its heartbeat."""
        self._on_progress = self._metrics.heartbeat
        if self._thread:
            self._thread.join()

    def abandon(self) -> None:
        """For a worker that failed: end any upload at its next step."""
        self._on_progress = _give_up
        if self._thread:
            self._thread.join(_ABANDON_SECONDS)

    def _is_due(self) -> bool:
        if not self._has_news() or time.monotonic() < self._not_before:
            return False
        if self._thread and self._thread.is_alive():
            return False
        grown = self._replica.bytes_read - self._bytes_at_save >= self._growth
        return grown or time.time() - self._saved_at >= self._interval

    def _has_news(self) -> bool:
        return self._replica.fold.progress.offset > self._saved_offset

    def _copy_fold(self, room: np.ndarray | None = None) -> _Draft:
        fold = self._replica.fold
        progress = copy.deepcopy(fold.progress)
        return _Draft(fold.model.freeze(room), progress, self._replica.bookmark())

    def _begin(self, draft: _Draft) -> None:
        assert draft.bookmark.offset is not None
        draft.progress.offset = draft.bookmark.offset
        manifest = Manifest.new(draft.model.version, draft.progress)
        job = (manifest, draft.model, self._replica.bytes_read)
        self._draft = None
        self._thread = threading.Thread(target=self._write, args=job, name="snapshot", daemon=True)
        self._thread.start()

    def _write(self, manifest: Manifest, frozen: Frozen, bytes_read: int) -> None:
        parts = frozen.parts()
        with self._tolerating("write a snapshot"):
            self._keeper.save(manifest, parts)
            self._saved_offset, self._saved_at = manifest.progress.offset, manifest.created
            self._bytes_at_save = bytes_read
            self._metrics.snapshot(manifest.created)
        if self.folder:
            with self._tolerating("write to snapshot_dir"):
                self.folder.write(manifest, parts)
        with self._tolerating("trim the journal and the snapshots"):
            self._keeper.trim(manifest.progress.journal_id)

    @contextmanager
    def _tolerating(self, what: str) -> Iterator[None]:
        try:
            yield
        except _Abandoned:
            pass
        except (StreamNBError, OSError) as error:
            log.error("could not %s, and will try again: %s", what, error)
            self._not_before = time.monotonic() + min(self._interval, _RETRY_SECONDS)
