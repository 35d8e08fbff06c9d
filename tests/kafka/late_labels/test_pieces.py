"""Byte strings in one buffer behave as a list of them would."""

import random

import numpy as np
import pytest

from stream_nb.kafka.late_labels import items, letters
from stream_nb.kafka.late_labels.forwarding import home_partitions
from stream_nb.kafka.late_labels.pieces import Pieces


@pytest.mark.parametrize("seed", range(20))
def test_pieces_agree_with_lists(seed):
    rng = random.Random(seed)
    alphabet = rng.choice(["ab", "aß\0猫"])
    texts = ["".join(rng.choices(alphabet, k=rng.randrange(6))) for _ in range(1 + seed * 3)]
    rows = rng.choices(range(len(texts)), k=seed * 2)
    pieces = Pieces.of_texts(texts)[np.array(rows, int)]
    strings = [texts[row].encode() for row in rows]

    assert pieces.texts() == [texts[row] for row in rows]
    assert pieces[::2].strings() == strings[::2]
    assert (pieces + pieces[1:]).joined() == b"".join(strings + strings[1:])
    assert pieces.table("V4").tolist() == [each[:4].ljust(4, b"\0") for each in strings]
    both = Pieces.side_by_side([pieces, pieces[::-1]])
    assert both.strings() == list(map(bytes.__add__, strings, strings[::-1]))
    assert pieces.equals(Pieces.of(strings))
    assert len(set(pieces.hashes(seed).tolist())) == len(set(strings))


def test_pieces_are_equal_only_if_cut_alike():
    assert not Pieces.of([b"ab", b"c"]).equals(Pieces.of([b"a", b"bc"]))


def test_texts_that_share_a_hash_are_told_apart(monkeypatch):
    hashes = Pieces.hashes
    monkeypatch.setattr(Pieces, "hashes", lambda self, seed: hashes(self, seed) * seed)
    assert Pieces.of_texts(["a", "b", "a"]).texts() == ["a", "b", "a"]


def test_an_id_keeps_its_partition_from_release_to_release():
    ids = Pieces.of_texts(["", "7", "m-17", "events/0/41", "süß"])
    assert home_partitions(ids, 1000).tolist() == [0, 383, 194, 441, 599]


@pytest.mark.parametrize("width", [2, 3, 16, 50])
def test_ids_that_count_up_are_spread_evenly(width):
    ids = Pieces.of_texts([f"event-{number}" for number in range(2000 * width)])
    assert np.bincount(home_partitions(ids, width)) == pytest.approx(2000, rel=0.1)


def test_a_dead_letter_has_the_message_or_else_the_id_and_label():
    kept = letters.bodies([(b"{}", b"", [("trace", None)]), (None, None, None)])
    details = np.array([(1000, 2, offset) for offset in range(3)], items.LABEL_DETAILS)
    texts, bodies = Pieces.of_texts(["a", "b", "c"]), kept + Pieces.of([b"not ours"])
    parts = [texts, texts, bodies, Pieces.of_table(details)]
    labels = items.Items.read(items.encode(items.LABEL, np.zeros(3), parts))
    assert [letter[1:] for letter in letters.dead_letters(labels, "labels").values()] == [
        ("labels/2/0", b"{}", b"", [("trace", None)]),
        ("labels/2/1", b'{"id":"b","label":"b"}', None, None),
        ("labels/2/2", b'{"id":"c","label":"c"}', None, None),
    ]
