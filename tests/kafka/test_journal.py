"""The fold, and how a batch becomes entries. No broker."""

import json

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_nb.errors import NewerFormatError
from stream_nb.kafka.batches.input_batch import InputBatch
from stream_nb.kafka.batches.lessons import Lessons
from stream_nb.kafka.clients.base import Records
from stream_nb.kafka.journal import entries
from stream_nb.kafka.journal.entries import Base, Correct, Retune
from stream_nb.model.settings import ModelSettings
from stream_nb.pipeline.formats.decoder import Decoder
from stream_nb.pipeline.formats.settings import FormatSettings
from tests.kafka.service import fold_offline, labelled, offline

BASE = entries.encode(Base(ModelSettings()))
EVENTS = labelled(60)


def batch_of(fold, numbers):
    """Event n is in partition n // 10 % 2, at offset n."""
    records = Records(
        values=[json.dumps(EVENTS[n]).encode() for n in numbers],
        topics=["in"] * len(numbers),
        partitions=[n // 10 % 2 for n in numbers],
        offsets=list(numbers),
    )
    return InputBatch.read(records, Decoder(FormatSettings()), fold.engine)


def journal_of(numbers, room=10_000):
    """As written by a worker that knows of no earlier entry."""
    fold = fold_offline([BASE])
    lessons = Lessons(batch_of(fold, numbers), fold, str, room)
    return [entries.encode(entry) for entry in lessons.entries(())]


# Each step goes back by some events, as after a reset of offsets, and then reads some.
reads = st.lists(st.tuples(st.integers(0, 15), st.integers(1, 25)), min_size=1, max_size=8)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(reads, st.integers(400, 3000))
def test_any_batching_and_rereading_learns_each_label_once(steps, room):
    journal, inline, position, furthest = [BASE], fold_offline([BASE]), 0, 0
    for back, count in steps:
        start = max(0, position - back - (position == len(EVENTS)))
        position = min(len(EVENTS), start + count)
        furthest = max(furthest, position)
        journal += journal_of(range(start, position), room)

        batch = batch_of(inline, range(start, position))
        lessons = Lessons(batch, inline, str, room)
        inline.engine.predict(batch.events, learn=lessons.mask())
        for entry in lessons.entries(()):
            inline.note_learned(entry)

    assert max(map(len, journal[1:])) <= room
    expected = offline(EVENTS[:furthest])[1].digest()
    assert fold_offline(journal).model.digest() == inline.model.digest() == expected


def test_a_correction_applies_once():
    (value,) = journal_of(range(1))
    learn = entries.decode(value)
    correct = entries.encode(Correct(learn.source, 1, learn.labels[0], "other", learn.events))
    model = fold_offline([BASE, value, correct, correct]).model
    assert model.version == 2
    counts = {each.name: each.count for each in model.describe().classes if each.count}
    assert counts == {"other": 1}


def test_what_cannot_be_applied_is_skipped_and_counted():
    good = journal_of(range(10))
    uneven = msgspec.msgpack.decode(good[0][5:]) | {"labels": ["spam"]}
    bad = [
        b"",
        good[0][:-5],
        entries.FRAME.wrap(msgspec.msgpack.encode(uneven)),
        entries.FRAME.wrap(msgspec.msgpack.encode({"type": "unknown"})),
        entries.encode(Retune(ModelSettings(scoring="textbook"))),
    ]
    fold = fold_offline([BASE, *bad, *good, BASE])
    assert fold.progress.skipped == len(bad)
    assert fold.model.digest() == offline(EVENTS[:10])[1].digest()


def test_a_setting_from_a_later_release_is_refused_rather_than_skipped():
    later = {"type": "retune", "settings": {"novelty": 3}}
    with pytest.raises(NewerFormatError, match="novelty"):
        entries.decode(entries.FRAME.wrap(msgspec.msgpack.encode(later)))
