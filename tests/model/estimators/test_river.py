"""The estimators as replacements for river's."""

import copy
import doctest
import inspect
import pickle
import random
from collections import Counter

import pandas as pd
import pytest
from river import checks, compose, datasets, evaluate, feature_extraction, metrics, preprocessing
from river import naive_bayes as rivers

import stream_nb
from stream_nb import CategoricalNB, GaussianNB, MultinomialNB, NaiveBayes, SettingsError
from tests.support import streams
from tests.support.models import COUNTING, ESTIMATORS, TEXTBOOK, digest

MESSAGES = streams.messages(300, {"ham": 3, "spam": 2, "news": 1}, vocabulary=150, telling=0.5)


def examples(estimator):
    """Ordinary data of the kind that an estimator takes."""
    rng, bags = random.Random(0), [(Counter(e["text"].split()), e["label"]) for e in MESSAGES]
    if estimator is GaussianNB:
        return [({n: rng.gauss(len(y) + (y == "news"), 1) for n in "abc"}, y) for _, y in bags]
    if estimator is CategoricalNB:
        return [
            ({"word": min(x), "size": len(x) // 3, "odd": len(y) + rng.randrange(3) > 4}, y)
            for x, y in bags
        ]
    return bags


def both_trained(estimator):
    ours, theirs, data = estimator(), getattr(rivers, estimator.__name__)(), examples(estimator)
    for x, y in data[:250]:
        ours.learn_one(x, y)
        theirs.learn_one(x, y)
    return ours, theirs, [x for x, _ in data[250:]]


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_check_estimator(estimator):
    assert not estimator()._unit_test_skips()
    checks.check_estimator(estimator())


@pytest.mark.parametrize("estimator", TEXTBOOK)
def test_the_same_answers_on_ordinary_data(estimator):
    ours, theirs, questions = both_trained(estimator)
    # river adds 1e-9 to each Gaussian density and Bernoulli probability.
    close = {"GaussianNB": 1e-3, "BernoulliNB": 1e-5}.get(estimator.__name__, 1e-9)
    for x in questions:
        joints = theirs.joint_log_likelihood(x)
        assert ours.joint_log_likelihood(x) == pytest.approx(joints, abs=close)
        assert ours.predict_proba_one(x) == pytest.approx(theirs.predict_proba_one(x), abs=close)
        assert ours.predict_one(x) == theirs.predict_one(x)


@pytest.mark.parametrize("estimator", TEXTBOOK)
def test_rivers_own_documented_examples(estimator, monkeypatch):
    name = estimator.__name__
    examples = doctest.DocTestParser().get_doctest(getattr(rivers, name).__doc__, {}, name, None, 0)
    monkeypatch.setattr(rivers, name, estimator)
    report = []
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    runner = doctest.DocTestRunner(RoundingChecker(), optionflags=flags)
    result = runner.run(examples, out=report.append)
    assert result.attempted > 5
    assert not result.failed, "".join(report)


class RoundingChecker(doctest.OutputChecker):
    """river's examples show numbers cut to three digits, and a frame's classes in any order."""

    def check_output(self, want, got, optionflags):
        return super().check_output(want, got, optionflags) or self.read(got) == pytest.approx(
            self.read(want), abs=1e-3
        )

    @staticmethod
    def read(output):
        if output.startswith("{"):
            return eval(output.replace("...", ""))
        names, *rows = map(str.split, output.splitlines())
        cells = {(row[0], n): v for row in rows for n, v in zip(names, row[1:], strict=True)}
        assert cells, output
        return {place: float(value) for place, value in cells.items()}


@pytest.mark.parametrize("estimator", TEXTBOOK)
def test_has_rivers_constructor_methods_and_attributes(estimator):
    ours, theirs, _ = both_trained(estimator)
    for name in ["__init__", *(name for name in dir(theirs) if not name.startswith("_"))]:
        assert hasattr(ours, name), name
        if inspect.ismethod(getattr(theirs, name)):
            wanted, given = (
                [
                    (p.name, p.default)
                    for p in inspect.signature(getattr(m, name)).parameters.values()
                ]
                for m in (theirs, ours)
            )
            assert given[: len(wanted)] == wanted, name


@pytest.mark.parametrize("estimator", TEXTBOOK)
def test_counts_are_rivers(estimator):
    ours, theirs, _ = both_trained(estimator)
    for name in ("class_counts", "classes_", "feature_counts", "class_totals", "feature_totals"):
        if hasattr(theirs, name):
            assert getattr(ours, name) == getattr(theirs, name), name
    assert getattr(theirs, "n_terms", None) in (None, getattr(ours, "n_terms", None))
    for label in ("ham", "spam", "news", "never seen"):
        assert ours.p_class(label) == pytest.approx(theirs.p_class(label))
    expected = both_trained(MultinomialNB)[1].p_class_many()  # river's ComplementNB fails at this
    pd.testing.assert_frame_equal(ours.p_class_many(), expected, check_dtype=False)


@pytest.mark.parametrize("estimator", [MultinomialNB, stream_nb.BernoulliNB, CategoricalNB])
def test_p_feature_given_class_is_rivers(estimator):
    ours, theirs, _ = both_trained(estimator)
    features = [("ba",), ("unseen",)]
    if estimator is CategoricalNB:
        features = [("word", "ba"), ("size", 3), ("size", 99), ("odd", True)]
    for feature in features:
        expected = theirs.p_feature_given_class(*feature, "spam")
        assert ours.p_feature_given_class(*feature, "spam") == pytest.approx(expected)


def test_gaussians_are_rivers():
    ours, theirs, _ = both_trained(GaussianNB)
    for label, by_name in theirs.gaussians.items():
        for name, gaussian in by_name.items():
            own = ours.gaussians[label][name]
            expected = gaussian.n_samples, gaussian.mu, gaussian.sigma, gaussian(4.0)
            assert (own.n_samples, own.mu, own.sigma, own(4.0)) == pytest.approx(expected)


@pytest.mark.parametrize("name", [0, ("new", "york"), "a.b", "Ünï", "long" * 30, "long" * 300])
def test_any_feature_name_reads_back(name):
    words, kinds, sizes = MultinomialNB(), CategoricalNB(), GaussianNB()
    for model in (words, kinds, sizes):
        model.learn_one({name: 2, "other": 1}, "a")
        model.learn_one({name: 4}, "a")
    assert words.feature_counts[name]["a"] == 6
    assert kinds.feature_counts[name][4]["a"] == 1
    assert sizes.gaussians["a"][name].mu == 3


def test_categories_are_equal_when_python_says_so():
    model = CategoricalNB()
    for value in (1, 1.0, True, "1", "<1>", "", "A", "a", (1, 2), 2**70, 2**70 + 1, 0.5):
        model.learn_one({"f": value}, "a")
    counts = {value: by_class["a"] for value, by_class in model.feature_counts["f"].items()}
    once = ["1", "<1>", "", "A", "a", (1, 2), 2**70, 2**70 + 1, 0.5]
    assert counts == {1: 3} | dict.fromkeys(once, 1)


def word_models():
    return [*(estimator() for estimator in COUNTING), NaiveBayes(fields={"*": "counts"})]


@pytest.mark.parametrize("place", range(4))
@pytest.mark.parametrize("vectoriser", [feature_extraction.BagOfWords, feature_extraction.TFIDF])
def test_text_pipelines(vectoriser, place):
    pipeline = vectoriser(on="text", ngram_range=(1, 2)) | word_models()[place]
    data = list(zip(*streams.split(MESSAGES), strict=True))
    assert evaluate.progressive_val_score(data, pipeline, metrics.Accuracy()).get() > 0.6


@pytest.mark.parametrize("place", range(4))
@pytest.mark.parametrize("vectoriser", [feature_extraction.BagOfWords, feature_extraction.TFIDF])
def test_mini_batch_text_pipelines(vectoriser, place):
    frame = pd.DataFrame(MESSAGES)
    pipeline = compose.Pipeline(vectoriser(), word_models()[place])
    pipeline.learn_many(frame.text[:250], frame.label[:250])
    asked = frame.text[250:]
    shares = pipeline.predict_proba_many(asked)
    for row, text in asked.items():
        assert shares.loc[row].to_dict() == pytest.approx(pipeline.predict_proba_one(text))
    assert (pipeline.predict_many(asked) == frame.label[250:]).mean() > 0.6


@pytest.mark.parametrize("estimator", [NaiveBayes, GaussianNB])
def test_progressive_validation_with_delay_and_a_scaler(estimator):
    pipeline, both = preprocessing.StandardScaler() | estimator(), metrics.Accuracy()
    scores = evaluate.progressive_val_score(
        datasets.Phishing(), pipeline, both + metrics.LogLoss(), delay=10
    )
    assert scores[0].get() > 0.85


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_a_copy_is_equal_and_separate(estimator, duplicate):
    model = estimator()
    model.learn_one({"x": 1}, "a")
    twin, before = duplicate(model), digest(model)
    assert digest(twin) == before
    twin.learn_one({"x": 2}, "b")
    assert (digest(model), twin.classes_) == (before, ["a", "b"])


def test_a_changed_argument_takes_effect():
    ours, theirs, questions = both_trained(MultinomialNB)
    ours.alpha = theirs.alpha = 0.1
    with pytest.raises(SettingsError, match="alpha must be 0 or more"):
        ours.alpha = -1
    assert ours.alpha == 0.1
    expected = theirs.predict_proba_one(questions[0])
    assert ours.predict_proba_one(questions[0]) == pytest.approx(expected)
