"""Merging two models, and taking examples back."""

import random

import pytest

from stream_nb import EventError, GaussianNB, MultinomialNB, NaiveBayes, SettingsError
from tests.support import streams
from tests.support.models import (
    SCORINGS,
    TEXTBOOK,
    assert_distribution,
    digest,
    error_rate,
    moments,
    plain_counts,
    predictions,
    trained,
    unlabelled,
)

MIXED = [event for event in streams.mixed(150) if event["label"]]


def small_numbers(count):
    rng = random.Random(0)
    return [
        {name: rng.randrange(4 + y) for name in [*rng.sample("uvwxyz", 4), f"own {y}"]}
        | {"label": y}
        for y in [rng.randrange(2 + (row > count / 2)) for row in range(count)]
    ]


def bare(estimator):
    return estimator, {}, small_numbers(200)


each_model = pytest.mark.parametrize(
    ("estimator", "arguments", "events"),
    [*((NaiveBayes, scoring, MIXED) for scoring in SCORINGS.values()), *map(bare, TEXTBOOK)],
    ids=[*SCORINGS, *(estimator.__name__ for estimator in TEXTBOOK)],
)


def assert_same_statistics(model, reference, events):
    assert plain_counts(model) == plain_counts(reference)
    assert moments(model) == pytest.approx(moments(reference), rel=1e-9, abs=1e-9)
    if model.describe().settings.scoring == "textbook":
        for event in unlabelled(events[::10]):
            expected = reference.predict_proba_one(event)
            shares = model.predict_proba_one(event)
            assert {label: shares[label] for label in expected} == pytest.approx(expected, abs=1e-9)


@each_model
@pytest.mark.parametrize("cut", [0, 50, 1000])
def test_merged_parts_equal_the_whole(estimator, arguments, events, cut):
    first, second = (trained(estimator(**arguments), part) for part in (events[:cut], events[cut:]))
    before = digest(second)
    assert first.merge(second) is first
    assert_same_statistics(first, trained(estimator(**arguments), events), events)
    assert first.describe().version == len(events)
    assert digest(second) == before


@each_model
def test_unlearning_restores_the_earlier_statistics(estimator, arguments, events):
    model = trained(estimator(**arguments), events)
    for event, label in zip(*streams.split(events[80:]), strict=True):
        model.unlearn_one(event, label)
    assert_same_statistics(model, trained(estimator(**arguments), events[:80]), events)


@each_model
def test_unlearning_too_much_leaves_nothing_negative(estimator, arguments, events):
    model = trained(estimator(**arguments), events[:60])
    for event in unlabelled(events[:90]):
        for label in model.classes_:
            model.unlearn_one(event, label)
        assert_distribution(model.predict_proba_one(event))
    arrays = model._model.freeze().arrays
    stored = [arrays["totals"], arrays["cells"]["plain"], arrays["cells"]["hard"]]
    assert all((a >= 0).all() for a in [*stored, arrays["moments"]["n"], arrays["moments"]["m2"]])
    assert plain_counts(model) == {}


@pytest.mark.parametrize("estimator", [NaiveBayes, GaussianNB])
@pytest.mark.parametrize("outlier", [1e3, 1e6, 1e308])
def test_unlearning_an_outlier(estimator, outlier):
    model = trained(estimator(), [{"x": x, "label": "a"} for x in (1, 2, 3, 4)])
    before = moments(model)
    model.learn_one({"x": outlier}, "a")
    model.unlearn_one({"x": outlier}, "a")
    assert moments(model) == pytest.approx(before, rel=1e-3)


def test_unlearning_a_weighted_example():
    model = MultinomialNB()
    for weight in (0.1, 0.2, 0.3, 2):
        model.learn_one({"x": 3}, "a", weight)
    for weight in (2, 0.3, 0.1, 0.2):
        model.unlearn_one({"x": 3}, "a", weight)
    assert (plain_counts(model), model.n_terms) == ({}, 0)


def test_unlearning_moves_back_from_wrong_labels():
    mail, model = streams.messages(1500, telling=0.5), NaiveBayes()
    trained(model, mail[:1000])
    wronged = unlabelled([event for event in mail[1000:] if event["label"] == "spam"])[:20]
    caught = predictions(model, wronged).count("spam")
    model.predict_then_learn(wronged, ["ham"] * 20)
    misled = predictions(model, wronged).count("spam")
    for event in wronged:
        model.unlearn_one(event, "ham")
    assert predictions(model, wronged).count("spam") > misled + (caught - misled) / 4


def test_unlearning_an_unknown_class_is_refused():
    model = trained(NaiveBayes(), MIXED[:5])
    before = digest(model)
    with pytest.raises(EventError, match="nothing was learned with the label 'other'"):
        model.unlearn_one({"text": "x"}, "other")
    assert digest(model) == before


def test_a_merged_model_predicts_about_as_well_as_one_that_learned_it_all():
    mail = streams.messages(5000)
    merged = trained(NaiveBayes(), mail[:1500]).merge(trained(NaiveBayes(), mail[1500:3000]))
    errors = [
        error_rate(predictions(model, unlabelled(mail[3000:])), mail[3000:])
        for model in (merged, trained(NaiveBayes(), mail[:3000]))
    ]
    assert errors[0] <= 1.25 * errors[1]


def test_merging_with_itself_doubles_the_counts():
    model = trained(NaiveBayes(), MIXED[:50])
    doubled = {feature: 2 * count for feature, count in plain_counts(model).items()}
    assert plain_counts(model.merge(model)) == doubled


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"scoring": "textbook"}, "scoring is 'textbook' here and 'weighted' there"),
        ({"fields": {"size": "category"}}, "fields is"),
        ({"max_classes": 2}, "limit of 2 classes"),
        ({"classes": ["other"]}, "declared classes"),
    ],
)
def test_models_that_differ_are_not_merged(arguments, message):
    model = NaiveBayes(**arguments)
    before = digest(model)
    with pytest.raises(SettingsError, match=message):
        model.merge(trained(NaiveBayes(), MIXED))
    assert digest(model) == before
