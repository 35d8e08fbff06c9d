"""`stream-nb run` as a process: kills, signals, and failures that end it."""

import json
import signal
import socket
from contextlib import closing
from pathlib import Path

import pytest

from tests.kafka.service import labelled, without_source
from tests.support.kafka import wait_for


def committed(service):
    return sum(service.kafka.committed(service.name).values())


@pytest.fixture(params=["synthetic", "sms_spam"])
def stream(request, shared_stream):
    """Events, and the most prequential error that they may give."""
    if request.param == "synthetic":
        return labelled(3000), 0.01
    return shared_stream("sms_spam"), 0.014


def test_three_kills_give_exactly_what_classify_gives(
    service, stream, start_worker, start_command, tmp_path
):
    events, most_error = stream
    path = tmp_path / "events.jsonl"
    # With ids, since the default one names the line in a file and the offset in a topic.
    path.write_text("".join(json.dumps({"id": n, **e}) + "\n" for n, e in enumerate(events)))
    servers = service.kafka.bootstrap_servers
    start_command("send", path, bootstrap_servers=servers, topic=service.input).finish()

    for kill in (1, 2, 3):
        worker = start_worker(**service.flags, batch_size=10, snapshot_interval=0.2)
        worker.wait_for_output("assigned")
        wait_for(lambda kill=kill: committed(service) >= kill * 300, pause=0.01)
        worker.kill()
    assert committed(service) < len(events)
    start_worker(**service.flags, exit_when_idle=0).finish()

    lines = start_command("classify", path).finish().splitlines()
    expected = [json.loads(line) for line in lines if line.startswith("{")]
    predictions = service.predictions()
    assert without_source(predictions) == without_source(expected)
    tops = [next(iter(prediction["probabilities"]), None) for prediction in predictions]
    errors = sum(top != event["label"] for top, event in zip(tops, events, strict=True))
    assert errors / len(events) <= most_error


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_finishes_the_batch_snapshots_and_exits_zero(service, start_worker, number):
    events = labelled(2000)
    service.send(events)
    worker = start_worker(**service.flags, batch_size=10)
    worker.wait_for_output("assigned")
    wait_for(lambda: committed(service), pause=0.01)
    worker.process.send_signal(number)
    assert "Traceback" not in worker.finish()
    done = committed(service)
    assert [manifest.model_version for manifest in service.manifests()] == [done]
    service.assert_exactly_once(events[:done])


def test_a_stuck_worker_ends_with_a_clear_error(new_service, start_worker):
    service = new_service("kafka-python")
    service.send(labelled(10))
    env = {"FAULT": "hang in commit"}
    worker = start_worker(**service.flags, stuck_after=5, module="tests.kafka.crashing", env=env)
    assert worker.wait() == 1
    assert "stream-nb: the worker is stuck" in worker.output.splitlines()[-1]
    service.drain()
    service.assert_exactly_once(labelled(10))


def test_a_wrong_address_gives_one_line(start_command, client_name):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        settings = {"bootstrap_servers": address, "client": client_name, "connect_timeout": 2}
        worker = start_command("run", name="n", input="a", output="b", **settings)
        assert worker.wait() == 1
    (line,) = worker.output.splitlines()
    assert f"no Kafka broker answered at {address}" in line


def test_a_missing_topic_gives_one_line(service, start_worker):
    worker = start_worker(**service.flags | {"input": "no-such-topic"})
    assert worker.wait() == 1
    assert worker.output == "stream-nb: the input topic no-such-topic does not exist\n"


@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="reads memory from /proc")
def test_a_backlog_costs_lag_and_not_memory(either_service, start_worker):
    service = either_service
    worker = start_worker(**service.flags)
    service.send(labelled(10))
    service.predictions(10)
    before = peak_memory(worker)

    worker.freeze()
    backlog = 4000  # of 100 kB each
    with closing(service.connect("confluent-kafka")) as client, closing(client.producer()) as fast:
        fast.send(service.input, [b'{"links": 1}'.ljust(100_000)] * backlog)
        fast.flush()
    worker.thaw()
    wait_for(lambda: committed(service) == 10 + backlog)
    service.kafka.admin.delete_topics([service.input])
    assert peak_memory(worker) - before < 200e6


def peak_memory(worker):
    status = Path(f"/proc/{worker.process.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024
