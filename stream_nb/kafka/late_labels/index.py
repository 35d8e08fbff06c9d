"""Finds spooled items by the hash of their id, a whole batch at a time.

Each batch is sorted into a run, and runs of like size are merged. Embedded databases do the
same job one key at a time, which costs as much as predicting the event did.
"""

import mmap
import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np

from stream_nb.kafka.late_labels.spool import scratch_file

# Entries are the columns of an int64 array with these rows.
KEY, ADDRESS, SIZE = range(3)
NO_ENTRIES = np.empty((3, 0), np.int64)

_IN_MEMORY = 1 << 13  # a run with more entries goes to disk
_BLOCK = 1 << 17  # entries that are mapped or merged at a time, which keeps memory flat
_LARGEST_RUN = 1 << 24  # merging holds predictions up, so it stops at about a second's work


class _Run:
    """Entries sorted by key, then by address. Large runs are blocks in a file."""

    def __init__(self, blocks: Iterable[np.ndarray], folder: str | None, on_disk: bool) -> None:
        self._file = scratch_file(folder) if on_disk else None
        self._held = NO_ENTRIES
        self._places: list[tuple[int, int]] = []  # each block's offset in the file, and its count
        self.first_keys: list[int] = []
        self.count = self.last_address = 0
        for block in blocks:
            if block.size:
                self._append(block)

    def between(self, low: int, high: int) -> Iterator[np.ndarray]:
        """The entries whose keys are from `low` to `high`."""
        first, last = np.searchsorted(self.first_keys, [low, high], "right").tolist()
        for number in range(max(first - 1, 0), last):
            block = self._block(number)
            keys = block[KEY]
            yield block[:, keys.searchsorted(low) : keys.searchsorted(high, "right")]

    def find(self, keys: np.ndarray, most: int) -> Iterator[np.ndarray]:
        edges = [*keys.searchsorted(self.first_keys).tolist(), len(keys)]
        for number, (start, stop) in enumerate(pairwise(edges)):
            if start < stop:
                yield _find_in(self._block(number), keys[start:stop], most)

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _append(self, block: np.ndarray) -> None:
        self.first_keys.append(int(block[KEY, 0]))
        self.count += block.shape[1]
        self.last_address = max(self.last_address, int(block[ADDRESS].max()))
        if self._file is None:
            self._held = block
            return
        offset = self._file.seek(-self._file.tell() % mmap.ALLOCATIONGRANULARITY, os.SEEK_CUR)
        self._places.append((offset, block.shape[1]))
        self._file.write(np.ascontiguousarray(block).data)
        self._file.flush()

    def _block(self, number: int) -> np.ndarray:
        """It stays mapped only for as long as the caller holds it."""
        if self._file is None:
            return self._held
        offset, count = self._places[number]
        size = 3 * count * NO_ENTRIES.itemsize
        mapped = mmap.mmap(self._file.fileno(), size, access=mmap.ACCESS_READ, offset=offset)
        return np.frombuffer(mapped, np.int64).reshape(3, count)


def _find_in(block: np.ndarray, keys: np.ndarray, most: int) -> np.ndarray:
    known = block[KEY]
    stops = known.searchsorted(keys, "right")
    present = known[stops - 1] == keys
    keys, stops = keys[present], stops[present]
    counts = np.minimum(stops - known.searchsorted(keys), most)
    places = np.repeat(stops - counts.cumsum(), counts) + np.arange(counts.sum())
    return block.take(places, axis=1)


def _by_key(parts: Sequence[np.ndarray]) -> np.ndarray:
    entries = np.concatenate([NO_ENTRIES, *parts], axis=1)
    return entries.take(entries[KEY].argsort(kind="stable"), axis=1)


def _merged(runs: Sequence[_Run], blocks: int) -> Iterator[np.ndarray]:
    """Hashes are spread evenly, so equal ranges of keys make blocks of about equal size."""
    edges = [2**64 * number // blocks - 2**63 for number in range(blocks + 1)]
    for low, high in pairwise(edges):
        yield _by_key([part for run in runs for part in run.between(low, high - 1)])


class Index:
    """Entries must be added in the order of their addresses."""

    def __init__(self, folder: str | None) -> None:
        self._folder = folder
        self._runs: list[_Run] = []  # oldest first
        self._start = 0

    def add(self, entries: np.ndarray) -> None:
        count = entries.shape[1]
        if not count:
            return
        runs = [_Run([_by_key([entries])], None, on_disk=False)]
        while self._runs and self._runs[-1].count <= min(2 * count, _LARGEST_RUN - count):
            runs.insert(0, self._runs.pop())
            count += runs[0].count
        blocks = (
            block.compress(block[ADDRESS] >= self._start, axis=1)
            for block in _merged(runs, -(-count // _BLOCK))
        )
        self._runs.append(_Run(blocks, self._folder, on_disk=count > _IN_MEMORY))
        for run in runs:
            run.close()

    def find(self, keys: np.ndarray, most: int) -> np.ndarray:
        """The entries under these sorted, distinct keys: at least the `most` newest of each."""
        parts = [part for run in self._runs for part in run.find(keys, most)]
        entries = np.concatenate([NO_ENTRIES, *parts], axis=1)
        return entries.compress(entries[ADDRESS] >= self._start, axis=1)

    def drop_before(self, address: int) -> None:
        self._start = address
        while self._runs and self._runs[0].last_address < address:
            self._runs.pop(0).close()

    def close(self) -> None:
        while self._runs:
            self._runs.pop().close()
