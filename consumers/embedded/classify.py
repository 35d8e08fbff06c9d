"""NaiveBayes in a kafka-python loop of your own. Ctrl-C saves the model and stops."""

import argparse
import json
import signal
import sys
import threading
import time
from pathlib import Path

from kafka import KafkaConsumer, KafkaProducer

from stream_nb import NaiveBayes

SAVE_SECONDS = 10


def classify(model: NaiveBayes, value: bytes) -> dict:
    event = json.loads(value)
    if not isinstance(event, dict):
        raise ValueError("not a JSON object")
    event_id, label = event.pop("id", None), event.pop("label", None)
    prediction = model.predict_one(event)
    if label is not None:
        model.learn_one(event, str(label))
    return {"id": event_id, "prediction": prediction}


def main(servers: str, source: str, target: str, path: Path) -> None:
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    model = NaiveBayes.load(path) if path.exists() else NaiveBayes()
    producer = KafkaProducer(bootstrap_servers=servers)
    consumer = KafkaConsumer(
        source,
        bootstrap_servers=servers,
        group_id=f"{target}-classifier",
        auto_offset_reset="earliest",
        isolation_level="read_committed",
        enable_auto_commit=False,
    )
    consumer.partitions_for_topic(source)  # joining without them can leave kafka-python spinning
    while not stopping.is_set():
        sent, save_at = [], time.monotonic() + SAVE_SECONDS
        while time.monotonic() < save_at and not stopping.is_set():
            for messages in consumer.poll(timeout_ms=200).values():
                for message in messages:
                    try:
                        answer = classify(model, message.value or b"")
                    except (ValueError, RecursionError) as error:  # EventError is a ValueError
                        print(f"skipped offset {message.offset}: {error}", file=sys.stderr)
                        continue
                    sent.append(producer.send(target, json.dumps(answer).encode(), message.key))
        # In this order, a crash repeats work and loses none.
        for future in sent:
            future.get()
        model.save(path)
        consumer.commit()
    consumer.close()
    producer.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("servers", "source", "target"):
        parser.add_argument(name)
    parser.add_argument("path", type=Path, help="the model's file")
    main(**vars(parser.parse_args()))
