"""How an event's values become features, and the limits on an event."""

import collections
import datetime
import decimal
import uuid

import numpy as np
import pytest

from stream_nb import EventError, NaiveBayes, SettingsError
from stream_nb.model import limits
from tests.support.models import digest, moments, plain_counts


def learned(event, **arguments):
    model = NaiveBayes(**arguments)
    model.learn_one(event, "a")
    return model


def fields_of(event, **arguments):
    return {field.name for field in learned(event, **arguments).describe().fields}


def features_of(value, kind):
    model = learned({"f": value}, fields={"f": kind}, scoring="textbook")
    found = {(view, word): n for (f, view, word, _), n in plain_counts(model).items() if f}
    return found | {name: n for (_, _, name), n in moments(model).items() if name == "mean"}


EVENT = {
    "log": {"level": "warn", "file": {"name": "a.py"}},
    "log.id": 7,
    "logger": "root",
    "tags": [{"name": "x"}, {"name": "y"}],
    "né": "z",
}
PATHS = {"log.level", "log.file.name", "log.id", "logger", "tags.name", "né"}


def test_fields_go_by_dotted_path():
    assert fields_of(EVENT) == PATHS
    assert digest(learned({"a": {"b": "x"}})) == digest(learned({"a.b": "x"}))
    assert digest(learned({"a": [["x"]]})) == digest(learned({"a": "x"}))


@pytest.mark.parametrize("empty", [None, "", float("nan"), float("inf"), [], {}, [None]])
def test_an_empty_value_is_no_field(empty):
    assert digest(learned({"a": "x", "b": empty})) == digest(learned({"a": "x"}))


@pytest.mark.parametrize(
    ("rules", "left"),
    [
        ({"log": "ignore"}, {"logger", "tags.name", "né"}),
        ({"log.*": "ignore"}, {"logger", "tags.name", "né"}),
        ({"log*": "ignore"}, {"tags.name", "né"}),
        ({"*.name": "ignore"}, PATHS - {"log.file.name", "tags.name"}),
        ({"log.??": "ignore"}, PATHS - {"log.id"}),
        ({"n?": "ignore"}, PATHS - {"né"}),
        ({"*": "ignore", "log.level": "category"}, {"log.level"}),
        ({"log.file": "auto", "*": "ignore"}, {"log.file.name"}),
        ({"log": "ignore", "log.id": "auto"}, {"log.id", "logger", "tags.name", "né"}),
        ({"level": "ignore", "LOG": "ignore"}, PATHS),
    ],
)
def test_rules_pick_and_ignore_fields(rules, left):
    assert fields_of(EVENT, fields=rules) == left


@pytest.mark.parametrize(
    ("value", "kind", "expected"),
    [
        ("Red red", "text", {("word", "red"): 2}),
        (404, "text", {("word", "404"): 1}),
        ("Red red", "category", {("category", "Red red"): 1}),
        ([404, 404.0, "404"], "category", {("category", "404"): 3}),
        (True, "auto", {("category", "true"): 1}),
        ([2, 4], "auto", {"mean": 3}),
        ([" 2.5", "3.5e0", "many", "nan"], "number", {"mean": 3}),
        ([True, False], "number", {"mean": 0.5}),
        ({"Red": 2, "b.c": 0.5}, "counts", {("word", "Red"): 2, ("word", "b.c"): 0.5}),
        (["a b", "a b"], "counts", {("word", "a b"): 2}),
    ],
)
def test_rules_retype_fields(value, kind, expected):
    assert features_of(value, kind) == expected


def test_the_id_and_label_are_never_features():
    event = {"id": 1, "label": "a", "meta": {"key": 2, "id": 3}, "identity": 4}
    assert fields_of(event) == {"meta.key", "meta.id", "identity"}
    renamed = fields_of(event, id_field="meta.key", label_field=None)
    assert renamed == {"id", "label", "meta.id", "identity"}


@pytest.mark.parametrize(
    ("value", "same_as"),
    [
        (np.float32(0.5), 0.5),
        (np.int64(3), 3.0),
        (np.bool_(True), True),
        (np.str_("x y"), "x y"),
        (np.array([1, 2]), [1, 2]),
        (decimal.Decimal("1.5"), 1.5),
        (2**70, float(2**70)),
        (("x", "y"), ["x", "y"]),
        (collections.Counter("xx"), {"x": 2}),
        ({1: "x", None: "y"}, {"1": "x", "None": "y"}),
        (datetime.date(2024, 5, 1), "2024-05-01"),
        (datetime.datetime(2024, 5, 1, 9), "2024-05-01T09:00:00"),
        (datetime.datetime(2024, 5, 1, 9, tzinfo=datetime.UTC), None),
        (b"bytes", None),
        (uuid.UUID(int=1), str(uuid.UUID(int=1))),
        ("a\ud800", "a?"),
    ],
    ids=ascii,
)
def test_python_values_are_read_as_their_json(value, same_as):
    assert digest(learned({"f": value})) == digest(learned({"f": same_as}))


