"""Small inputs on which naive Bayes implementations commonly go wrong."""

import math
import random
import unicodedata

import pandas as pd
import pytest

from stream_nb import (
    CategoricalNB,
    ComplementNB,
    EventError,
    GaussianNB,
    MultinomialNB,
    NaiveBayes,
)
from tests.support import streams
from tests.support.models import (
    COUNTING,
    ESTIMATORS,
    assert_distribution,
    digest,
    each_scoring,
    trained,
)

for_numbers = pytest.mark.parametrize("estimator", [NaiveBayes, GaussianNB])
for_all = pytest.mark.parametrize("estimator", ESTIMATORS)


def taught(estimator, **values):
    model = estimator()
    for label, numbers in values.items():
        for number in numbers:
            model.learn_one({"x": number}, label)
    return model


def answer(model, x):
    assert_distribution(model.predict_proba_one(x))
    assert all(map(math.isfinite, model.joint_log_likelihood(x).values()))
    return model.predict_one(x)


def two_fields(estimator):
    """A model that every estimator can be: `v` is high for a, and `w` for b."""
    model = estimator()
    for high in (8, 9, 9, 10):
        model.learn_one({"v": high, "w": 0}, "a")
        model.learn_one({"v": 0, "w": high}, "b")
    return model


@for_numbers
def test_a_class_with_no_spread(estimator):
    assert answer(taught(estimator, a=[5, 5, 5], b=[1, 2, 3]), {"x": 5}) == "a"


@for_numbers
def test_no_class_has_any_spread(estimator):
    assert answer(taught(estimator, a=[200] * 3, b=[500] * 3), {"x": 500}) == "b"


@pytest.mark.parametrize("estimator", [e for e in ESTIMATORS if e is not ComplementNB])
@pytest.mark.parametrize(("a", "b"), [(3, 5), (5, 3), (1, 2), (40, 60), (60, 40)])
def test_one_value_everywhere_gives_the_larger_class(estimator, a, b):
    assert answer(taught(estimator, a=[1] * a, b=[1] * b), {"x": 1}) == ("a" if a > b else "b")


@pytest.mark.parametrize(("a", "b"), [(3, 5), (5, 3)])
def test_complement_breaks_a_tie_by_class_size(a, b):
    """It has no prior, so its probabilities are equal here."""
    model = taught(ComplementNB, a=[1] * a, b=[1] * b)
    assert answer(model, {"x": 1}) == ("a" if a > b else "b")
    assert model.predict_many(pd.DataFrame({"x": [1]}))[0] == ("a" if a > b else "b")


@for_numbers
def test_far_from_every_class(estimator):
    model = taught(estimator, a=[0, 1, 2, 1], b=[10, 11, 12])
    assert answer(model, {"x": 30}) == "b"
    for far in (1e200, -1e200, 1.7e308, 10**400):
        assert answer(model, {"x": far}) in "ab"


@for_numbers
@pytest.mark.parametrize(("scale", "shift"), [(1e12, 0), (1e-12, 0), (1, 1.7e9)])
def test_scale_and_shift_do_not_matter(estimator, scale, shift):
    a, b = ([x * scale + shift for x in values] for values in ([0, 1, 2, 1], [10, 11, 12]))
    model = taught(estimator, a=a, b=b)
    assert [answer(model, {"x": x * scale + shift}) for x in (11, 1)] == ["b", "a"]


@for_numbers
@pytest.mark.parametrize("count", [6, 200])
def test_a_timestamp_does_not_drown_a_small_field(estimator, count):
    rng, model = random.Random(0), estimator()
    for row in range(count):
        label, level = [("a", 0.1), ("b", 0.9)][row % 2]
        model.learn_one({"at": 1.7e12 + row * 6e7, "x": rng.gauss(level, 0.02)}, label)
    assert answer(model, {"at": 1.7e12 + count * 6e7, "x": 0.91}) == "b"


@for_all
@pytest.mark.parametrize("missing", [None, math.nan, pd.NA])
def test_a_missing_value_is_skipped(estimator, missing):
    model, reference = two_fields(estimator), two_fields(estimator)
    model.learn_one({"v": missing, "w": 9}, "b")
    reference.learn_one({"w": 9}, "b")
    assert digest(model) == digest(reference)
    assert model.predict_proba_one({"v": missing, "w": 9}) == model.predict_proba_one({"w": 9})
    assert answer(model, {"v": missing, "w": 9}) == "b"


