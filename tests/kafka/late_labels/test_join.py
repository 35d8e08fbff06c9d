"""The join of one pending partition, and its index, without Kafka."""

import random
from collections import defaultdict
from contextlib import closing, suppress
from itertools import count
from pathlib import Path

import numpy as np
import pytest

from stream_nb.kafka.late_labels import index, items, join, pairing, pending, spool
from stream_nb.kafka.late_labels.index import ADDRESS, Index
from stream_nb.kafka.late_labels.items import BROUGHT, LABEL, PREDICTED, Items
from stream_nb.kafka.late_labels.join import Join
from stream_nb.kafka.late_labels.matching import MOST_PER_ID, Kind
from stream_nb.kafka.late_labels.pending import Arrivals, Heartbeat
from stream_nb.kafka.late_labels.pieces import Pieces

WINDOW = 10


@pytest.fixture(autouse=True)
def tiny_limits(monkeypatch):
    """So that small tests merge runs on disk, roll segments and cut transactions short."""
    monkeypatch.setattr(index, "_IN_MEMORY", 8)
    monkeypatch.setattr(index, "_BLOCK", 16)
    monkeypatch.setattr(index, "_LARGEST_RUN", 256)
    monkeypatch.setattr(spool, "_SMALLEST_SEGMENT", 200)
    monkeypatch.setattr(join, "_MOST_EXPIRED", 3)
    monkeypatch.setattr(join, "MOST_BYTES", 1700)


def item(kind, time, *parts):
    return items.encode(kind, np.array([time]), [Pieces.of([part]) for part in parts]).joined()


def event(id, time, kind=PREDICTED, inline="", packed=b"\x80"):
    return item(kind, time, str(id).encode(), b"a", packed, b"", inline.encode())


def label(id, time, name, offset=0):
    details = np.array([(WINDOW, 0, offset)], items.LABEL_DETAILS).tobytes()
    return item(LABEL, time, str(id).encode(), name.encode(), b"", details)


def arrivals(now, *encoded):
    return pending.encode(Arrivals(now + WINDOW, b"".join(encoded)))


def objects(some):
    return some.objects(np.zeros(len(some), int))


def described(outcomes):
    olds = [each and each.old for each in outcomes.details]
    rows = zip(
        outcomes.kinds, objects(outcomes.events), olds, objects(outcomes.labels), strict=True
    )
    return [
        (Kind(kind).name.lower(), event.id.decode(errors="replace"), old, label.name, label.offset)
        for kind, event, old, label in rows
    ]


def heartbeat(now, **read_until):
    return pending.encode(Heartbeat(now + WINDOW, read_until, ["events", "labels"]))


def play(log, rng=None):
    """What is delivered. With `rng`: in random batches, with aborts, and rebuilds after trims."""
    delivered, unmatched, joined, expired, start = [], [], -1, (-1, 0), 0
    current = Join(None)
    while current.position < len(log) or current.has_backlog:
        at = max(current.position, start)
        stop = min(len(log), at + (rng.randint(1, 30) if rng else 1))
        if at < stop and not current.outcomes:
            current.take(range(at, stop), log[at:stop])
        expiry = current.expire(expired)
        fate = rng.choices(["ok", "aborted", "unsure", "killed"], [12, 1, 1, 1])[0] if rng else "ok"
        if fate != "aborted":
            fresh = current.outcomes_after(joined)
            delivered += described(fresh) if fresh else []
            unmatched += [each.offset for each in objects(expiry.unmatched)]
            joined, expired = max(joined, current.position - 1), max(expired, expiry.position)
        if fate == "ok":
            start = max(start, current.settle(expiry))
        elif fate == "killed":
            current.close()
            current = Join(None)
    current.close()
    return delivered, unmatched, start


def random_log(rng, ids=14, make_event=event):
    """Ids are reused, timestamps stray, and either source may lag for several windows."""
    log, offset, stalled = [], 0, None
    for now in range(150):
        some = []
        for offset in range(now * 4, now * 4 + rng.randrange(4)):
            id, time = rng.randrange(ids), now + rng.randint(-6, 6)
            if rng.random() < 0.4:
                some.append(make_event(id, time))
            else:
                some.append(label(id, time, rng.choice("ab"), offset))
        log.append(arrivals(now, *some))
        if rng.random() < 0.05:
            stalled = rng.choice(["events", "labels", None, None])
        if (source := rng.choice(["events", "labels"])) != stalled:
            log.append(heartbeat(now, **{source: now}))
    return [*log, b"not ours", heartbeat(1000, events=1000, labels=1000)]


