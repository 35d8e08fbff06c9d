"""The ceiling: a transactional confluent-kafka relay with no model, committing as fast as it can.

python -m benchmarks.peers.relay SERVERS INPUT OUTPUT GROUP
"""

import gc
import sys

from confluent_kafka import Consumer, Producer

BATCH = 20_000  # a worker's default


def serve(servers: str, source: str, output: str, group: str) -> None:
    gc.disable()  # nothing here makes a cycle
    shared = {"bootstrap.servers": servers, "retry.backoff.ms": 10}
    producer = Producer({**shared, "transactional.id": group})
    producer.init_transactions()
    settings = {
        "group.id": group,
        "auto.offset.reset": "earliest",
        "enable.auto.commit": False,
        "fetch.queue.backoff.ms": 10,  # the default starves a fast consumer for a second
        "fetch.wait.max.ms": 100,
    }
    consumer = Consumer(shared | settings)
    consumer.subscribe([source])
    while True:
        # `consume` waits for a full batch, so only the first message is waited for.
        if not (messages := consumer.consume(1, 1)):
            continue
        messages += consumer.consume(BATCH - 1, 0)
        producer.begin_transaction()
        batch = [{"key": message.key(), "value": message.value()} for message in messages]
        if producer.produce_batch(output, batch) < len(batch):
            sys.exit("the producer's queue is full")
        positions = consumer.position(consumer.assignment())
        producer.send_offsets_to_transaction(positions, consumer.consumer_group_metadata())
        producer.commit_transaction()


if __name__ == "__main__":
    serve(*sys.argv[1:])
