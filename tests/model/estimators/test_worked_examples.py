"""Small examples whose answers can be worked out on paper."""

import math

import pytest

from stream_nb import BernoulliNB, CategoricalNB, ComplementNB, GaussianNB, MultinomialNB
from tests.support.models import COUNTING, assert_distribution


def joint(model, x):
    return {label: math.exp(score) for label, score in model.joint_log_likelihood(x).items()}


def to_five_digits(expected):
    return pytest.approx(expected, rel=5e-5, abs=0)


def from_flags(names, classes):
    """`classes` gives each class's size, and in how many of its examples each flag is true."""
    model = CategoricalNB(alpha=0)
    for label, (size, trues) in classes.items():
        for row in range(size):
            model.learn_one({name: row < n for name, n in zip(names, trues, strict=True)}, label)
    return model


def from_totals(alpha, words, classes):
    """`classes` gives each class's size, and each word's count over all of its documents."""
    model = MultinomialNB(alpha=alpha)
    for label, (size, totals) in classes.items():
        for row in range(size):
            counts = [len(range(row, total, size)) for total in totals]
            model.learn_one({w: n for w, n in zip(words, counts, strict=True) if n}, label)
    return model


@pytest.mark.parametrize(
    ("words", "spam"),
    [("buy", 0.8), ("cheap", 0.6), ("buy cheap", 18 / 19), ("buy cheap work", 0.9)],
)
def test_spam_from_three_flags(words, spam):
    classes = {"spam": (25, [20, 15, 5]), "ham": (75, [5, 10, 30])}
    model = from_flags(["buy", "cheap", "work"], classes)
    answer = model.predict_proba_one(dict.fromkeys(words.split(), True))
    assert answer == pytest.approx({"spam": spam, "ham": 1 - spam}, abs=1e-12)


def test_fruit():
    flags = ["long", "sweet", "yellow"]
    classes = {
        "banana": (500, [400, 350, 450]),
        "orange": (300, [0, 150, 300]),
        "other": (200, [100, 150, 50]),
    }
    model, fruit = from_flags(flags, classes), dict.fromkeys(flags, True)
    assert joint(model, fruit) == to_five_digits({"banana": 0.252, "orange": 0, "other": 0.01875})
    assert model.predict_one(fruit) == "banana"
    assert model.predict_proba_one(fruit)["orange"] == 0


MAIL, REVIEW = ["dear", "friend", "lunch", "money"], ["amazing", "movie", "horrible", "romance"]
MANY_MAILS = MAIL, {"normal": (67, [47, 29, 18, 6]), "spam": (33, [29, 14, 0, 57])}
FEW_MAILS = MAIL, {"normal": (8, [8, 5, 3, 1]), "spam": (4, [2, 1, 0, 4])}
REVIEWS = REVIEW, {"good": (3, [8, 3, 1, 3]), "bad": (2, [2, 2, 6, 0])}
MONEY, HORRIBLE = {"lunch": 1, "money": 4}, {"horrible": 1, "romance": 1, "movie": 1}


@pytest.mark.parametrize(
    ("data", "alpha", "query", "joints"),
    [
        (MANY_MAILS, 0, {"dear": 1, "friend": 1}, {"normal": 0.091321, "spam": 0.013398}),
        (FEW_MAILS, 0, MONEY, {"normal": 8 / 12 * 3 / 17**5, "spam": 0}),
        (FEW_MAILS, 1, MONEY, {"normal": 1.0447e-5, "spam": 1.2936e-3}),
        (REVIEWS, 0, {"amazing": 1, "movie": 1}, {"good": 0.064, "bad": 0.016}),
        (REVIEWS, 0, HORRIBLE, {"good": 0.0016, "bad": 0}),
        (REVIEWS, 1, HORRIBLE, {"good": 0.0027992, "bad": 0.0030612}),
    ],
)
def test_word_counts(data, alpha, query, joints):
    model = from_totals(alpha, *data)
    assert joint(model, query) == to_five_digits(joints)
    assert model.predict_one(query) == max(joints, key=joints.get)


def test_heights_and_weights():
    model = GaussianNB(ddof=1)
    people = {
        "male": [(171, 65), (175, 75), (180, 83)],
        "female": [(163, 50), (165, 52), (171, 55)],
    }
    for sex, sizes in people.items():
        for height, weight in sizes:
            model.learn_one({"height": height, "weight": weight}, sex)
    spreads = [model.gaussians[sex][name].sigma for sex in people for name in ("height", "weight")]
    assert spreads == to_five_digits([4.5092, 9.0185, 4.1633, 2.5166])
    person = {"height": 173, "weight": 80}
    assert joint(model, person) == to_five_digits({"male": 1.4050e-3, "female": 1.2006e-29})
    assert model.predict_one(person) == "male"


@pytest.mark.parametrize("estimator", [*COUNTING, CategoricalNB])
@pytest.mark.parametrize("query", [{}, {"x": 1}, {"x": 1, "y": 1}, {"x": 2}, {"unseen": 1}])
def test_no_smoothing_never_gives_nan(estimator, query):
    model = estimator(alpha=0)
    for x, y in [({"x": 1}, "a"), ({"y": 1}, "b"), ({}, "empty")]:
        model.learn_one(x, y)
    assert_distribution(model.predict_proba_one(query))
    assert not any(map(math.isnan, model.joint_log_likelihood(query).values()))


@pytest.mark.parametrize("estimator", [MultinomialNB, BernoulliNB, ComplementNB])
@pytest.mark.parametrize("amount", [1, 1000, 0.001])
def test_a_zero_count_rules_a_class_out(estimator, amount):
    model = estimator(alpha=0)
    model.learn_one({"x": 1, "both": 1}, "a")
    model.learn_one({"y": 1, "both": 1}, "b")
    assert model.predict_proba_one({"x": amount, "both": 1}) == {"a": 1, "b": 0}
