"""The snapshot file: whole, damaged, newer and crafted."""

import hashlib
import json
import os
import random
import stat
import struct

import numpy as np
import pytest

from stream_nb import (
    GaussianNB,
    MultinomialNB,
    NaiveBayes,
    NewerFormatError,
    SettingsError,
    SnapshotError,
)
from stream_nb.model.atomic import write_atomically
from stream_nb.model.core import Model
from stream_nb.model.settings import ModelSettings
from tests.support import streams
from tests.support.models import ESTIMATORS, digest, each_scoring, trained, unlabelled

EVENTS = streams.mixed(60, classes=4)


@pytest.fixture(scope="module")
def model():
    return trained(NaiveBayes(), EVENTS)._model


def signed(body):
    return body + hashlib.sha256(body).digest()


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("count", [0, 1, 20])
def test_a_loaded_estimator_goes_on_as_the_saved_one(estimator, count, tmp_path):
    events = [{"v": row % 5, "w": row % 3, "label": row % 2} for row in range(40)]
    saved = trained(estimator(priors={0: 3, 1: 1}), events[:count])
    saved.save(tmp_path / "model")
    loaded, rest = estimator.load(str(tmp_path / "model")), streams.split(events[count:])
    assert loaded.predict_then_learn(*rest) == saved.predict_then_learn(*rest)
    assert digest(loaded) == digest(saved)


def test_arguments_are_saved(tmp_path):
    arguments = {"half_life": 50, "fields": {"a": "text"}, "max_memory": 2_000_000, "ddof": 1}
    NaiveBayes(**arguments).save(tmp_path / "model")
    loaded = NaiveBayes.load(tmp_path / "model")
    assert {name: getattr(loaded.clone(), name) for name in arguments} == arguments


def test_another_estimators_file_is_refused(tmp_path):
    GaussianNB().save(tmp_path / "model")
    with pytest.raises(SettingsError, match="was not made by MultinomialNB: fields is"):
        MultinomialNB.load(tmp_path / "model")


def test_other_feature_settings_are_refused(model):
    with pytest.raises(SettingsError, match="scoring is 'textbook' here and 'weighted' there"):
        model.with_settings(ModelSettings(scoring="textbook"))


def test_any_flipped_bit_or_cut_is_noticed(model):
    data, rng = model.to_bytes(), random.Random(0)
    for at in [*range(40), *rng.sample(range(len(data)), 60), len(data) - 1]:
        flipped = bytearray(data)
        flipped[at] ^= 1 << rng.randrange(8)
        for damaged in (flipped, data[:at], data + bytes(at + 1)):
            with pytest.raises(SnapshotError, match=r"damaged or cut short|not a stream-nb"):
                Model.from_bytes(damaged)


def test_an_error_names_the_file(tmp_path):
    (tmp_path / "notes.txt").write_text("not a model")
    with pytest.raises(SnapshotError, match=r"notes\.txt: this is not a stream-nb snapshot"):
        NaiveBayes.load(tmp_path / "notes.txt")


def test_a_newer_format_is_not_taken_for_damage():
    with pytest.raises(NewerFormatError, match=r"format version 2 .* upgrade"):
        Model.from_bytes(signed(b"STREAMNB" + struct.pack("<I", 2) + b"any other layout"))


def with_header(model, change):
    prefix, header, *arrays, _ = model.freeze().parts()
    header = change(json.loads(header))
    header = header if isinstance(header, bytes) else json.dumps(header).encode()
    return signed(b"".join([prefix[:12], struct.pack("<I", len(header)), header, *arrays]))


@pytest.mark.parametrize(
    "change",
    [
        lambda h: h | {"labels": h["labels"][1:]},
        lambda h: h | {"labels": [*h["labels"], h["labels"][0]]},
        lambda h: h | {"labels": [None, *h["labels"][1:]]},
        lambda h: h | {"labels": [{}, *h["labels"][1:]]},
        lambda h: h | {"settings": {"max_classes": 2}},
        lambda h: h | {"settings": {"alpha": -1}},
        lambda h: h | {"settings": {"classes": ["a"], "priors": {"b": 1}}},
        lambda h: h | {"code": "anything"},
        lambda h: b'{"settings": {}, "labels": ' + b"[" * 100_000 + b"]" * 100_000 + b"}",
        lambda h: b"\xff",
    ],
)
def test_a_crafted_header_is_refused(model, change):
    assert Model.from_bytes(with_header(model, dict)).digest() == model.digest()
    with pytest.raises(SnapshotError, match="not well formed"):
        Model.from_bytes(with_header(model, change))


