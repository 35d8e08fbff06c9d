"""Snapshots as ordinary model files, for backups, `inspect` and `snapshot import`."""

import re
from collections.abc import Iterable
from pathlib import Path

from stream_nb.errors import SettingsError
from stream_nb.kafka.snapshots.manifest import Manifest
from stream_nb.kafka.snapshots.retention import RECOVERY_SNAPSHOTS, last_of_each_day
from stream_nb.kafka.snapshots.store import Buffer
from stream_nb.model.atomic import remove_drafts, write_atomically


class SnapshotFolder:
    """Files are named `NAME-DAY-TIME-OFFSET.snapshot`. No other file is touched."""

    def __init__(self, path: str, name: str) -> None:
        self._path = Path(path)
        self._name = name
        self._pattern = re.compile(rf"{re.escape(name)}-(\d{{8}})-\d{{6}}-\d{{15,}}\.snapshot")
        try:
            self._path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise SettingsError(f"cannot use snapshot_dir {path}: {error.strerror}") from None

    def files(self) -> list[Path]:
        """Oldest first."""
        return sorted(path for path in self._path.iterdir() if self._pattern.fullmatch(path.name))

    def write(self, manifest: Manifest, parts: Iterable[Buffer]) -> None:
        stamp = f"{manifest.created_at:%Y%m%d-%H%M%S}-{manifest.progress.offset:015d}"
        remove_drafts(self._path, f"{self._name}-")
        write_atomically(self._path / f"{self._name}-{stamp}.snapshot", parts)
        files = self.files()
        daily = last_of_each_day((self._pattern.findall(path.name)[0], path) for path in files)
        for path in files[:-RECOVERY_SNAPSHOTS]:
            if path not in daily:
                path.unlink(missing_ok=True)
