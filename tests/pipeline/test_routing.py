import json

import pytest

from stream_nb.errors import SettingsError
from stream_nb.pipeline.routing import Router, RoutingSettings
from tests.support.otlp import log_batch, record
from tests.support.pipeline import HAM, SPAM, new_engine, predict, too_deep

PILLS, LUNCH = {"text": SPAM["text"]}, {"text": HAM["text"]}


def route(engine, messages, format="json", **settings):
    """{message: (topic, added headers without their prefix)}"""
    settings = {"routes": {" SPAM": "quarantine"}, "fallback_topic": "inbox"} | settings
    count = len(messages)
    routed = Router(RoutingSettings(**settings)).route(
        *predict(engine, messages, False, format), ["in"] * count, [3] * count, range(count)
    )
    return {
        message: (topic, {name.removeprefix("stream_nb."): text.decode() for name, text in headers})
        for message, topic, headers in zip(*routed, strict=True)
    }


@pytest.fixture
def engine():
    return new_engine([SPAM, HAM] * 20)


def test_routes_unmapped_classes_and_null_predictions(engine):
    messages = [PILLS | {"id": "m-1"}, LUNCH | {"id": 7}, {"renamed": "x"}]
    routed = route(engine, messages)
    assert [topic for topic, _ in routed.values()] == ["quarantine", "inbox", "inbox"]
    assert [(h["id"], h["prediction"], h["reason"]) for _, h in routed.values()] == [
        ("m-1", "spam", ""),
        ("7", "ham", ""),
        ("in/3/2", "", "no_evidence"),
    ]
    published = json.loads(predict(engine, [PILLS])[2].lines([1]))
    assert float(routed[0][1]["confidence"]) == pytest.approx(published["confidence"], abs=1e-4)
    assert routed[0][1]["model_version"] == "40"


def test_an_empty_model_delivers_everything_to_the_fallback():
    headers = {"prediction": "", "confidence": "0.0", "reason": "warming_up", "model_version": "0"}
    assert route(new_engine(), [PILLS]) == {0: ("inbox", {"id": "in/3/0"} | headers)}


def test_a_threshold_is_met_by_an_equal_confidence(engine):
    confidence = float(route(engine, [PILLS])[0][1]["confidence"])
    assert route(engine, [PILLS], route_thresholds={"Spam": confidence})[0][0] == "quarantine"
    topic, headers = route(engine, [PILLS], route_thresholds={"spam": (1 + confidence) / 2})[0]
    assert (topic, headers["prediction"]) == ("inbox", "spam")


def test_a_label_that_looks_like_a_topic_chooses_nothing():
    engine = new_engine([SPAM | {"label": "quarantine"}, HAM | {"label": 1}] * 20)
    routed = route(engine, [PILLS, LUNCH], routes={"spam": "quarantine", "1.0": "ones"})
    assert [topic for topic, _ in routed.values()] == ["inbox", "ones"]


def test_dead_letters_and_tombstones_are_not_delivered(engine):
    routed = route(engine, [b"{bad", None, too_deep(), PILLS | {"label": ["unusable"]}, LUNCH])
    assert {message: (topic, h["id"]) for message, (topic, h) in routed.items()} == {
        3: ("quarantine", "in/3/3"),
        4: ("inbox", "in/3/4"),
    }
    assert route(engine, [b"{bad"]) == {}


def test_a_message_of_several_records_takes_a_route_only_if_all_do():
    engine = new_engine(
        [{"body": each["text"], "label": each["label"]} for each in [SPAM, HAM] * 20]
    )
    spam, weaker, ham = record(SPAM["text"]), record("pills"), record(HAM["text"])
    batches = [[spam, weaker], [spam, ham], [], [weaker]]
    routed = route(engine, [log_batch("otlp_json", each) for each in batches], "otlp_json")
    assert [(topic, h["id"], h["prediction"], h["reason"]) for topic, h in routed.values()] == [
        ("quarantine", "in/3/0", "spam", ""),
        ("inbox", "in/3/1", "", "mixed"),
        ("inbox", "in/3/2", "", "no_records"),
        ("quarantine", "in/3/3", "spam", ""),
    ]
    assert routed[0][1]["confidence"] == routed[3][1]["confidence"]


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"fallback_topic": None}, "need a fallback_topic"),
        ({"routes": {"spam": "a b"}}, "'a b'"),
        ({"routes": {"spam": "a", "SPAM": "b"}}, "twice"),
        ({"routes": {" ": "a"}}, "blank"),
        ({"route_thresholds": {"spam": 95}}, "0 to 1"),
        ({"route_thresholds": {"spma": 0.5}}, "has no route"),
    ],
)
def test_wrong_settings_are_named(given, cause):
    with pytest.raises(SettingsError, match=cause):
        RoutingSettings(**{"routes": {"spam": "a"}, "fallback_topic": "inbox"} | given)
