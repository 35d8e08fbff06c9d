"""Drive the product's client adapters directly."""

from tests.support.kafka import wait_for


class Member:
    """A group consumer that notes what it is told and what it reads."""

    def __init__(self, client, topics, starts=None, paused=False):
        self.starts = starts or {}
        self.paused = paused
        self.committed = None
        self.notices = []
        self.values = []
        self.consumer = client.consumer(topics, self)

    def assigned(self, committed):
        self.committed = dict(committed)
        if self.paused:
            self.consumer.pause(committed)
        return self.starts

    def revoked(self, *, lost):
        self.committed = None
        self.notices.append("lost" if lost else "revoked")

    def out_of_range(self, partition, wanted, start):
        self.notices.append((partition, wanted, start))

    def poll(self):
        self.values += self.consumer.poll(0.05).values

    def poll_until(self, condition):
        wait_for(lambda: self.poll() or condition(), pause=0)

    def join(self):
        self.poll_until(lambda: self.committed is not None)
        return self

    def read(self, count):
        self.poll_until(lambda: len(self.values) >= count)
        values, self.values = self.values, []
        return values

    def close(self):
        self.consumer.close()


def read_to(reader, end, **bounds):
    """The batches that a reader gives until its position reaches `end`."""
    batches = []
    wait_for(lambda: batches.append(reader.poll(0.05, **bounds)) or reader.position >= end, pause=0)
    return [batch for batch in batches if batch]


def values_of(batches):
    return [value for batch in batches for value in batch.values]


def numbered(count, start=0):
    return [b"%d" % number for number in range(start, start + count)]


def transact(producer, topic, values, offsets=None, metadata=None):
    producer.begin()
    producer.send(topic, values)
    producer.commit(offsets, metadata)
