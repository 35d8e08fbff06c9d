"""Writes an outbox and its input offsets together or not at all."""

import uuid
from collections.abc import Mapping
from contextlib import suppress

from stream_nb.kafka.batches.outbox import Outbox
from stream_nb.kafka.clients.base import BATCH_BYTES, Client, Partition, Producer
from stream_nb.kafka.clients.errors import (
    AbortableError,
    ClientError,
    ProducerLostError,
    RetriableError,
    TooLargeError,
)
from stream_nb.kafka.topics import Rules


class Transactions:
    """The numbered steps are those of docs/guarantees.md."""

    def __init__(self, client: Client, name: str, rules: Mapping[str, Rules]) -> None:
        self._client = client
        # The size limit of a topic applies to a whole batch of messages.
        limits = [each.size_limit for each in rules.values()]
        self._sizes = max(limits), min(BATCH_BYTES, min(limits) * 9 // 10)
        # An id of its own: the group fences a worker that has lost its partitions.
        self._id = f"{name}.{uuid.uuid4().hex}"
        self._producer: Producer | None = None

    def open(self) -> Producer:
        """After a lost producer, this also settles its last transaction, one way or the other."""
        if self._producer is None:
            self._producer = self._client.producer(self._id, *self._sizes)
        return self._producer

    def commit(
        self,
        outbox: Outbox,
        offsets: Mapping[Partition, int] | None = None,
        group_metadata: object = None,
    ) -> None:
        """After AbortableError, only the group's offsets and the journal say what happened."""
        producer = self.open()
        try:
            # 3. Begin, and produce the journal entries, predictions and dead letters.
            producer.begin()
            outbox.send(producer)
            # 4. Add the input offsets. 5. Commit.
            producer.commit(offsets, group_metadata)
        except ProducerLostError as error:
            self.close()
            raise AbortableError(str(error)) from error
        except (AbortableError, RetriableError, TooLargeError) as error:
            self._abort(producer)
            raise AbortableError(str(error)) from error
        except ClientError:
            self._abort(producer)  # or readers would wait for the transaction to time out
            raise

    def close(self) -> None:
        producer, self._producer = self._producer, None
        if producer is not None:
            producer.close()

    def _abort(self, producer: Producer) -> None:
        with suppress(ClientError):
            return producer.abort()
        self.close()
