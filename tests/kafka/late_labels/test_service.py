"""Late labels on the real broker."""

import json
import math
import random
import signal
import time
from contextlib import closing

import pytest
from kafka import OffsetAndMetadata, TopicPartition

from stream_nb.errors import StreamNBError
from stream_nb.kafka.batches import head_start
from stream_nb.kafka.clients.errors import AbortableError, ProducerLostError
from stream_nb.kafka.journal import entries
from stream_nb.kafka.topics import STATE_CONFIG
from tests.kafka.faults import Intercepted
from tests.kafka.service import Service, header, labelled, offline
from tests.support.kafka import wait_for
from tests.support.models import unlabelled

HOUR = 3_600_000


class Late(Service):
    def __init__(self, kafka, client_name="confluent-kafka", partitions=1, label_partitions=1):
        super().__init__(kafka, client_name, partitions)
        self.labels = kafka.topic(label_partitions)

    def job(self, **settings):
        return super().job(**{"labels": self.labels, **settings})

    def label(self, values, keys=(), **same):
        self.kafka.send(self.labels, values, keys, **same)

    def letters(self):
        return [(header(each, "cause"), json.loads(each.value)) for each in self.dead_letters()]


@pytest.fixture
def late(kafka):
    with closing(Late(kafka)) as service:
        yield service


@pytest.fixture
def either(kafka, client_name):
    with closing(Late(kafka, client_name, partitions=3, label_partitions=2)) as service:
        yield service


def by_id(events):
    return [{"id": event["id"], "label": event["label"]} for event in events]


def counts(model):
    return {each.name: round(each.count) for each in model.describe().classes if each.count}


def tally(events):
    return counts(offline(events)[1])


def outcomes(running):
    return dict(running.metrics.late_label_outcomes)


def test_labels_before_and_after_their_events_under_any_keys(either):
    events, rng = labelled(90), random.Random(0)
    either.label(by_id(events[:40]), keys=[rng.randbytes(3) for _ in range(40)])
    assert either.drain().version == 0
    either.send(unlabelled(events), keys=[rng.randbytes(3) for _ in events])
    either.label({"id": str(each["id"]), "label": each["label"]} for each in events[40:80])
    running = either.drain()
    assert (running.version, outcomes(running)) == (80, {"matched": 80})
    assert counts(running.worker.model) == tally(events[:80])
    assert sorted(each["id"] for each in either.predictions()) == list(range(90))
    assert either.dead_letters() == []


def test_a_late_label_teaches_just_what_an_inline_one_would(late):
    events = labelled(50)
    late.send(unlabelled(events))
    late.label(by_id(events))
    assert late.drain().worker.model.digest() == offline(events)[1].digest()


def test_spam_spam_ham_ham_counts_once_as_ham(late, client_name):
    late.client_name = client_name
    late.send([{"id": 7, "text": "lunch"}])
    late.label([{"id": 7, "label": "spam"}])
    late.drain()
    late.label({"id": "7", "label": label} for label in ("Spam", "ham", "ham"))
    late.label([{"id": 7.0, "label": "spam"}], timestamp_ms=int(time.time() * 1000) - HOUR)
    running = late.drain()
    assert (counts(running.worker.model), running.version) == ({"ham": 1}, 2)
    assert outcomes(running) == {"repeated": 3, "corrected": 1}


def test_whole_events_are_learned_once_and_not_predicted(late):
    events = labelled(10)
    anonymous = {"text": "no id here", "label": "ham"}
    late.label([*events, *events[:3], anonymous, events[0] | {"label": "other"}])
    running = late.drain()
    assert counts(running.worker.model) == tally(
        [events[0] | {"label": "other"}, *events[1:], anonymous]
    )
    assert outcomes(running) == {"whole_event": 11, "repeated": 3, "corrected": 1}
    assert late.predictions() == []


def test_a_label_with_extra_fields_still_teaches_its_event(late):
    late.label([{"id": 1, "label": "spam", "reviewer": "desk"}])
    late.drain()
    late.send([{"id": 1, "text": "pills"}])
    model = late.drain().worker.model
    assert counts(model) == {"spam": 1}
    assert model.feature_count > 0
    assert "text" in [field.name for field in model.describe().fields]


