"""Sharing one poll between the input and a stage, and cutting it into parts."""

import random
from dataclasses import astuple

import pytest

from stream_nb.kafka.batches.input_batch import cut, select
from stream_nb.kafka.batches.stage import split
from stream_nb.kafka.clients.base import Records


def columns(records):
    return astuple(records)[:-1], records.timestamps()


@pytest.mark.parametrize("count", [0, 1, 5, 40])
def test_a_poll_is_split_by_topic_and_asked_for_its_timestamps_once(count):
    topics, numbers = random.Random(count).choices("abc", k=count), list(range(count))
    values, asked = [b"%d" % n for n in numbers], []

    def timestamps():
        asked.append(True)
        return [-n for n in numbers]

    records = Records(
        values, values[::-1], [None] * count, topics, [0] * count, numbers, timestamps
    )
    sides = [[n for n in numbers if (topics[n] != "a") is is_ours] for is_ours in (False, True)]
    expected = [columns(select(records, rows)) for rows in sides]
    asked.clear()
    others, these = split(records, ["b", "c"])
    assert [columns(others), columns(these)] == expected
    assert [time for part in cut(others, 2, 100) for time in part.timestamps()] == expected[0][1]
    assert len(asked) == 1


@pytest.mark.parametrize(
    ("value", "sizes"),
    [(None, [4, 4, 2]), (b"x", [4, 4, 2]), (b"x" * 30, [3, 3, 3, 1]), (b"x" * 500, [1] * 10)],
)
def test_large_messages_make_smaller_parts(value, sizes):
    records = Records([value] * 10, [None] * 10, [None] * 10, ["t"] * 10, [0] * 10, [*range(10)])
    parts = cut(records, 4, 100)
    assert list(map(len, parts)) == sizes
    assert [offset for part in parts for offset in part.offsets] == records.offsets
