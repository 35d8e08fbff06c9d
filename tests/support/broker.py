"""Real Apache Kafka on loopback, for tests and benchmarks.

    with any_broker() as bootstrap_servers: ...
    with Cluster(nodes=3) as cluster: cluster.nodes[0].kill(); cluster.nodes[0].start()

`python -m tests.support.broker` runs one until it is interrupted.
"""

import base64
import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition

from tests.support.jars import KAFKA_VERSION, NoBrokerError, kafka_jars
from tests.support.ports import free_ports

START_SECONDS = 180
# Quick to start and light on the CPU. A benchmark should pass options that leave the JIT on.
QUICK_JVM = ("-Xmx1g", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1")

_LOGGING = """\
appender.out.type=Console
appender.out.name=out
appender.out.layout.type=PatternLayout
appender.out.layout.pattern=%d %p %c{1} %m%n
rootLogger.level=WARN
rootLogger.appenderRef.out.ref=out
"""


def _shared_properties(nodes: int) -> dict[str, object]:
    in_sync = nodes // 2 + 1
    return {
        "process.roles": "broker,controller",
        "controller.listener.names": "CONTROLLER",
        "inter.broker.listener.name": "PLAINTEXT",
        "auto.create.topics.enable": "false",
        "default.replication.factor": nodes,
        "min.insync.replicas": in_sync,
        "offsets.topic.replication.factor": nodes,
        "transaction.state.log.replication.factor": nodes,
        "transaction.state.log.min.isr": in_sync,
        "offsets.topic.num.partitions": nodes,
        "transaction.state.log.num.partitions": nodes,
        "group.initial.rebalance.delay.ms": 0,
        "group.min.session.timeout.ms": 1000,
        "transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000,
        "log.segment.delete.delay.ms": 1000,
    }


class Node:
    """One broker process. Its data outlives a kill."""

    def __init__(self, folder: Path, properties: Mapping[str, object], jvm: Sequence[str]) -> None:
        folder.mkdir()
        self.log = folder / "broker.log"
        self._config = folder / "node.properties"
        properties = {**properties, "log.dirs": folder / "data"}
        self._config.write_text("".join(f"{key}={value}\n" for key, value in properties.items()))
        logging = folder / "log4j2.properties"
        logging.write_text(_LOGGING)
        self._java = ["java", *jvm, f"-Dlog4j2.configurationFile={logging}"]
        self._java += ["-cp", f"{kafka_jars()}/*"]
        self._process: subprocess.Popen[bytes] | None = None

    def format(self, cluster_id: str) -> None:
        arguments = ["format", f"--cluster-id={cluster_id}", f"--config={self._config}"]
        if self._launch("kafka.tools.StorageTool", *arguments).wait():
            raise RuntimeError(f"formatting failed:\n{self.log.read_text()}")

    def start(self) -> None:
        self._process = self._launch("kafka.Kafka", str(self._config))

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def send_signal(self, number: int) -> None:
        assert self._process
        self._process.send_signal(number)

    def kill(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()

    def _launch(self, *arguments: str) -> subprocess.Popen[bytes]:
        with self.log.open("ab") as log:
            return subprocess.Popen([*self._java, *arguments], stdout=log, stderr=log)


class Cluster(contextlib.AbstractContextManager):
    """Brokers run from the jars.

    `protocols` adds a listener for each, such as "SASL_SSL"; `addresses` holds them all.
    """

    def __init__(
        self,
        nodes: int = 1,
        properties: Mapping[str, object] | None = None,
        protocols: Sequence[str] = (),
        jvm: Sequence[str] = QUICK_JVM,
    ) -> None:
        names = ["CONTROLLER", "PLAINTEXT", *protocols]
        ports = iter(free_ports(nodes * len(names)))
        listeners = [{name: f"127.0.0.1:{next(ports)}" for name in names} for _ in range(nodes)]
        self.addresses = {name: ",".join(node[name] for node in listeners) for name in names}
        self.bootstrap_servers = self.addresses["PLAINTEXT"]
        voters = ",".join(f"{number}@{node['CONTROLLER']}" for number, node in enumerate(listeners))
        shared = _shared_properties(nodes) | {
            "controller.quorum.voters": voters,
            "listener.security.protocol.map": ",".join(
                ["CONTROLLER:PLAINTEXT", *(f"{name}:{name}" for name in names[1:])]
            ),
            **(properties or {}),
        }
        self._folder = tempfile.TemporaryDirectory(prefix="kafka-")
        self.nodes = []
        for number, node in enumerate(listeners):
            urls = ",".join(f"{name}://{address}" for name, address in node.items())
            own = {**shared, "node.id": number, "listeners": urls, "advertised.listeners": urls}
            self.nodes.append(Node(Path(self._folder.name, str(number)), own, jvm))

    def __enter__(self) -> "Cluster":
        cluster_id = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        with contextlib.ExitStack() as on_failure:
            on_failure.push(self)
            for node in self.nodes:
                node.format(cluster_id)
            for node in self.nodes:
                node.start()
            wait_until_ready(self.bootstrap_servers, self.nodes)
            on_failure.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        for node in self.nodes:
            node.kill()
        self._folder.cleanup()


def wait_until_ready(bootstrap_servers: str, nodes: Sequence[Node] = ()) -> None:
    """Wait for both coordinators, whose topics need every broker and the controller."""
    config = {"bootstrap.servers": bootstrap_servers, "reconnect.backoff.max.ms": 200}
    producer = Producer({**config, "log_level": 0, "transactional.id": "ready"})
    deadline = time.monotonic() + START_SECONDS
    with Consumer({**config, "log_level": 0, "group.id": "ready"}) as consumer:
        for call in (
            lambda: producer.init_transactions(1),
            lambda: consumer.committed([TopicPartition("ready", 0)], 1),
        ):
            while not _succeeds(call):
                if time.monotonic() > deadline or not all(node.running for node in nodes):
                    logs = "\n".join(node.log.read_text()[-3000:] for node in nodes)
                    raise RuntimeError(f"Kafka did not start at {bootstrap_servers}\n{logs}")


def _succeeds(call: Callable[[], object]) -> bool:
    try:
        call()
    except KafkaException:
        time.sleep(0.1)
        return False
    return True


def _docker_answers() -> bool:
    import docker

    try:
        with contextlib.closing(docker.from_env(timeout=5)) as engine:
            return engine.ping()
    except (docker.errors.DockerException, OSError):
        return False


@contextlib.contextmanager
def _container() -> Iterator[str]:
    from testcontainers.core.container import DockerContainer

    (port,) = free_ports(1)
    inner = "PLAINTEXT://localhost:9092"
    properties = _shared_properties(1) | {
        "node.id": 0,
        "controller.quorum.voters": "0@localhost:9093",
        "listeners": f"HOST://:9094,{inner},CONTROLLER://localhost:9093",
        "advertised.listeners": f"HOST://127.0.0.1:{port},{inner}",
        "listener.security.protocol.map": "HOST:PLAINTEXT,PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT",
    }
    container = DockerContainer(f"apache/kafka:{KAFKA_VERSION}")
    container.with_bind_ports(9094, ("127.0.0.1", port))
    for key, value in properties.items():
        container.with_env("KAFKA_" + key.upper().replace(".", "_"), str(value))
    with container:
        wait_until_ready(f"127.0.0.1:{port}")
        yield f"127.0.0.1:{port}"


@contextlib.contextmanager
def any_broker(jvm: Sequence[str] = QUICK_JVM) -> Iterator[str]:
    """The broker in TEST_KAFKA_BOOTSTRAP, or else a container, or else one run from the jars."""
    if given := os.environ.get("TEST_KAFKA_BOOTSTRAP"):
        yield given
    elif _docker_answers():
        with _container() as bootstrap_servers:
            yield bootstrap_servers
    else:
        try:
            cluster = Cluster(jvm=jvm)
        except NoBrokerError as error:
            raise NoBrokerError(f"no Docker engine answers, and {error}") from None
        with cluster:
            yield cluster.bootstrap_servers


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with any_broker() as address, contextlib.suppress(KeyboardInterrupt):
        print(f"export TEST_KAFKA_BOOTSTRAP={address}", flush=True)
        signal.pause()
