"""The Kafka benchmarks on the real broker. Each run checks its own output."""

import json

import pytest

from benchmarks import paced, service_sides
from benchmarks.service import Service, check_each_once
from benchmarks.timing import WrongResultError
from benchmarks.workloads import SYNTHETIC, read_lines


@pytest.fixture
def lines():
    return read_lines(SYNTHETIC["short_text"].file(200))


def test_a_worker_clears_a_backlog(bootstrap_servers, lines):
    assert service_sides.workers(bootstrap_servers, lines).events == 200


def test_rivers_loop_clears_a_backlog(bootstrap_servers, lines):
    sample = SYNTHETIC["short_text"].file(200)
    assert service_sides.peer(bootstrap_servers, lines, "river_loop", sample).events == 200


def test_each_paced_event_is_timed_and_a_missing_answer_is_noticed(bootstrap_servers, lines):
    with Service(bootstrap_servers) as service:
        service.start_peer("relay")
        service.prime(b"{}")
        assert len(paced.latencies(service, lines)) == 200
        with pytest.raises(WrongResultError, match="1 are missing"):
            service.check_answers(201)


def test_a_doubled_answer_is_noticed():
    with pytest.raises(WrongResultError, match="1 are missing and 1 are doubled"):
        check_each_once([0, 1, 1], 3)


def test_one_label_in_a_hundred_is_kept(lines):
    thinned = map(json.loads, service_sides.thin_labels(lines, every=100))
    assert [row for row, event in enumerate(thinned) if "label" in event] == [0, 101]
