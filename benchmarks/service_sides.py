"""The services that are compared. Each function is one checked run on fresh topics."""

import re
import threading
import urllib.request
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import msgspec

from benchmarks.backlog import clear
from benchmarks.service import Service, numbered
from benchmarks.timing import Timing, WrongResultError
from tests.support.ports import free_ports

Lines = Sequence[bytes]
# The join goes on after the last input offset, on a topic of its own.
_JOIN_SETTLES_SECONDS = 2.0


def unlabelled(line: bytes) -> bytes:
    return msgspec.json.encode({k: v for k, v in msgspec.json.decode(line).items() if k != "label"})


def thin_labels(lines: Lines, every: int) -> Lines:
    # An odd offset for every other label spreads them over the partitions.
    keep = {start + turn % 2 for turn, start in enumerate(range(0, len(lines), every))}
    return [line if row in keep else unlabelled(line) for row, line in enumerate(lines)]


def _clear(service: Service, lines: Lines) -> Timing:
    service.prime(unlabelled(lines[0]))
    return clear(service, {service.input: numbered(lines)})


def workers(servers: str, lines: Lines, count: int = 1, **settings: object) -> Timing:
    with Service(servers) as service:
        for _ in range(count):
            service.start_worker(**settings)
        return _clear(service, lines)


def peer(servers: str, lines: Lines, name: str, *arguments: Path) -> Timing:
    with Service(servers) as service:
        service.start_peer(name, *arguments)
        return _clear(service, lines)


def routing(servers: str, lines: Lines) -> Timing:
    """One class has a route, the rest fall back, and no prediction topic is written."""
    with Service(servers) as service:
        routed, fallback = service.outputs = [service.topic("routed"), service.topic("fallback")]
        label = msgspec.json.decode(lines[0])["label"]
        service.start_worker(output=(), routes=f"{label}={routed}", fallback_topic=fallback)
        return _clear(service, lines)


def unobserved(servers: str, lines: Lines) -> Timing:
    off = {"metrics_address": "off", "dashboard_address": "off"}
    with Service(servers) as service:
        service.start_worker("benchmarks.unobserved", **off)
        return _clear(service, lines)


@contextmanager
def _fetching(urls: Sequence[str]) -> Iterator[None]:
    """Once a second, as an open dashboard does."""
    done = threading.Event()
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def fetch() -> None:
        while not done.is_set():
            for url in urls:
                with direct.open(url) as response:
                    response.read()
            done.wait(1)

    with ThreadPoolExecutor(1) as thread:
        fetching = thread.submit(fetch)
        try:
            yield
        finally:
            done.set()
    fetching.result()


def observed(servers: str, lines: Lines) -> Timing:
    metrics, dashboard = (f"127.0.0.1:{port}" for port in free_ports(2))
    with Service(servers) as service:
        service.start_worker(metrics_address=metrics, dashboard_address=dashboard)
        service.prime(unlabelled(lines[0]))
        with _fetching([f"http://{metrics}/metrics", f"http://{dashboard}/api/state"]):
            return clear(service, {service.input: numbered(lines)})


def late_labels(servers: str, lines: Lines) -> Timing:
    """Every event has an id, and its label comes by that id on another topic."""
    events = [msgspec.json.decode(line) | {"id": f"e{row}"} for row, line in enumerate(lines)]
    labels = [{"id": event["id"], "label": event.pop("label")} for event in events]
    with Service(servers) as service:
        topic = service.topic("labels")
        worker = service.start_worker(labels=topic)
        service.prime(unlabelled(lines[0]))
        by_topic = {service.input: events, topic: labels}.items()
        backlog = {name: numbered(list(map(msgspec.json.encode, own))) for name, own in by_topic}
        timing = clear(service, backlog, _JOIN_SETTLES_SECONDS)
        worker.stop()
        if not re.search(rf"stopped .* model_version {len(labels)}\b", worker.output):
            raise WrongResultError(f"not all {len(labels)} labels were learned:\n{worker.output}")
        return timing
