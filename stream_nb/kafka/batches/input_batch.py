"""One poll's messages as events, in columns. Row i is the i-th event."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from stream_nb.kafka.clients.base import Partition, Records, partition_runs
from stream_nb.pipeline.batch import Batch
from stream_nb.pipeline.engine import Engine
from stream_nb.pipeline.formats.decoder import Decoded, Decoder

_SAMPLE = 50  # messages whose size stands for that of all


@dataclass(frozen=True, slots=True)
class InputBatch:
    records: Records
    decoded: Decoded
    events: Batch
    topics: Sequence[str]
    partitions: Sequence[int]
    offsets: Sequence[int]

    @classmethod
    def read(cls, records: Records, decoder: Decoder, engine: Engine) -> "InputBatch":
        decoded = decoder.decode(records.values, records.keys, records.headers)
        events = engine.prepare(decoded.events, ids=decoded.ids, labels=decoded.labels)
        places: list[Sequence] = [records.topics, records.partitions, records.offsets]
        return cls(records, decoded, events, *map(decoded.per_row, places))

    def by_partition(self, rows: Sequence[int]) -> Iterator[tuple[Partition, Sequence[int]]]:
        """These ascending rows, cut wherever the partition changes."""
        for partition, run in partition_runs(pick(self.topics, rows), pick(self.partitions, rows)):
            yield partition, rows[run.start : run.stop]


def pick(column: Sequence, rows: Sequence[int]) -> list:
    """The items at these ascending, distinct positions."""
    if rows and rows[-1] - rows[0] == len(rows) - 1:
        picked = column[rows[0] : rows[-1] + 1]
        return picked if isinstance(picked, list) else list(picked)
    return [column[row] for row in rows]


def select(records: Records, indexes: Sequence[int]) -> Records:
    return Records(
        values=pick(records.values, indexes),
        keys=pick(records.keys, indexes),
        headers=pick(records.headers, indexes),
        topics=pick(records.topics, indexes),
        partitions=pick(records.partitions, indexes),
        offsets=pick(records.offsets, indexes),
        timestamps=lambda: pick(records.timestamps(), indexes),
    )


def cut(records: Records, most: int, usual_bytes: int) -> list[Records]:
    """The same messages, in parts of at most `most`, and fewer if they are large."""
    sample = records.values[:: 1 + len(records) // _SAMPLE]
    sample_bytes = sum(map(len, filter(None, sample)))
    size = max(1, min(most, usual_bytes * len(sample) // max(1, sample_bytes)))
    if len(records) <= size:
        return [records] if records else []
    everything = range(len(records))
    return [select(records, everything[start : start + size]) for start in everything[::size]]
