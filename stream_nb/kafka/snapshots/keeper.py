"""Saves one snapshot, then trims the two topics to what is still needed."""

import logging
import time
from collections.abc import Callable, Sequence

from stream_nb.errors import SnapshotError
from stream_nb.kafka.clients.base import Client, Partition
from stream_nb.kafka.settings import NameSettings
from stream_nb.kafka.snapshots.manifest import Manifest, recovery_order
from stream_nb.kafka.snapshots.retention import RECOVERY_SNAPSHOTS, kept_snapshots, plan_trim
from stream_nb.kafka.snapshots.store import Buffer, SnapshotStore

log = logging.getLogger(__name__)


class Keeper:
    """The numbered steps are those of docs/guarantees.md."""

    def __init__(
        self, client: Client, names: NameSettings, tick: Callable[[], None] = lambda: None
    ) -> None:
        self._client = client
        self._journal = Partition(names.journal, 0)
        self._store = SnapshotStore(client, names.snapshots, tick)
        self._read_back: dict[int, bool] = {}  # by end_offset, which tells copies apart

    def save(self, manifest: Manifest, parts: Sequence[Buffer]) -> None:
        """1. Write the chunks. 2. Write the manifest."""
        written = self._store.write(manifest, parts)
        log.info(
            "wrote the snapshot %s: model_version %d, %d bytes",
            written.id,
            written.model_version,
            written.size,
        )

    def trim(self, journal_id: str) -> None:
        # 3. Read back the newest three.
        manifests = self._store.manifests()
        recovery = self._recovery_snapshots(recovery_order(manifests, journal_id))
        if len(recovery) < RECOVERY_SNAPSHOTS:
            return
        # 4. Trim the journal to the oldest of them.
        self._client.delete_records(self._journal, recovery[-1].progress.offset)
        # 5. Move older snapshots that are kept to the end of their topic.
        intact = [m for m in manifests if self._read_back.get(m.end_offset, True)]
        kept = kept_snapshots(intact, recovery, time.time())
        plan = plan_trim(kept, recovery, self._store.span().start)
        if not all(map(self._move, plan.move)):
            return
        # 6. Trim the snapshot topic.
        self._store.trim(plan.before)
        self._read_back = {at: ok for at, ok in self._read_back.items() if at > plan.before}

    def _recovery_snapshots(self, folds: Sequence[Manifest]) -> list[Manifest]:
        by_offset: dict[int, Manifest] = {}
        for manifest in folds:
            if len(by_offset) == RECOVERY_SNAPSHOTS:
                break
            if manifest.progress.offset not in by_offset and self._is_intact(manifest):
                by_offset[manifest.progress.offset] = manifest
        return list(by_offset.values())

    def _move(self, manifest: Manifest) -> bool:
        """False if a good snapshot has no good copy yet."""
        try:
            return self._is_intact(self._store.write(manifest, self._store.chunks(manifest)))
        except SnapshotError as error:
            log.warning("dropping the snapshot %s: %s", manifest.id, error)
            return True

    def _is_intact(self, manifest: Manifest) -> bool:
        if manifest.end_offset not in self._read_back:
            try:
                self._store.verify(manifest)
            except SnapshotError as error:
                log.warning("the snapshot %s is of no use: %s", manifest.id, error)
                self._read_back[manifest.end_offset] = False
            else:
                self._read_back[manifest.end_offset] = True
        return self._read_back[manifest.end_offset]