@for_all
def test_news_at_prediction_changes_nothing(estimator):
    model = two_fields(estimator)
    before, x = digest(model), {"v": 0.0, "w": 9, "new field": 1}
    assert answer(model, x) == "b"
    assert answer(model, {"v": 77}) in "ab"
    model.explain_one(x)
    model.predict_proba_many(pd.DataFrame([x]))
    model.predict_then_learn([x], [None])
    assert digest(model) == before


@for_all
@pytest.mark.parametrize(
    ("x", "y", "w"),
    [
        ({"v": 1}, ["a", "list"], 1),
        ({"v": 1}, {"a": "dict"}, 1),
        ({"v": 1}, "new", -1),
        ({"v": 1}, "new", math.nan),
        ({"v": 1}, "new", "heavy"),
        ("not a dict", "new", 1),
    ],
)
def test_an_error_half_way_learns_nothing(estimator, x, y, w):
    model = two_fields(estimator)
    before = digest(model)
    with pytest.raises(EventError):
        model.learn_one(x, y, w)
    with pytest.raises(EventError):
        model.predict_then_learn([{"v": 1}, x], ["other", y], [1, w])
    assert digest(model) == before


@pytest.mark.parametrize(
    "model", [MultinomialNB(), ComplementNB(), NaiveBayes(fields={"*": "counts"})], ids=str
)
def test_a_negative_count_learns_nothing(model):
    before, x = digest(model), {"first": 1, "second": -1, "third": 1}
    with pytest.raises(EventError, match="negative"):
        model.learn_one(x, "a")
    with pytest.raises(EventError, match=r"event 3000: .*negative"):
        model.predict_then_learn([{"fine": 1}] * 3000 + [x], ["a"] * 3001)
    assert digest(model) == before


@for_all
@pytest.mark.parametrize("label", [None, math.nan])
def test_learn_one_needs_a_label(estimator, label):
    with pytest.raises(EventError, match="cannot be a label"):
        estimator().learn_one({"v": 1}, label)


@pytest.mark.parametrize("estimator", [NaiveBayes, *COUNTING, CategoricalNB])
def test_only_empty_text_was_learned(estimator):
    model, is_raw = estimator(), estimator in (NaiveBayes, CategoricalNB)
    for label in "abb":
        model.learn_one({"text": ""} if is_raw else {}, label)
    assert answer(model, {"text": "word"} if is_raw else {"word": 1}) in "ab"


@for_all
def test_integer_labels_stay_integers(estimator):
    model = estimator()
    model.learn_many(pd.DataFrame({"v": [9, 8, 0, 0], "w": [0, 0, 9, 8]}), pd.Series([0, 0, 1, 1]))
    model.learn_one({"v": 0, "w": 9}, 1)
    assert repr(model.classes_) == "[0, 1]"
    assert model.class_counts == {0: 2, 1: 3}
    assert repr(model.predict_one({"v": 0, "w": 9})) == "1"


@for_all
def test_a_new_class_and_field_after_10000_events(estimator):
    rng, model = random.Random(0), estimator()

    def example(label, high, names):
        x = {name: rng.randint(8, 10) if name == high else 0 for name in names}
        return x | {"label": label}

    trained(model, [example(*pair, "vw") for pair in ["av", "bw"] * 5000])
    trained(model, [example(*pair, "vwz") for pair in ["av", "bw", "cz"] * 30])
    assert [answer(model, example(None, high, "vwz")) for high in "vwz"] == list("abc")


@for_numbers
@pytest.mark.parametrize("huge", [1e308, -1e308, 1e200])
@pytest.mark.parametrize("at", [0, 100])
def test_one_huge_value_leaves_the_field_useful(estimator, huge, at):
    rng = random.Random(0)
    events = [{"x": rng.gauss(mean, 1), "label": y} for y, mean in [("a", 0), ("b", 10)] * 100]
    model = trained(estimator(), [*events[:at], {"x": huge, "label": "a"}, *events[at:]])
    assert [answer(model, {"x": x}) for x in (-1.3, 0.4, 9.7, 11.2)] == list("aabb")
    assert answer(model, {"x": huge}) in "ab"