@pytest.mark.parametrize(
    ("array", "column", "value"),
    [
        ("head", "features", 2**40),
        ("head", "features", -1),
        ("head", "cells", 0),
        ("head", "classes", 2**62),
        ("head", "version", -1),
        ("head", "unit", 0),
        ("classes", "examples", np.nan),
        ("fields", "name_at", 2**32 - 1),
        ("fields", "name_size", 10**6),
        ("fields", "weights", np.inf),
        ("moments", "m2", -1),
        ("features", "first_cell", 2**32 - 1),
        ("features", "first_cell", 0),
        ("features", "cell_count", 0),
        ("features", "cell_count", 200),
        ("features", "word_at", 2**32 - 1),
        ("features", "view_id", 5),
        ("cells", "label", 4),
        ("cells", "owner", 2**31),
        ("cells", "owner", 0),
        ("cells", "plain", np.inf),
    ],
)
def test_crafted_arrays_are_refused(model, array, column, value):
    frozen = model.freeze()
    frozen.arrays[array][column][-1] = value
    with pytest.raises(SnapshotError, match="not well formed"):
        Model.from_bytes(frozen.to_bytes())


@each_scoring
def test_a_file_that_loads_is_safe_to_use(scoring, tmp_path):
    """With any one byte changed and a fresh checksum, it is refused or it works."""
    rng, events = random.Random(0), streams.mixed(12, classes=3)
    body, loaded = trained(NaiveBayes(**scoring), events)._model.to_bytes()[:-32], 0
    for _ in range(120):
        changed = bytearray(body)
        changed[rng.randrange(16, len(body))] = rng.choice([0, 1, 2, 0x7F, 0xFC, 0xFF])
        (tmp_path / "model").write_bytes(signed(changed))
        try:
            crafted = NaiveBayes.load(tmp_path / "model")
        except SnapshotError:
            continue
        loaded += 1
        crafted.describe()
        crafted.unlearn_one(unlabelled(events)[0], crafted.classes_[0])
        trained(crafted, events).merge(crafted)
        assert crafted.predict_one(events[0]) in crafted.classes_
    assert 0 < loaded < 120


PRIVATE = {"text": "alice wrote confidential things", "city": "Wellington", "label": "a"}


def hashed_from_the_start():
    return trained(NaiveBayes(keep_words=False), [PRIVATE])


def hashed_later():
    model = trained(NaiveBayes(), [PRIVATE])
    model.keep_words = False
    return model


def hashed_by_a_merge():
    return NaiveBayes(keep_words=False).merge(trained(NaiveBayes(), [PRIVATE]))


@pytest.mark.parametrize("make", [hashed_from_the_start, hashed_later, hashed_by_a_merge])
def test_without_keep_words_no_word_is_in_the_file(make, tmp_path):
    model, reference = make(), trained(NaiveBayes(), [PRIVATE])
    for each in (model, reference):
        trained(each, [{"text": "other words", "label": "b"}])
    model.save(tmp_path / "model")
    for word in (b"alice", b"confi", b"wellington", b"other"):
        assert word in reference._model.to_bytes()
        assert word not in (tmp_path / "model").read_bytes().lower()
    assert NaiveBayes.load(tmp_path / "model").predict_one({"text": "confidential"}) == "a"
    assert model.describe().classes[0].telling == []


def test_a_frozen_copy_does_not_follow_the_model():
    model = trained(NaiveBayes(), EVENTS[:10])
    frozen, before = model._model.freeze(), model._model.to_bytes()
    trained(model, EVENTS)
    assert frozen.to_bytes() == before


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    def parts():
        yield b"half of the new"
        raise OSError("the disk is full")

    (tmp_path / "model").write_bytes(b"old")
    with pytest.raises(OSError, match="disk is full"):
        write_atomically(tmp_path / "model", parts())
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_a_missing_folder_is_reported_under_the_files_own_name(tmp_path):
    with pytest.raises(FileNotFoundError) as raised:
        NaiveBayes().save(tmp_path / "absent" / "model")
    assert raised.value.filename == str(tmp_path / "absent" / "model")


def test_the_longest_file_name_can_be_written(tmp_path):
    write_atomically(tmp_path / ("m" * 255), [b"new"])
    assert (tmp_path / ("m" * 255)).read_bytes() == b"new"


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes, links and pipes")
class TestWhatIsAlreadyThere:
    def test_a_link_and_a_private_mode_are_kept(self, tmp_path):
        (tmp_path / "real").touch(mode=0o600)
        (tmp_path / "link").symlink_to("real")
        write_atomically(tmp_path / "link", [b"new"])
        assert (tmp_path / "link").is_symlink()
        assert (tmp_path / "real").read_bytes() == b"new"
        assert stat.S_IMODE((tmp_path / "real").stat().st_mode) == 0o600

    def test_a_pipe_or_device_is_written_to_and_not_replaced(self, tmp_path):
        os.mkfifo(tmp_path / "pipe")
        reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
        write_atomically(tmp_path / "pipe", [b"new"])
        assert os.read(reader, 10) == b"new"
        os.close(reader)
