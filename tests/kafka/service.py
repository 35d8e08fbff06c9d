"""A service under test: its topics, its workers (in threads), and what they should give."""

import dataclasses
import json
import random
import threading
from contextlib import closing

import msgspec

from stream_nb.kafka import fleet
from stream_nb.kafka.clients.base import Partition
from stream_nb.kafka.clients.connect import connect
from stream_nb.kafka.clients.settings import ConnectionSettings
from stream_nb.kafka.job import Job
from stream_nb.kafka.journal import entries
from stream_nb.kafka.journal.fold import Fold
from stream_nb.kafka.journal.progress import Progress
from stream_nb.kafka.settings import NameSettings
from stream_nb.kafka.snapshots.store import SnapshotStore
from stream_nb.kafka.worker import Worker
from stream_nb.model.core import Model
from stream_nb.model.settings import ModelSettings
from stream_nb.pipeline.engine import Engine
from stream_nb.pipeline.settings import PipelineSettings
from tests.support.kafka import PATIENCE, unique, wait_for

WORDS = {"spam": "cheap pills win prize now free", "ham": "lunch meeting see you now soon"}
# So that a killed or frozen worker is given up on within seconds.
QUICK_FAILOVER = {"session.timeout.ms": 3000, "transaction.timeout.ms": 3000}


def labelled(count, first=0):
    """Synthetic events. Event n is the same in every call."""
    events = []
    for n in range(first, first + count):
        rng = random.Random(n)
        label = rng.choice(sorted(WORDS))
        text = " ".join(rng.choices(WORDS[label].split(), k=4))
        events.append({"id": n, "text": text, "links": rng.random(), "label": label})
    return events


def offline(events, model=None):
    """The predictions (without `source`) and the final model that no Kafka at all gives."""
    engine = Engine(model or Model(ModelSettings()), PipelineSettings())
    predictions = engine.predict(engine.prepare([dict(event) for event in events]), learn=True)
    lines = predictions.lines(range(1, len(events) + 1)).splitlines()
    return without_source(map(json.loads, lines)), engine.model


def without_source(predictions):
    return [{k: v for k, v in prediction.items() if k != "source"} for prediction in predictions]


def fold_offline(values, load_snapshot=None):
    """Fold the values of a whole journal, however they were read."""
    fold = Fold(Progress(journal_id=""), None, load_snapshot, PipelineSettings())
    for value in values:
        fold.apply(entries.decode(value))
    return fold


def header(record, name):
    return dict(record.headers)[f"stream_nb.{name}"].decode()


class Running:
    """A worker in a thread."""

    def __init__(self, worker, client):
        self.worker, self.metrics, self.error = worker, worker.metrics, None
        self._thread = threading.Thread(target=self._run, args=[client], daemon=True)
        self._thread.start()

    def _run(self, client):
        try:
            self.worker.run()
        except Exception as error:
            self.error = error
        finally:
            client.close()

    @property
    def alive(self):
        return self._thread.is_alive()

    @property
    def version(self):
        model = self.worker.model
        return model.version if model else None

    def join(self):
        self._thread.join(PATIENCE)
        assert not self.alive
        self.raise_error()
        return self.worker.model

    def raise_error(self):
        error, self.error = self.error, None
        if error:
            raise error

    def stop(self):
        self.worker.stop()
        return self.join()


class Service:
    def __init__(self, kafka, client_name="confluent-kafka", partitions=1, config=None):
        self.kafka, self.client_name = kafka, client_name
        self.name = unique("service")
        self.names = NameSettings(name=self.name)
        self.input = kafka.topic(partitions, config)
        self.output = f"{self.name}.out"
        self.running = []

    @property
    def flags(self):
        """For `start_worker`."""
        quick = [f"{name}={value}" for name, value in QUICK_FAILOVER.items()]
        own = {"name": self.name, "input": self.input, "output": self.output}
        return {**own, "client": self.client_name, "kafka": quick}

    def connect(self, client_name=None):
        servers, client = self.kafka.bootstrap_servers, client_name or self.client_name
        return connect(ConnectionSettings(bootstrap_servers=servers, client=client), self.name)

    def job(self, **settings):
        settings = {"name": self.name, "input": (self.input,), "output": self.output, **settings}
        kinds = [part.type for part in dataclasses.fields(Job)]
        parts = [
            kind(**{k: settings.pop(k) for k in kind.__struct_fields__ if k in settings})
            for kind in kinds
        ]
        assert not settings
        return Job(*parts)

    def start(self, client=None, **settings):
        job, client = self.job(**settings), client or self.connect()
        self.running.append(Running(Worker(client, job), client))
        return self.running[-1]

    def drain(self, client=None, **settings):
        """Run one worker until the input is used up."""
        running = self.start(client, exit_when_idle=0, **settings)
        running.join()
        return running

    def send(self, values, keys=(), **same):
        self.kafka.send(self.input, values, keys, **same)

    def wait_for(self, condition):
        def check():
            for running in self.running:
                running.raise_error()
            return condition()

        return wait_for(check, pause=0.05)

    def feed(self, running, events):
        """Send labelled events, and wait until this worker has learned them."""
        version = self.wait_for(lambda: running.metrics.is_ready and [running.version])[0]
        self.send(events)
        self.wait_for(lambda: running.version == version + len(events))

    def predictions(self, count=0):
        return self.kafka.read_json(self.output, count)

    def dead_letters(self):
        return self.kafka.read(self.names.dead_letters)

    def journal(self):
        return [record.value for record in self.kafka.read(self.names.journal)]

    def model(self):
        """What a new worker would hold."""
        with closing(self.connect()) as client:
            return fleet.current_fold(client, self.names).model

    def manifests(self):
        with closing(self.connect()) as client:
            return SnapshotStore(client, self.names.snapshots).manifests()

    def span(self, topic):
        with closing(self.connect()) as client:
            return client.spans([Partition(topic, 0)])[Partition(topic, 0)]

    def backdate_snapshot(self, days):
        """Add a copy of the newest snapshot that was made some days ago."""
        with closing(self.connect()) as client:
            store = SnapshotStore(client, self.names.snapshots)
            newest = max(store.manifests(), key=lambda manifest: manifest.created)
            then = newest.created - days * 86_400
            old = msgspec.structs.replace(newest, id=f"{days}-days-ago", created=then)
            return store.write(old, [store.read(newest)])

    def assert_exactly_once(self, events):
        """One prediction for each event, and each label in the model once."""
        ids = sorted(prediction["id"] for prediction in self.predictions(len(events)))
        assert ids == sorted(event["id"] for event in events)
        assert self.model().version == sum("label" in event for event in events)

    def close(self):
        for running in self.running:
            running.worker.stop()
        for running in self.running:
            running.join()
