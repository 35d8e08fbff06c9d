"""Two things in a fetch response that stop kafka-python for good, and Java's client does not."""

from typing import Any

from kafka.consumer.fetcher import Fetcher
from kafka.record.default_records import DefaultRecordBatch


class TolerantRecords(Fetcher.PartitionRecords):
    def __init__(self, fetch_offset: int, partition: Any, records: Any, **options: Any) -> None:
        super().__init__(fetch_offset, partition, _Batches(records), **options)

    def _contains_abort_marker(self, batch: Any) -> bool:
        try:
            return super()._contains_abort_marker(batch)
        except StopIteration:  # compaction leaves control batches with no record in them
            return False


class _Batches:
    def __init__(self, records: Any) -> None:
        self._records = records

    def next_batch(self) -> Any:
        batch = self._records.next_batch()
        if isinstance(batch, DefaultRecordBatch):
            batch.__class__ = _Batch
        return batch


class _Batch(DefaultRecordBatch):
    __slots__ = ()

    def _read_msg(self: Any) -> Any:
        try:
            return super()._read_msg()
        except UnicodeDecodeError:  # brokers accept a header name that is not UTF-8
            self._buffer = _LenientBytes(self._buffer)
            record = super()._read_msg()
            record.headers.clear()  # as with the other client
            self._buffer = bytearray(self._buffer)
            return record


class _LenientBytes(bytearray):
    def __getitem__(self, index: Any) -> Any:
        item = super().__getitem__(index)
        return _LenientBytes(item) if isinstance(index, slice) else item

    def decode(self, encoding: str = "utf-8", errors: str = "replace") -> str:
        return super().decode(encoding, errors)
