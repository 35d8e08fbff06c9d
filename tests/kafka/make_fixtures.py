"""Records a small service's own topics: `python -m tests.kafka.make_fixtures FOLDER`.

Run it once for each new format, into a new folder under fixtures/. The old folders stay.
"""

import base64
import json
import sys
from contextlib import closing
from pathlib import Path

from stream_nb.kafka import fleet
from stream_nb.kafka.journal import entries
from stream_nb.model.settings import ModelSettings
from tests.kafka.service import Service, labelled, offline
from tests.support.broker import any_broker
from tests.support.kafka import Kafka


def live_a_little(service):
    """Ends at model_version 16: 4 imported, 6 learned, a snapshot, 5 more and a correction."""
    service.send(labelled(3))
    service.drain()
    with closing(service.connect()) as client:
        fleet.import_model(client, service.names, offline(labelled(4))[1])
        fleet.retune(client, service.names, ModelSettings(max_classes=9))
    service.send(labelled(6, first=4))
    service.drain(max_classes=9)
    service.send(labelled(5, first=10))
    service.drain(max_classes=9)
    last = entries.decode(service.journal()[-1])
    correct = entries.Correct("other/0", 0, last.labels[0], "promo", last.events[: last.sizes[0]])
    service.kafka.send(service.names.journal, [entries.encode(correct)], [b"key"])


def record(kafka, topic, path):
    with path.open("w") as file:
        for message in kafka.read(topic):
            key, value = (base64.b64encode(raw).decode() for raw in (message.key, message.value))
            print(json.dumps({"offset": message.offset, "key": key, "value": value}), file=file)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    with any_broker() as address, closing(Kafka(address)) as kafka:
        service = Service(kafka)
        live_a_little(service)
        record(kafka, service.names.journal, folder / "journal.jsonl")
        record(kafka, service.names.snapshots, folder / "snapshots.jsonl")