def test_inline_labels_count_only_when_allowed_and_can_be_corrected(late):
    late.send([{"id": 1, "text": "a", "label": "spam"}, {"id": 2, "text": "b", "label": []}])
    running = late.drain()
    assert (running.version, running.metrics.totals["labels"], late.letters()) == (0, 0, [])

    late.send([{"id": 3, "text": "c", "label": "spam"}, {"id": 4, "text": "d", "label": "spam"}])
    late.label([{"id": 3, "label": "spam"}, {"id": 4, "label": "ham"}])
    running = late.drain(inline_labels=True)
    assert (counts(running.worker.model), running.version) == ({"spam": 1, "ham": 1}, 3)


def test_accuracy_is_that_of_the_published_predictions(late):
    late.label(labelled(40))
    late.drain()
    # The opposite of what was taught: the model soon follows, but what it published stays wrong.
    swap = {"spam": "ham", "ham": "spam"}
    events = [each | {"label": swap[each["label"]]} for each in labelled(300, first=100)]
    late.send(unlabelled(events))
    late.drain()
    late.label(by_id(events))
    scores = late.drain().metrics.scores
    pairs = list(zip(late.predictions(), events, strict=True))
    right = [published["prediction"] == event["label"] for published, event in pairs]
    assert (scores.total, scores.mistakes) == (300, right.count(False))
    assert scores.accuracy() < 0.1
    given = [published["probabilities"][event["label"]] for published, event in pairs]
    assert scores.log_loss() == pytest.approx(-sum(map(math.log, given)) / 300, rel=1e-4)


def test_ids_and_labels_follow_the_settings_and_default_to_the_place(late):
    late.send([{"mail": {"id": "a"}, "text": "x"}, {"text": "y"}])
    late.label([{"id": "a", "label": "spam"}, {"mail.id": f"{late.input}/0/1", "verdict": "ham"}])
    running = late.drain(id_field="mail.id", label_field="verdict")
    assert counts(running.worker.model) == {"spam": 1, "ham": 1}


def test_an_unusable_label_costs_one_message(late):
    late.send([{"id": 1, "text": "x"}])
    bad = [[], {"id": 1}, {"label": "spam"}, {"id": 1, "label": "eggs"}, {"id": 1, "label": {}}]
    late.label([{"id": 1, "label": "spam"}, *bad, None], keys=[b"k"] * 7)
    running = late.drain(classes=("spam", "ham"))
    assert counts(running.worker.model) == {"spam": 1}
    assert sorted(map(repr, bad)) == sorted(repr(value) for _, value in late.letters())
    assert running.metrics.totals["tombstones"] == 1


def test_ignored_fields_never_reach_the_pending_topic(late):
    late.send([{"id": 1, "text": "visible", "card": "SECRET"}])
    late.label(
        [{"id": 1, "label": "a", "card": "SECRET"}, {"text": "x", "label": "b", "card": "SECRET"}]
    )
    running = late.drain(fields={"card": "ignore"})
    assert outcomes(running) == {"matched": 1, "whole_event": 1}
    stored = b"".join(each.value for each in late.kafka.read(late.names.pending))
    assert b"visible" in stored
    assert b"SECRET" not in stored


def test_an_unmatched_label_is_reported_once_though_traffic_has_stopped(either):
    now = int(time.time() * 1000)
    either.send([{"id": 1, "text": "near"}], timestamp_ms=now)
    either.send([{"id": 2, "text": "far"}], timestamp_ms=now - HOUR)
    either.label([{"id": n, "label": "spam"} for n in (1, 2, 3)], [b"k"] * 3, timestamp_ms=now)
    running = either.start(label_window=3)
    either.wait_for(lambda: outcomes(running).get("unmatched") == 2)
    running.stop()
    either.drain(label_window=3)
    letters = sorted(either.dead_letters(), key=lambda letter: letter.value)
    assert [json.loads(letter.value)["id"] for letter in letters] == [2, 3]
    assert {(header(each, "cause"), each.key) for each in letters} == {("unmatched_label", b"k")}
    assert "never found its event" in header(letters[0], "reason")
    assert either.model().version == 1