@pytest.mark.parametrize("seed", range(6))
def test_batches_aborts_and_rebuilds_from_a_trimmed_topic_change_nothing(seed):
    rng = random.Random(seed)
    log = random_log(rng)
    delivered, unmatched, start = play(log)
    assert play(log, rng) == (delivered, unmatched, start)
    assert {each[0] for each in delivered} == {"matched", "corrected", "repeated"}
    assert start > len(log) // 2

    # Every label is accounted for, and none both ways.
    records = [record for record, _ in filter(None, map(pending.decode, log))]
    data = b"".join(each.items for each in records if isinstance(each, Arrivals))
    everything = Items.read(Pieces.cut(data, items.measure(data)))
    labels = objects(everything[everything.kinds == LABEL])
    used = {each[-1] for each in delivered}
    assert sorted([*used, *unmatched]) == [each.offset for each in labels]


def varied_log(seed):
    """With whole events and inline labels too, and ids that are seldom reused."""
    rng = random.Random(seed)

    def any_event(id, time):
        packed = rng.choice([b"\x80", b"\x81\xa1x\x01"])
        kind, inline = rng.choice(
            [(PREDICTED, ""), (PREDICTED, ""), (PREDICTED, "a"), (BROUGHT, "")]
        )
        return event(id, time, kind, inline, packed)

    return random_log(rng, rng.choice([30, 60, 120]), any_event)


@pytest.mark.parametrize("seed", range(8))
def test_the_short_cut_for_usual_ids_agrees_with_the_histories(seed, monkeypatch):
    log = varied_log(seed)
    with_short_cut = play(log, random.Random(seed))
    assert {"matched", "whole_event"} <= {each[0] for each in with_short_cut[0]}
    monkeypatch.setattr(pairing, "_usual_rows", lambda *_: np.empty((3, 0), np.int64))
    assert play(log, random.Random(seed)) == with_short_cut


@pytest.mark.parametrize("seed", range(3))
def test_ids_that_share_a_hash_are_told_apart(seed, monkeypatch):
    log, keys = varied_log(seed), Items.keys
    expected = play(log)
    monkeypatch.setattr(Items, "keys", lambda self: keys(self) >> 58 << 58)
    assert play(log, random.Random(seed)) == expected


def test_timestamps_at_opposite_extremes_do_not_match():
    assert play([arrivals(0, event(1, 2**63 - 1), label(1, -1, "a"))])[0] == []


def test_a_record_with_broken_items_is_passed_over_whole():
    pair = event(1, 0) + label(1, 0, "a")
    broken = [pair[:-1], pair + b"\0", pair + item(3, 0), b"\xff" * 4 + pair[4:]]
    assert play([arrivals(0, each) for each in broken])[0] == []
    assert len(play([*(arrivals(0, each) for each in broken), arrivals(0, pair)])[0]) == 1


@pytest.mark.parametrize("seed", range(3))
def test_damaged_records_never_stop_the_join(seed):
    rng = random.Random(seed)
    log = [bytearray(value) for value in random_log(rng)]
    for value in log[:-2]:
        value[rng.randrange(5, len(value))] = rng.randrange(256)
    delivered, _, _ = play(list(map(bytes, log)))
    assert delivered


@pytest.mark.parametrize(
    "unsound",
    [
        event(2, 0, packed=b""),
        event(2, 0, BROUGHT, packed=b"\xc1"),
        label(2, 0, ""),
        label(2, 0, "x" * 801),
        label(2, 0, "~").replace(b"~", b"\xff"),
        item(LABEL, 0, b"2", b"a"),
    ],
    ids=["no event", "no MessagePack", "no class", "long class", "no UTF-8", "no details"],
)
def test_an_unsound_item_costs_only_its_record(unsound, caplog):
    good = arrivals(0, event(1, 0), label(1, 1, "a"))
    log = [arrivals(0, unsound, event(3, 0), label(3, 1, "b")), good]
    assert play(log)[0] == [("matched", "1", None, "a", 0)]
    assert "passed over a record" in caplog.text


