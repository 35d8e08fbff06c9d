"""What must hold for any stream."""

import copy
import math
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from stream_nb import NaiveBayes
from tests.support import streams
from tests.support.models import (
    assert_distribution,
    best,
    digest,
    each_scoring,
    trained,
    unlabelled,
)

EVENTS = streams.mixed(600)


@each_scoring
@pytest.mark.parametrize("half_life", [None, 10])
def test_one_event_at_a_time_equals_a_batch(scoring, half_life):
    single, batched = (NaiveBayes(**scoring, half_life=half_life) for _ in range(2))
    rng, (events, labels) = random.Random(0), streams.split(EVENTS)
    weights = rng.choices([1, 1, 0, 0.25, 3], k=len(events))
    answers = []
    for event, label, weight in zip(events, labels, weights, strict=True):
        answers.append(single.predict_proba_one(event))
        if label:
            single.learn_one(event, label, weight)
    assert batched.predict_then_learn(events, labels, weights) == answers
    assert digest(single) == digest(batched)


@each_scoring
def test_what_comes_between_predicting_and_learning_an_event_changes_nothing(scoring):
    rng, model, plain = random.Random(0), NaiveBayes(**scoring), NaiveBayes(**scoring)
    events, labels = streams.split([e for e in streams.mixed(200) if e.get("label")])
    other = NaiveBayes(scoring="textbook")
    between = [
        lambda x: None,
        model.predict_one,
        model.explain_one,
        model.joint_log_likelihood,
        lambda x: model.predict_then_learn([x], [None]),
        lambda x: other.learn_one(x, "a"),
    ]
    for event, label in zip(events, labels, strict=True):
        model.predict_proba_one(event)
        rng.choice(between)(rng.choice([event, *events[:2]]))
        model.learn_one(event, label)
    plain.predict_then_learn(events, labels)
    assert digest(model) == digest(plain)


@each_scoring
def test_predicting_changes_nothing(scoring):
    model = trained(NaiveBayes(**scoring, half_life=100), EVENTS)
    before = digest(model)
    for event in unlabelled(streams.mixed(50, seed=1, junk=True)):
        model.predict_proba_one(event)
        model.joint_log_likelihood(event)
        model.explain_one(event)
    model.describe()
    assert digest(model) == before


def shuffled(value, rng):
    if not isinstance(value, dict):
        return value
    return {key: shuffled(value[key], rng) for key in rng.sample(list(value), len(value))}


@each_scoring
@pytest.mark.parametrize("fields", [{}, {"words": "counts"}], ids=["auto", "counts"])
def test_the_order_of_keys_is_irrelevant(scoring, fields):
    rng = random.Random(0)
    events = [e | {"words": dict.fromkeys(e["text"].split(), 2)} for e in EVENTS[:200]]
    model, other = (NaiveBayes(**scoring, fields=fields) for _ in range(2))
    answers = model.predict_then_learn(*streams.split(events))
    others = other.predict_then_learn(*streams.split([shuffled(e, rng) for e in events]))
    if fields:  # a bag's words are summed in the order given, so the last bits may differ
        assert others == [pytest.approx(shares, rel=1e-9) for shares in answers]
    else:
        assert (others, digest(other)) == (answers, digest(model))


@each_scoring
@pytest.mark.parametrize("kind", ["auto", "text", "category", "number"])
@pytest.mark.parametrize("half_life", [None, 2])
def test_any_json_gives_probabilities_that_sum_to_one(scoring, kind, half_life):
    rng = random.Random(kind)
    model = NaiveBayes(**scoring, fields={"*": kind}, half_life=half_life)
    events = [streams.odd_event(rng) for _ in range(400)]
    labels, weights = rng.choices("abcd", k=400), rng.choices([1, 1, 1, 1e-9, 1e9], k=400)
    for shares in model.predict_then_learn(events, labels, weights)[1:]:
        assert_distribution(shares)
    for event in events[:20]:
        assert math.isfinite(model.explain_one(event).score)
    for field in model.describe().fields:
        assert all(math.isfinite(s.mean + s.std) for s in field.numbers.values())


@each_scoring
@pytest.mark.parametrize("seed", range(3))
def test_any_mix_of_operations_leaves_a_sound_model(scoring, seed, tmp_path):
    """Loading checks every position in the arrays, so a round trip shows that they are whole."""
    rng = random.Random(seed)
    model = NaiveBayes(**scoring, max_memory="1 MB", half_life=[None, 3, 300][seed])
    labels = list(range([3, 40, 200][seed]))

    def event():
        text = " ".join(streams.word(rng.randrange(10**5)) for _ in range(rng.choice([3, 300])))
        fresh = {f"key {rng.random()}": rng.choice([1, "a b"]) for _ in range(rng.choice([0, 30]))}
        return streams.odd_event(rng) | fresh | {"text": text}

    for _ in range(6):
        events, other = [event() for _ in range(40)], model.clone()
        for shares in filter(None, model.predict_then_learn(events, rng.choices(labels, k=40))):
            assert_distribution(shares)
        for x in events[:10]:  # mostly under a label that it never had
            model.unlearn_one(x, rng.choice(model.classes_), rng.choice([1, 0.5, 50]))
        other.predict_then_learn(events[20:], rng.choices(labels, k=20))
        model.merge(other)
        model.save(tmp_path / "model")
        assert digest(NaiveBayes.load(tmp_path / "model")) == digest(model)
        assert model.describe().size_bytes <= 1_000_000
    assert model._model.evictions


