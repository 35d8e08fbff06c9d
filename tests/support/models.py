"""Shorthands for tests of the estimators."""

import math

import pytest

from stream_nb import (
    BernoulliNB,
    CategoricalNB,
    ComplementNB,
    GaussianNB,
    MultinomialNB,
    NaiveBayes,
)
from stream_nb.model import statistics
from tests.support.streams import split

COUNTING = [MultinomialNB, BernoulliNB, ComplementNB]
TEXTBOOK = [*COUNTING, CategoricalNB, GaussianNB]
ESTIMATORS = [NaiveBayes, *TEXTBOOK]
SCORINGS = {
    "weighted": {},
    **{
        text_model: {"scoring": "textbook", "text_model": text_model}
        for text_model in ("multinomial", "bernoulli", "complement")
    },
}
each_scoring = pytest.mark.parametrize("scoring", SCORINGS.values(), ids=SCORINGS)


def trained(model, events):
    model.predict_then_learn(*split(events))
    return model


def best(probabilities):
    return max(probabilities, key=probabilities.get, default=None)


def predictions(model, events):
    """The top class for each event, learning the labelled ones on the way."""
    return list(map(best, model.predict_then_learn(*split(events))))


def unlabelled(events):
    return split(events)[0]


def error_rate(predicted, events):
    return sum(p != e["label"] for p, e in zip(predicted, events, strict=True)) / len(events)


def assert_distribution(probabilities):
    assert all(0 <= share <= 1 for share in probabilities.values()), probabilities
    assert math.fsum(probabilities.values()) == pytest.approx(1, abs=1e-12)


def digest(estimator):
    return estimator._model.digest()


def plain_counts(estimator):
    """(field, kind, word, class) -> count, with the classes' own counts under empty names."""
    counts = {("", "", "", label): n for label, n in estimator.class_counts.items() if n}
    for *feature, by_class in statistics.all_counts(estimator._model.freeze()):
        for label, count in by_class.items():  # different ranges can be spelled alike
            counts[*feature, label] = counts.get((*feature, label), 0) + count
    return counts


def moments(estimator):
    """(field, class, statistic) -> value, for the count, mean and variance of every number."""
    return {
        (field.name, label, name): value
        for field in estimator.describe().fields
        for label, spread in field.numbers.items()
        for name, value in [("n", spread.count), ("mean", spread.mean), ("var", spread.std**2)]
    }