def test_downtime_and_lag_expire_nothing_and_the_topic_is_trimmed_afterwards(late):
    now = int(time.time() * 1000)
    late.label([{"id": 20, "label": "spam"}], timestamp_ms=now)
    late.send([{"id": n, "text": "x"} for n in range(21)], timestamp_ms=now)

    def slowly(commit, *args):
        time.sleep(0.1)
        commit(*args)

    # One message a transaction: the event is reached several windows after the label was.
    client = Intercepted(late.connect(), {"producer.commit": slowly})
    running = late.start(client, label_window=1, batch_size=1)
    late.wait_for(lambda: running.version == 1)
    running.stop()

    late.send([{"id": "asleep", "text": "x"}], timestamp_ms=now)
    late.drain(label_window=2)
    late.label([{"id": "asleep", "label": "ham"}], timestamp_ms=now)
    time.sleep(2.5)
    running = late.start(label_window=1)
    late.wait_for(lambda: running.version == 2)
    end = late.span(late.names.pending).end
    late.wait_for(lambda: late.span(late.names.pending).start >= end)
    assert late.dead_letters() == []


def test_heartbeats_do_not_keep_an_idle_worker_alive(late):
    late.label([{"id": 1, "label": "spam"}])
    late.start(label_window=1, exit_when_idle=4).join()
    assert late.letters() == [("unmatched_label", {"id": 1, "label": "spam"})]


@pytest.mark.parametrize("fewest_labels", [1, 1000], ids=["learning ahead", "learning after"])
def test_failed_commits_lose_and_double_nothing(either, fewest_labels, monkeypatch):
    monkeypatch.setattr(head_start, "_FEWEST_LABELS", fewest_labels)
    events, rng = labelled(200), random.Random(1)
    either.send(unlabelled(events))
    either.label(by_id(events) + [{"id": n, "label": "other"} for n in range(10)], partition=0)
    faults = [None, AbortableError, ProducerLostError, "lost after"] * 3

    def commit(real, offsets=None, membership=None):
        joins = any(partition.topic == either.names.pending for partition in offsets or ())
        fault = faults.pop(rng.randrange(len(faults))) if joins and faults else None
        if fault in (None, "lost after"):
            real(offsets, membership)
        if fault:
            raise (ProducerLostError if fault == "lost after" else fault)("injected")

    running = either.drain(Intercepted(either.connect(), {"producer.commit": commit}))
    assert running.metrics.totals["aborts"] >= 3
    final = [each | {"label": "other"} for each in events[:10]] + events[10:]
    assert counts(either.model()) == tally(final)
    assert running.worker.model.digest() == either.model().digest()


@pytest.mark.parametrize("is_aborted", [False, True])
def test_many_labels_are_learned_during_their_commit_and_stay_only_if_it_succeeds(late, is_aborted):
    events = labelled(3000)
    late.send(unlabelled(events))
    late.label(by_id(events))
    journalled, overlaps = [], []

    def send(real, topic, values, *args, **options):
        if topic == late.names.journal:
            lessons = [each for each in map(entries.decode, values) if type(each) is entries.Learn]
            journalled.append(sum(len(each.labels) for each in lessons))
        real(topic, values, *args, **options)

    def commit(real, *args):
        if journalled and journalled[-1] >= 1000 and not overlaps:
            overlaps.append(wait_for(lambda: running.version == sum(journalled)))
            if is_aborted:
                raise AbortableError("injected")
        real(*args)

    client = Intercepted(late.connect(), {"producer.send": send, "producer.commit": commit})
    running = late.start(client)
    late.wait_for(lambda: outcomes(running) == {"matched": len(events)})
    assert running.stop().digest() == late.model().digest() == offline(events)[1].digest()
    assert overlaps
    assert running.metrics.totals["restores"] == 1 + is_aborted


def test_learning_ahead_keeps_the_order_of_inline_labels_and_corrections(either, monkeypatch):
    monkeypatch.setattr(head_start, "_FEWEST_LABELS", 1)
    events = labelled(600)
    either.send(each if each["id"] % 3 == 0 else unlabelled([each])[0] for each in events)
    either.label(by_id(events) + [{"id": n, "label": "other"} for n in range(0, 600, 7)])
    running = either.drain(inline_labels=True, batch_size=100)
    assert running.metrics.totals["restores"] == 1
    assert running.worker.model.digest() == either.model().digest()


