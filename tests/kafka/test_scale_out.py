"""Several workers, on mixed clients, that come and go."""

import itertools
import time

import pytest

from stream_nb.errors import SettingsError
from stream_nb.kafka.clients.base import Records
from tests.kafka.faults import Gate, Intercepted
from tests.kafka.service import fold_offline, labelled


class Feeder:
    """Sends new events to every partition."""

    def __init__(self, service, partitions):
        self.service, self.partitions, self.sent = service, partitions, []

    def send(self, each=20):
        for partition in range(self.partitions):
            events = labelled(each, first=len(self.sent))
            self.service.send(events, partition=partition)
            self.sent += events

    def until(self, condition):
        self.service.wait_for(lambda: self.send() or condition())

    def until_all_work(self, *workers):
        before = [running.metrics.totals["events"] for running in workers]
        pairs = list(zip(workers, before, strict=True))
        self.until(lambda: all(running.metrics.totals["events"] > n for running, n in pairs))

    def settle(self, *workers):
        self.service.wait_for(lambda: all(w.version == len(self.sent) for w in workers))


def test_one_to_three_to_one_workers_hold_one_model(new_service):
    service = new_service(partitions=3)
    feeder = Feeder(service, 3)
    first = service.start()
    feeder.until_all_work(first)

    # One worker is held in its restore while the next joins.
    gate = Gate()
    slow = service.start(Intercepted(service.connect(), {"reader.poll": gate}))
    service.wait_for(gate.reached.is_set)
    other = service.start(service.connect("kafka-python"))
    feeder.until_all_work(first, other)
    gate.open()
    feeder.until_all_work(first, slow, other)
    feeder.settle(first, slow, other)
    assert len({running.worker.model.digest() for running in (first, slow, other)}) == 1

    feeder.send()
    first.stop()
    feeder.send()
    slow.stop()
    feeder.until_all_work(other)
    feeder.settle(other)
    assert other.stop().digest() == fold_offline(service.journal()).model.digest()
    service.assert_exactly_once(feeder.sent)


def test_workers_that_found_a_service_together_agree(new_service):
    service = new_service(partitions=2)
    gates = [Gate(), Gate()]
    clients = [Intercepted(service.connect(), {"producer.begin": gate}) for gate in gates]
    winner, loser = service.start(clients[0]), service.start(clients[1], max_classes=9)
    service.wait_for(lambda: all(gate.reached.is_set() for gate in gates))
    gates[0].open()
    service.feed(winner, labelled(20))
    gates[1].open()  # its base lands after labels, and must not wipe them
    with pytest.raises(SettingsError, match="max_classes"):
        loser.join()
    service.feed(winner, labelled(20, first=20))
    service.assert_exactly_once(labelled(40))


def test_a_worker_with_other_settings_stops_and_the_old_ones_go_on(service):
    old = service.start()
    service.feed(old, labelled(20))
    with pytest.raises(SettingsError, match=r"half_life is 500\.0 here and None"):
        service.start(half_life=500.0).join()
    service.feed(old, labelled(20, first=20))
    assert old.metrics.totals["aborts"] == 0
    service.assert_exactly_once(labelled(40))


def test_a_worker_in_a_long_restore_still_answers_its_group(new_service):
    service = new_service(partitions=2)
    feeder, stalled = Feeder(service, 2), [False]

    def starve(call, timeout, **bounds):
        return Records() if stalled[0] and not time.sleep(timeout) else call(timeout, **bounds)

    slow = service.start(Intercepted(service.connect(), {"reader.poll": starve}))
    feeder.until_all_work(slow)
    stalled[0] = True
    feeder.until_all_work(slow)  # now the journal is ahead of it, and it cannot catch up
    joiner = service.start()
    feeder.until_all_work(joiner)  # takes a rebalance, which waits for every member
    second = service.start()
    service.wait_for(lambda: second.metrics.is_ready)
    second.stop()
    feeder.until_all_work(joiner)
    stalled[0] = False
    feeder.settle(slow, joiner)
    service.assert_exactly_once(feeder.sent)
    assert slow.stop().digest() == joiner.stop().digest()


def test_a_frozen_worker_publishes_nothing_stale_and_rejoins(
    new_service, client_name, start_worker
):
    service = new_service(client_name, partitions=2)
    feeder = Feeder(service, 2)
    feeder.send()
    env = {"FAULT": "freeze before commit"}
    frozen = start_worker(**service.flags, module="tests.kafka.crashing", env=env)
    frozen.wait_for_output("injecting")

    other = service.start(snapshot_interval=0.01)
    feeder.until(lambda: other.version and service.span(service.names.journal).start > 10)
    frozen.thaw()
    frozen.wait_for_output("restored the snapshot")
    feeder.until(lambda: frozen.output.count("assigned") > 1)
    feeder.send()
    feeder.settle(other)
    assert frozen.stop() == 0
    assert f"model_version {len(feeder.sent)}, digest {other.stop().digest()}" in frozen.output
    service.assert_exactly_once(feeder.sent)


def test_a_killed_workers_partitions_are_served_within_30_seconds_by_default(
    new_service, client_name, start_worker
):
    service = new_service(partitions=2)
    feeder, heir = Feeder(service, 2), service.start(service.connect(client_name))
    feeder.until_all_work(heir)
    defaults, env = service.flags | {"kafka": []}, {"FAULT": "4 offsets added"}
    doomed = start_worker(**defaults, module="tests.kafka.crashing", env=env)
    feeder.until(lambda: not doomed.running)
    killed_at = time.monotonic()
    assert "injecting" in doomed.output
    feeder.send()
    feeder.settle(heir)
    # The test broker looks for timed-out transactions every second, and a default one every ten.
    assert time.monotonic() - killed_at < 30 - 9
    service.assert_exactly_once(feeder.sent)


def test_a_follower_restores_when_the_journal_is_trimmed_under_it(new_service, caplog):
    service = new_service()
    owner = service.start(snapshot_interval=0.01)
    service.feed(owner, labelled(10))
    gate, counter = Gate(), itertools.count(10, 10)

    def slow_to_open(call, partition, offset):
        held = partition.topic == service.names.journal
        return gate(call, partition, offset) if held else call(partition, offset)

    follower = service.start(Intercepted(service.connect(), {"client.reader": slow_to_open}))
    service.wait_for(gate.reached.is_set)
    end = service.span(service.names.journal).end
    while service.span(service.names.journal).start <= end:
        service.feed(owner, labelled(10, first=next(counter)))
    gate.open()
    service.wait_for(lambda: follower.version == owner.version)
    assert "the journal was trimmed past" in caplog.text
    assert follower.stop().digest() == owner.stop().digest()