@pytest.mark.parametrize("value", [object(), 1j])
def test_other_values_are_refused(value):
    with pytest.raises(EventError, match=f"type {type(value).__name__} cannot be used"):
        learned({"f": value})


def nested(depth, wrap=lambda inner: {"a": inner}):
    value = 1
    for _ in range(depth - 1):
        value = wrap(value)
    return {"a": value}


def holding_itself():
    event = {}
    event["a"] = event
    return event


PAST_A_LIMIT = {
    "one too deep": (lambda: nested(limits.MAX_DEPTH + 1), "nested more than 32"),
    "far too deep": (lambda: nested(100_000, lambda inner: [inner]), "nested more than 32"),
    "a cycle": (holding_itself, "nested more than 32"),
    "values": (lambda: {"a": [0] * limits.MAX_VALUES}, "more than 50,000 values"),
    "nulls": (lambda: {"a": [None] * 10**6}, "more than 50,000 values"),
    "bytes": (lambda: {"a": "x" * limits.MAX_EVENT_BYTES}, "larger than 8,000,000 bytes"),
    "path": (lambda: {"a" * 500: {"b" * 500: 1}}, "longer than 1,000 bytes"),
}


@pytest.mark.parametrize("case", PAST_A_LIMIT)
def test_an_event_past_a_limit_is_refused(case):
    make, message = PAST_A_LIMIT[case]
    model = learned({"x": 1})
    before = digest(model)
    for call in (model.predict_one, lambda event: model.learn_one(event, "b")):
        with pytest.raises(EventError, match=message):
            call(make())
    assert digest(model) == before


def test_refusing_an_event_does_not_unfold_it():
    """Written out for each of these values, the path would fill more than a batch may."""
    with pytest.raises(EventError, match=r"more than 50,000 values|larger than"):
        learned({"a" * 999: [0] * 5_000_000})


AT_A_LIMIT = {
    "depth": lambda: nested(limits.MAX_DEPTH),
    "path": lambda: {"a" * 500: {"b" * 499: 1}},
    "numbers": lambda: {"a": [n + 0.5 for n in range(limits.MAX_VALUES - 1)]},
    "fields": lambda: {f"f{n}": f"some words {n}" for n in range(limits.MAX_VALUES)},
    "signs": lambda: {"a": ["!?" * 50_000] * 20},
    "text that grows when normalised": lambda: {"a": "ﷺ" * 40_000},
}


@pytest.mark.parametrize("case", AT_A_LIMIT)
def test_an_event_at_a_limit_is_learned(case):
    event, model = AT_A_LIMIT[case](), learned({"other": 1})
    model.learn_one(event, "b")
    assert set(model.predict_proba_one(event)) == {"a", "b"}
    assert len(model.describe(0).fields) > 1


def test_a_long_text_is_cut_short_even_inside_a_character():
    text = "x" + "é " * limits.MAX_TEXT_BYTES
    assert digest(learned({"t": text})) == digest(learned({"t": text + "more"}))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"alpha": -1}, "alpha must be 0 or more"),
        ({"alpha": float("nan")}, "alpha must be 0 or more"),
        ({"scoring": "fancy"}, "fancy"),
        ({"fields": {"a": "date"}}, "date"),
        ({"max_memory": "1 kB"}, "from 1 MB to 4 GB"),
        ({"max_memory": "lots"}, "not a size"),
        ({"half_life": 0}, "half_life must be"),
        ({"priors": {"a": 0}}, "prior of 'a'"),
        ({"priors": [0.5, 0.5]}, "priors"),
        ({"classes": "ab"}, "classes"),
        ({"classes": ["a", "b"], "priors": {"a": 1}}, "prior"),
        ({"max_classes": 1}, "max_classes must be"),
        ({"fields": object()}, "fields|object"),
    ],
)
def test_a_bad_setting_is_named(arguments, message):
    with pytest.raises(SettingsError, match=message):
        NaiveBayes(**arguments)