@each_scoring
@pytest.mark.parametrize("priors", [None, dict.fromkeys(streams.even_shares(3), 1)])
def test_an_explanation_adds_up_to_the_score(scoring, priors):
    model = trained(NaiveBayes(**scoring, priors=priors), EVENTS)
    for event in unlabelled(streams.mixed(100, seed=1)):
        shares, joints = model.predict_proba_one(event), model.joint_log_likelihood(event)
        told = model.explain_one(event)
        assert [told.prediction, told.against] == sorted(shares, key=shares.get, reverse=True)[:2]
        assert math.fsum(item.weight for item in told.evidence) == pytest.approx(told.score)
        assert shares[told.against] == pytest.approx(
            shares[told.prediction] * math.exp(-told.score), rel=1e-6, abs=1e-290
        )
        # Without "caution", which is worked out as a remainder, the sum must still be right.
        proper = [item.weight for item in told.evidence if item.kind != "caution"]
        assert math.fsum(proper) == pytest.approx(joints[told.prediction] - joints[told.against])
        assert list(map(abs, proper)) == sorted(map(abs, proper), reverse=True)


@each_scoring
def test_caution_is_small_unless_the_odds_pass_the_number_of_labels(scoring):
    model = trained(NaiveBayes(**scoring), streams.messages(5000, telling=0.15))
    cautions = []
    for event in unlabelled(streams.messages(200, seed=1, telling=0.15)):
        told = model.explain_one(event)
        caution = sum(item.weight for item in told.evidence if item.kind == "caution")
        assert caution <= 0
        assert not (caution and scoring)
        if told.score < math.log(100):
            cautions.append(caution)
    assert len(cautions) > 20
    assert min(cautions) > -0.05


def test_an_explanation_names_words_categories_and_numbers():
    model = trained(NaiveBayes(), EVENTS)
    told = model.explain_one(unlabelled(EVENTS)[0])
    found = {(item.field, item.kind) for item in told.evidence}
    assert found >= {("text", "word"), ("urgent", "category"), ("size", "number"), ("", "prior")}
    words = {item.value for item in told.evidence if (item.field, item.kind) == ("text", "word")}
    assert words <= set(EVENTS[0]["text"].split())


def test_explaining_before_two_classes_are_known():
    model = NaiveBayes()
    assert (model.explain_one({"x": 1}).prediction, model.predict_one({"x": 1})) == (None, None)
    model.learn_one({"x": 1}, "a")
    assert (model.explain_one({"x": 1}).prediction, model.predict_one({"y": 2})) == ("a", "a")


@each_scoring
def test_a_half_life_halves_old_counts(scoring):
    model = NaiveBayes(**scoring, half_life=10)
    for block in range(60):  # long enough for the counts to be rescaled
        for _ in range(10):
            model.learn_one({"x": "word"}, block % 2)
    assert model.class_counts[1] / model.class_counts[0] == pytest.approx(2)
    assert model.class_counts.total() == pytest.approx(1 / (1 - 0.5**0.1))


@each_scoring
def test_a_half_life_follows_a_swap(scoring):
    model = NaiveBayes(**scoring, half_life=20)
    for labels, count in [("ab", 2000), ("ba", 30)]:
        model.predict_then_learn([{"t": "red"}, {"t": "blue"}] * count, labels * count)
    assert model.predict_one({"t": "red"}) == "b"


def test_fixed_priors_shift_the_odds():
    even, tilted = (NaiveBayes(priors={"ham": p, "spam": 1}) for p in (1, 4))
    mail = streams.messages(300)
    odds = [trained(m, mail).joint_log_likelihood({"text": "ba be"}) for m in (even, tilted)]
    before, after = (joints["ham"] - joints["spam"] for joints in odds)
    assert after - before == pytest.approx(math.log(4))
    assert tilted.p_class("ham") == 0.8
    assert best(tilted.predict_proba_one({})) == "ham"


def test_events_are_left_as_they_were():
    events = copy.deepcopy(EVENTS[:50])
    model = NaiveBayes()
    model.predict_then_learn(events, [event["label"] for event in events])
    model.learn_one(events[0], "a")
    assert events == EVENTS[:50]


def test_threads_may_share_a_model():
    model, (events, labels) = NaiveBayes(), streams.split(streams.messages(400))

    def work(start):
        for event, label in zip(events[start::4], labels[start::4], strict=True):
            model.learn_one(event, label)
            assert_distribution(model.predict_proba_one(event))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert model.class_counts == {label: labels.count(label) for label in labels}
