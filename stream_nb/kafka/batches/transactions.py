"""Writes an outbox and its input offsets together or not at all."""

import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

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
        self._has_begun = False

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
        with self.aborting_on_failure():
            # 3. Begin, and produce the journal entries, predictions and dead letters.
            outbox.send(self._begun())
            # 4. Add the input offsets. 5. Commit.
            self._begun().commit(offsets, group_metadata)
            self._has_begun = False

    def send_ahead(self, outbox: Outbox) -> None:
        """Start step 3 with what is ready, so that it travels while the rest is predicted."""
        with self.aborting_on_failure():
            outbox.send_published(self._begun())

    @contextmanager
    def aborting_on_failure(self) -> Iterator[None]:
        """No transaction outlives a failure, or readers would wait for it to time out."""
        try:
            yield
        except ProducerLostError as error:
            self.close()
            raise AbortableError(str(error)) from error
        except (AbortableError, RetriableError, TooLargeError) as error:
            if not self._has_begun:
                raise
            self._abort()
            raise AbortableError(str(error)) from error
        except Exception:
            self._abort()
            raise

    def close(self) -> None:
        producer, self._producer, self._has_begun = self._producer, None, False
        if producer is not None:
            producer.close()

    def _begun(self) -> Producer:
        producer = self.open()
        if not self._has_begun:
            self._has_begun = True
            producer.begin()
        return producer

    def _abort(self) -> None:
        had_begun, self._has_begun = self._has_begun, False
        if had_begun and self._producer is not None:
            with suppress(ClientError):
                return self._producer.abort()
            self.close()