def test_offsets_that_are_reset_either_way_change_nothing(late):
    events = labelled(30)
    late.send(unlabelled(events))
    late.label(by_id(events[:20]))
    digest = late.drain().worker.model.digest()
    pending_end = late.span(late.names.pending).end
    reset = {late.input: 0, late.labels: 0, late.names.pending: 0}
    for pending_offset in (0, pending_end):
        reset[late.names.pending] = pending_offset
        offsets = {TopicPartition(t, 0): OffsetAndMetadata(at, "", -1) for t, at in reset.items()}
        late.kafka.admin.alter_group_offsets(late.name, offsets)
        running = late.drain()
        assert (running.worker.model.digest(), outcomes(running)) == (digest, {})
    assert len(late.predictions()) == 90
    late.label(by_id(events[20:]))
    assert late.drain().worker.model.digest() == offline(events)[1].digest()


def test_workers_on_both_clients_share_the_join_and_hand_it_over(kafka):
    events = labelled(300)
    with closing(Late(kafka, partitions=4, label_partitions=3)) as late:
        first, second = late.start(), late.start(late.connect("kafka-python"))
        late.send(unlabelled(events), keys=[b"%d" % n for n in range(300)])
        late.label(by_id(events[:150]))
        late.wait_for(lambda: first.version == second.version == 150)
        first.stop()
        kafka.admin.create_partitions({late.names.pending: 7})
        late.label(by_id(events[100:]))
        late.wait_for(lambda: second.version == 300)
        assert counts(second.stop()) == tally(events)


def test_a_killed_worker_leaves_no_file_and_loses_nothing(late, start_worker, tmp_path):
    events = labelled(40)
    late.send(unlabelled(events))
    late.label(by_id(events[:20]))
    worker = start_worker(**late.flags, labels=late.labels, index_dir=tmp_path)
    late.predictions(40)
    late.wait_for(lambda: late.names.pending in dict(late.kafka.committed(late.name).keys()))
    late.label(by_id(events[20:]))
    worker.kill()
    assert worker.wait() == -signal.SIGKILL
    assert list(tmp_path.iterdir()) == []
    assert late.drain().worker.model.digest() == offline(events)[1].digest()


def test_whole_events_in_a_recreated_topic_are_new_ones(late):
    late.label([{"text": "x", "label": "spam"}])
    late.drain()
    late.kafka.recreate(late.labels)
    late.label([{"text": "y", "label": "ham"}])
    assert counts(late.drain().worker.model) == {"spam": 1, "ham": 1}


def test_after_a_lost_journal_nothing_is_learned_again(late):
    events = labelled(20)
    late.send(unlabelled(events))
    late.label(by_id(events[:15]))
    late.drain()
    for topic in (late.names.journal, late.names.snapshots):
        late.kafka.recreate(topic, STATE_CONFIG)
    late.label(by_id(events[15:]))
    assert late.drain().version == 5


def test_endless_changes_of_mind_about_a_long_event_make_a_small_transaction(late):
    late.send([{"id": 1, "text": "word " * 100_000}])
    late.label({"id": 1, "label": label} for label in ["spam", "ham"] * 500)
    assert counts(late.drain().worker.model) == {"ham": 1}
    assert sum(map(len, late.journal())) < 50_000_000


def test_a_frozen_model_is_scored_but_not_taught(late):
    late.send([{"id": 1, "text": "x"}])
    late.label([{"id": 1, "label": "spam"}])
    running = late.drain(learn=False)
    assert (running.version, outcomes(running)) == (0, {"matched": 1})


def test_a_wrong_set_up_is_refused_by_name(late, tmp_path):
    with pytest.raises(StreamNBError, match="the labels topic absent does not exist"):
        late.drain(labels="absent")
    with pytest.raises(StreamNBError, match="both input and labels"):
        late.job(labels=late.input).needs()
    with pytest.raises(StreamNBError, match="set index_dir"):
        late.drain(index_dir=str(tmp_path / "absent"))
    with pytest.raises(StreamNBError, match="write it like"):
        late.job(label_window="soon")
    late.kafka.topic(config={"retention.ms": "1000000"}, name=late.names.pending)
    with pytest.raises(StreamNBError, match=r"pending has retention.ms=1000000.*mend it"):
        late.drain()


def test_check_lists_the_extra_topics(late, start_command, bootstrap_servers):
    flags = {"name": late.name, "input": late.input, "output": late.output, "labels": late.labels}
    output = start_command("check", bootstrap_servers=bootstrap_servers, **flags).finish()
    assert f"--topic {late.labels} --operation Read" in output
    keeps = "--operation Read --operation Write --operation Delete"
    assert f"--topic {late.names.pending} {keeps}" in output