@pytest.mark.parametrize("huge", [1e99, 1e18, 2**32 - 1])
def test_a_large_sentinel_leaves_the_field_useful(huge):
    rng = random.Random(0)
    events = [{"x": rng.gauss(mean, 1), "label": y} for y, mean in [("a", 0), ("b", 10)] * 100]
    model = trained(NaiveBayes(), [*events[:100], {"x": huge, "label": "a"}, *events[100:]])
    assert [answer(model, {"x": x}) for x in (-1.3, 0.4, 9.7, 11.2)] == list("aabb")


@pytest.mark.parametrize("spam_at", [0, 5, 9])
def test_unseen_words_give_the_common_class(spam_at):
    events = streams.messages(9, {"ham": 1})
    events.insert(spam_at, {"text": "win cash", "label": "spam"})
    unseen = " ".join(streams.word(10**6 + number) for number in range(10))
    assert answer(trained(NaiveBayes(), events), {"text": unseen}) == "ham"


@pytest.mark.parametrize("count", [3, 300])
@pytest.mark.parametrize("kind", ["numbers", "words"])
def test_a_field_that_only_one_class_had(kind, count):
    rng, model = random.Random(0), NaiveBayes()

    def value(mean):
        return rng.gauss(mean, 1) if kind == "numbers" else streams.word(mean)

    for _ in range(count):
        model.learn_one({"v": value(0)}, "a")
        model.learn_one({"v": value(10), "w": value(5)}, "b")
    assert answer(model, {"v": value(0), "w": value(5)}) == "a"


@pytest.mark.parametrize("spell", [bool, int, str])
def test_ten_copies_of_one_signal_are_one_signal(spell):
    rng, events = random.Random(0), []
    for label in rng.choices([True, False], k=5000):
        signal = spell(label == (rng.random() < 0.7))
        events.append({f"copy {n}": signal for n in range(10)} | {"label": label})
    answers = NaiveBayes().predict_then_learn(*streams.split(events))
    assert 0.65 < sum(max(shares.values()) for shares in answers[-1000:]) / 1000 < 0.75


@each_scoring
def test_a_field_of_numbers_and_strings(scoring):
    model = NaiveBayes(**scoring)
    for step in range(10):
        for value, label in [(200 + step, "a"), (500 + step, "b"), ("ok", "a"), ("timeout", "b")]:
            model.learn_one({"status": value}, label)
    assert [answer(model, {"status": v}) for v in (204.5, 504.5, "ok", "timeout")] == list("abab")


def words_of(text):
    model = NaiveBayes()
    model.learn_one({"text": text}, "a")
    model.learn_one({"text": "something else"}, "b")
    return {e.value for e in model.explain_one({"text": text}).evidence if e.kind == "word"}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("免费领取iPhone", {*"免费领取", "iphone"}),
        ("ฟรีเงิน", set("ฟรีเงิน")),
        ("नमस्ते दुनिया", {"नमस्ते", "दुनिया"}),
        ("win🎉🎉now ❤️", {"win", "🎉", "now", "❤"}),
        ("Buy, NOW!", {"buy", ",", "now", "!"}),
        ("pi\u00adlls", {"pills"}),
    ],
)
def test_text_is_split_sensibly(text, words):
    assert words_of(text) == words


@pytest.mark.parametrize("form", ["NFC", "NFD"])
@pytest.mark.parametrize("spelling", ["café", "CAFÉ", "ｃａｆé"])
def test_spellings_are_one_word(form, spelling):
    model, reference = NaiveBayes(), NaiveBayes()
    model.learn_one({"text": unicodedata.normalize(form, f"{spelling} noir")}, "a")
    reference.learn_one({"text": "café noir"}, "a")
    assert digest(model) == digest(reference)


@pytest.mark.parametrize(
    ("spam", "ham", "asked"),
    [("点击领取免费奖品", "明天下午开会", "免费奖品"), ("รับเงินฟรีวันนี้", "พรุ่งนี้ประชุม", "เงินฟรี")],
)
def test_part_of_an_unspaced_text_is_recognised(spam, ham, asked):
    model = trained(NaiveBayes(), [{"t": ham, "label": "ham"}, {"t": spam, "label": "spam"}])
    assert answer(model, {"t": asked}) == "spam"
