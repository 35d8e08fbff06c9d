"""Streams whose labels are skewed, sorted or changing. Each public stream has a synthetic twin."""

import random

import pytest
from river import feature_extraction, naive_bayes

from stream_nb import NaiveBayes
from stream_nb.model.core import Model
from stream_nb.model.settings import ModelSettings
from stream_nb.pipeline.engine import Engine
from stream_nb.pipeline.settings import PipelineSettings
from tests.support import streams
from tests.support.models import best, error_rate, predictions, trained, unlabelled

SYNTHETIC_MAIL = streams.messages(5000, telling=0.6)  # a little harder than the real one


@pytest.fixture(scope="module", params=["synthetic", "sms_spam"])
def mail(request, shared_stream):
    return SYNTHETIC_MAIL if request.param == "synthetic" else shared_stream("sms_spam")


@pytest.fixture(scope="module", params=["synthetic", "loghub_system"])
def logs(request, shared_stream):
    if request.param == "synthetic":
        return streams.log_lines(12_000)
    return shared_stream("loghub_system")


class River:
    """river's bag of words and MultinomialNB."""

    def __init__(self):
        self.words, self.model = feature_extraction.BagOfWords(), naive_bayes.MultinomialNB()

    def predict_then_learn(self, events, labels):
        scores = []
        for event, label in zip(events, labels, strict=True):
            bag = self.words.transform_one(event["text"])
            scores.append(self.model.joint_log_likelihood(bag))
            if label:
                self.model.learn_one(bag, label)
        return scores


def share_called(name, predicted, events, among):
    """Of the events of class `among` in the second half, the share predicted as `name`."""
    half = len(events) // 2
    pairs = zip(predicted[half:], events[half:], strict=True)
    said = [answer for answer, event in pairs if event["label"] == among]
    return said.count(name) / len(said)


def assert_still_a_good_filter(stream, mail):
    """The synthetic stream is drawn from the very model that river fits, so it is no fair peer."""
    ours, most_flagged, least_caught = predictions(NaiveBayes(), stream), 0.031, 0.6
    if mail is not SYNTHETIC_MAIL:
        rivers = predictions(River(), stream)
        most_flagged, least_caught = share_called("spam", rivers, mail, among="ham"), 0.75
    assert share_called("spam", ours, mail, among="ham") <= most_flagged
    assert share_called("spam", ours, mail, among="spam") > least_caught


def labelled_where(mail, keep):
    """The first 500 events keep their labels, and the later ones if `keep` says so."""
    return [e if row < 500 or keep(e) else e | {"label": None} for row, e in enumerate(mail)]


@pytest.mark.parametrize("ham_rate", [0, 0.01, 0.05])
def test_mostly_spam_is_reported(mail, ham_rate):
    rng = random.Random(0)
    stream = labelled_where(mail, lambda e: e["label"] == "spam" or rng.random() < ham_rate)
    assert_still_a_good_filter(stream, mail)


def test_only_good_mail_is_reported(mail):
    stream = labelled_where(mail, lambda event: event["label"] == "ham")
    assert_still_a_good_filter(stream, mail)


@pytest.mark.parametrize("reported", [{"ham", "spam"}, {"spam"}], ids=["any", "missed spam"])
def test_only_mistakes_are_reported(mail, reported):
    model, (events, labels) = trained(NaiveBayes(), mail[:500]), streams.split(mail[500:])
    untaught, predicted = predictions(model, events), []
    for event, label in zip(events, labels, strict=True):
        predicted.append(model.predict_one(event))
        if predicted[-1] != label and label in reported:
            model.learn_one(event, label)
    caught = [share_called("spam", p, mail[500:], among="spam") for p in (untaught, predicted)]
    assert caught[1] >= caught[0] - 0.01
    assert share_called("spam", predicted, mail[500:], among="ham") <= 0.031


@pytest.mark.parametrize("spam_first", [False, True], ids=["ham first", "spam first"])
def test_learning_a_file_sorted_by_class(mail, spam_first):
    half = len(mail) // 2
    ordered = sorted(mail[:half], key=lambda event: event["label"], reverse=spam_first)
    assert_still_a_good_filter(ordered + unlabelled(mail[half:]), mail)


def renamed(events):
    names = sorted({event["label"] for event in events})
    following = dict(zip(names, [*names[1:], names[0]], strict=True))
    return [event | {"label": following[event["label"]]} for event in events]


@pytest.mark.parametrize("labels_before", [10_000, 1_000_000])
def test_every_class_is_renamed(logs, labels_before):
    engine = Engine(Model(ModelSettings()), PipelineSettings())
    before = engine.prepare(list(map(dict, logs[:10_000])))
    while engine.model.version < labels_before:
        engine.predict(before)
    after = renamed(logs[10_000:12_000])
    predicted = engine.predict(engine.prepare(list(map(dict, after)))).names()
    assert error_rate(predicted[1000:], after[1000:]) < 0.05


def test_a_uuid_and_a_timestamp_cost_little(mail):
    rng = random.Random(0)
    noisy = [
        event | {"trace": streams.fresh_uuid(rng), "at": 1.7e12 + 1000 * row}
        for row, event in enumerate(mail)
    ]
    clean_error = error_rate(predictions(NaiveBayes(), mail), mail)
    assert error_rate(predictions(NaiveBayes(), noisy), mail) <= 1.1 * clean_error + 0.001


def test_error_with_every_label(mail):
    most = 0.025 if mail is SYNTHETIC_MAIL else 0.014
    assert error_rate(predictions(NaiveBayes(), mail), mail) <= most


def test_confidence_matches_accuracy(mail):
    answers = NaiveBayes().predict_then_learn(*streams.split(mail))[1000:]
    confidence = sum(max(shares.values()) for shares in answers) / len(answers)
    accuracy = 1 - error_rate(list(map(best, answers)), mail[1000:])
    assert confidence == pytest.approx(accuracy, abs=0.015)
