"""One poll's messages as events, in columns. Row i is the i-th event."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from stream_nb.kafka.clients.base import Partition, Records
from stream_nb.pipeline.batch import Batch
from stream_nb.pipeline.engine import Engine
from stream_nb.pipeline.formats.decoder import Decoded, Decoder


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

    def by_partition(self, rows: list[int]) -> Iterator[tuple[Partition, list[int]]]:
        """The rows in their order, cut wherever the partition changes."""
        for topic, of_topic in groupby(rows, self.topics.__getitem__):
            for number, run in groupby(of_topic, self.partitions.__getitem__):
                yield Partition(topic, number), list(run)


def pick(column: Sequence, rows: Sequence[int]) -> list:
    """The items at these ascending, distinct positions."""
    if rows and rows[-1] - rows[0] == len(rows) - 1:
        return list(column[rows[0] : rows[-1] + 1])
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


def cut(records: Records, size: int) -> Iterator[Records]:
    """The same messages, in parts of at most `size`."""
    everything = range(len(records))
    for start in everything[::size]:
        yield records if len(records) <= size else select(records, everything[start : start + size])
