"""Scratch storage on disk. Its files have no name: nobody else can open them, and they
vanish with the process, however it ends."""

import os
import tempfile
from bisect import bisect_right
from typing import BinaryIO

import numpy as np

from stream_nb.kafka.late_labels.pieces import Pieces

_OPEN_FILES = 10_240  # the most that macOS grants
_SMALLEST_SEGMENT = 16 << 20
_NEAR = 1024  # bytes that are quicker to read past than to skip
_SEGMENT_SHARE = 4  # a segment grows to a quarter of the whole, so that open files stay few


def scratch_file(folder: str | None) -> BinaryIO:
    return tempfile.TemporaryFile(dir=folder, prefix="stream-nb-")


def allow_many_files() -> None:
    """Each pending partition holds some tens open, and the usual soft limit is 1,024."""
    import resource  # not on Windows, where the rest of the service still runs

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(_OPEN_FILES, hard)
    if 0 <= soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


class Spool:
    """Bytes that are appended at one end and dropped at the other. An address never changes."""

    def __init__(self, folder: str | None) -> None:
        self._folder = folder
        self._starts: list[int] = []
        self._files: list[BinaryIO] = []
        self.end = 0

    def append(self, data: bytes) -> None:
        if not data:
            return
        if not self._files or self._is_segment_full():
            self._files.append(scratch_file(self._folder))
            self._starts.append(self.end)
        self._files[-1].write(data)
        self._files[-1].flush()
        self.end += len(data)

    def read(self, address: int, most: int) -> bytes:
        """Stops early where one `append` ended, if that was the end of a segment."""
        segment = bisect_right(self._starts, address) - 1
        return os.pread(self._files[segment].fileno(), most, address - self._starts[segment])

    def read_many(self, addresses: np.ndarray, sizes: np.ndarray) -> Pieces:
        """The addresses must ascend. Near neighbours share one read."""
        if not len(addresses):
            return Pieces.empty(0)
        segments = np.searchsorted(self._starts, addresses, "right") - 1
        stops = addresses + sizes
        is_apart = (addresses[1:] - stops[:-1] > _NEAR) | (segments[1:] != segments[:-1])
        is_first, is_last = np.append(True, is_apart), np.append(is_apart, True)
        lengths = stops[is_last] - addresses[is_first]
        files = np.array([file.fileno() for file in self._files])[segments[is_first]]
        offsets = addresses[is_first] - np.array(self._starts)[segments[is_first]]
        data = b"".join(map(os.pread, files.tolist(), lengths.tolist(), offsets.tolist()))
        starts = addresses + (lengths.cumsum() - stops[is_last])[is_first.cumsum() - 1]
        return Pieces(np.frombuffer(data, np.uint8), starts, sizes)

    def drop_before(self, address: int) -> None:
        while self._files and [*self._starts, self.end][1] <= address:
            self._files.pop(0).close()
            del self._starts[0]

    def close(self) -> None:
        self.drop_before(self.end)

    def _is_segment_full(self) -> bool:
        room = max(_SMALLEST_SEGMENT, (self.end - self._starts[0]) // _SEGMENT_SHARE)
        return self.end - self._starts[-1] >= room