def test_an_event_whose_text_is_not_utf8_does_not_stop_the_join():
    brought = event(1, 0, BROUGHT, packed=b"\x81\xa1a\xa1\xff")
    delivered, _, _ = play([arrivals(0, brought, label(1, 0, "a")), arrivals(1, event(1, 1))])
    assert [kind for kind, *_ in delivered] == ["whole_event", "corrected"]


def test_nothing_expires_until_every_source_is_read_past_the_window():
    waiting = [arrivals(0, label(1, 0, "a")), heartbeat(99, labels=99, events=WINDOW - 1)]
    assert play([*waiting, arrivals(100, event(1, 5))])[:2] == (
        [("matched", "1", None, "a", 0)],
        [],
    )
    assert play([*waiting, heartbeat(99, events=WINDOW), arrivals(100, event(1, 5))])[:2] == (
        [],
        [0],
    )


def test_an_event_that_is_sent_twice_is_learned_once():
    some = event(1, 0), label(1, 1, "a", 1), event(1, 2), label(1, 3, "a", 2), label(1, 4, "b", 3)
    delivered, _, _ = play([arrivals(0, each) for each in some])
    assert [each[0] for each in delivered] == ["matched", "repeated", "corrected"]


def test_an_id_is_free_again_after_the_window():
    some = event(1, 0), label(1, 1, "a", 1), event(1, 50), label(1, 51, "b", 2)
    assert [each[0] for each in play([arrivals(0, *some)])[0]] == ["matched", "matched"]


def test_one_id_on_every_whole_event_costs_a_bounded_number_of_steps(monkeypatch):
    steps = count()
    monkeypatch.setattr(
        "stream_nb.kafka.late_labels.timeline.Timeline.overlapped", lambda *_: next(steps) >= 0
    )
    pairs = [(event("", 0, BROUGHT), label("", 0, "a", n)) for n in range(300)]
    assert len(play([arrivals(0, *pair) for pair in pairs])[0]) == 300
    assert next(steps) < 300 * 5 * MOST_PER_ID


def test_the_index_finds_what_a_dictionary_would():
    rng = np.random.default_rng(0)
    keys = np.array([-(2**63), 2**63 - 1, 0, *rng.integers(-(2**63), 2**63 - 1, 300)])
    known, end, start = defaultdict(list), 0, 0
    with closing(Index(None)) as tested:
        for _ in range(120):
            added = rng.choice(keys, rng.integers(40))
            addresses = np.arange(end, end := end + len(added))
            tested.add(np.stack([added, addresses, addresses]))
            for key, address in zip(added, addresses, strict=True):
                known[key].append(address)
            tested.drop_before(start := max(start, end - rng.integers(500, 1500)))
            asked = np.unique(rng.choice(keys, 50))
            expected = sorted(at for key in asked for at in known[key] if at >= start)
            assert sorted(tested.find(asked, most=100)[ADDRESS]) == expected


@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="lists open files as Linux does")
def test_scratch_files_are_private_and_shrink_with_the_window(tmp_path):
    def files():
        found = []
        for link in Path("/proc/self/fd").iterdir():
            with suppress(FileNotFoundError):  # other threads open and close files meanwhile
                if link.readlink().is_relative_to(tmp_path):
                    found.append(link.stat())
        return found

    sizes = []
    with closing(Join(str(tmp_path))) as tested:
        for now in range(400):
            events = [event(f"{now}/{n}", now) for n in range(10)]
            values = [arrivals(now, *events), heartbeat(now, events=now, labels=now)]
            tested.take([2 * now, 2 * now + 1], values)
            tested.settle(tested.expire((-1, 0)))
            sizes.append(sum(each.st_size for each in files()))
        assert {(each.st_nlink, each.st_mode & 0o077) for each in files()} == {(0, 0)}
    assert max(sizes[200:]) < 1.5 * max(sizes[:100])
    assert files() == []
