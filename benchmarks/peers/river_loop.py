"""The usual hand-written service: river in a kafka-python loop. It is only at-least-once.

python -m benchmarks.peers.river_loop SERVERS INPUT OUTPUT GROUP SAMPLE_FILE
"""

import sys
from pathlib import Path

from kafka import KafkaConsumer, KafkaProducer

from benchmarks.peers.features import Schema
from benchmarks.peers.river_models import Classifier


def serve(servers: str, source: str, output: str, group: str, sample: str) -> None:
    classifier = Classifier(Schema.of(Path(sample)))
    producer = KafkaProducer(bootstrap_servers=servers, linger_ms=5, batch_size=1 << 18)
    consumer = KafkaConsumer(
        source,
        bootstrap_servers=servers,
        group_id=group,
        auto_offset_reset="earliest",
        isolation_level="read_committed",
        enable_auto_commit=False,
        max_poll_records=2_000,
    )
    consumer.partitions_for_topic(source)  # joining without them can leave kafka-python spinning
    while True:
        polled = consumer.poll(100)
        for records in polled.values():
            for record in records:
                producer.send(output, classifier.answer(record.value), record.key)
        if polled:
            producer.flush()
            consumer.commit()


if __name__ == "__main__":
    serve(*sys.argv[1:])
