"""Labels in Python, which come back as they were given, and labels as names."""

import enum

import numpy as np
import pytest

from stream_nb import EventError, NaiveBayes, SnapshotError
from stream_nb.model.labels import label_key, label_name
from tests.support.models import digest


@pytest.mark.parametrize(
    "spellings",
    [
        [1, 1.0, "1", "1.0", " 1.00 "],
        [0, -0.0, "0", "-0.0"],
        [True, "true", "True"],
        ["Spam", " spam", "SPAM\n"],
        ["café", "cafe\u0301"],
        [0.5, "0.5"],
    ],
    ids=ascii,
)
def test_spellings_of_one_class(spellings):
    assert len({label_key(label_name(raw)) for raw in spellings}) == 1


def test_names_of_different_classes():
    names = [1, True, "01", 10, "1.1", "1.10", -1, "a b", "ab"]
    assert len({label_key(label_name(raw)) for raw in names}) == len(names)


@pytest.mark.parametrize("raw", [None, "", " \t", float("nan")])
def test_a_blank_label_is_no_label(raw):
    assert label_name(raw) is None


@pytest.mark.parametrize("raw", [["a"], {"a": 1}, "x" * 201, 10**5000], ids=lambda raw: type(raw))
def test_unusable_names(raw):
    with pytest.raises(EventError, match="the label is"):
        label_name(raw)


@pytest.mark.parametrize(
    "labels",
    [
        [0, 1],
        [False, True],
        [1.0, 2.5],
        ["Spam", " spam"],
        [1, "1"],
        ["", "x" * 500],
        [("a", 1), ("a", (2, "b"))],
        [1e300, 2**70],
    ],
)
def test_python_labels_come_back_as_given(labels, tmp_path):
    model = NaiveBayes()
    model.predict_then_learn([{"t": "red"}, {"t": "blue"}], labels)
    model.save(tmp_path / "model")
    for each in (model, NaiveBayes.load(tmp_path / "model")):
        assert repr([each.predict_one({"t": word}) for word in ("red", "blue")]) == repr(labels)
        assert len(each.describe().classes) == 2


def test_numpy_labels_are_the_same_classes_as_pythons(tmp_path):
    model = NaiveBayes()
    for label in (np.int64(1), 1, np.str_("a"), "a"):
        model.learn_one({"x": 1}, label)
    model.save(tmp_path / "model")
    assert NaiveBayes.load(tmp_path / "model").class_counts == {1: 2, "a": 2}


@pytest.mark.parametrize(
    "label", [enum.Enum("Kind", "A").A, b"raw", float("inf"), "\ud800"], ids=ascii
)
def test_a_label_that_is_not_data_can_be_learned_but_not_saved(label, tmp_path):
    model = NaiveBayes()
    model.learn_one({"x": 1}, label)
    assert model.predict_one({"x": 1}) == label
    with pytest.raises(SnapshotError, match="cannot hold the class"):
        model.save(tmp_path / "model")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"classes": [0, 1]}, r"2 is not one of the declared classes \(0, 1\)"),
        ({"priors": {0: 0.5, 1: 0.5}}, "declared classes"),
        ({"max_classes": 2}, "limit of 2 classes"),
    ],
)
def test_a_label_outside_the_classes_learns_nothing(arguments, message):
    model = NaiveBayes(**arguments)
    before = digest(model)
    with pytest.raises(EventError, match=message):
        model.predict_then_learn([{"x": 1}] * 3, [0, 1, 2])
    assert digest(model) == before
    model.predict_then_learn([{"x": 1}] * 2, [0, 1])
    with pytest.raises(EventError, match=message):
        model.learn_one({"x": 1}, 2)
    assert model.classes_ == [0, 1]
