"""The textbook estimators against scikit-learn, on ordinary data."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn import naive_bayes as sk

import stream_nb

ROWS, COLUMNS, CLASSES = 300, 12, 4
PRIORS = [0.1, 0.2, 0.3, 0.4]


def counts(rng, y):
    return rng.poisson(rng.gamma(1, 1, (CLASSES, COLUMNS))[y])


def fractions(rng, y):
    return counts(rng, y) * rng.random((len(y), COLUMNS))


def categories(rng, y):
    return (rng.integers(0, 3, (len(y), COLUMNS)) + y[:, None] * np.arange(COLUMNS)) % 5


def numbers(rng, y):
    means, spreads = rng.normal(0, 1, (CLASSES, COLUMNS)), rng.uniform(1, 3, (CLASSES, COLUMNS))
    return rng.normal(means[y], spreads[y]) * 10.0 ** np.arange(-6, COLUMNS - 6)


CASES = [
    ("MultinomialNB", counts, {}, {}),
    ("MultinomialNB", fractions, {"alpha": 0.01}, {"alpha": 0.01}),
    ("ComplementNB", counts, {}, {}),
    ("ComplementNB", fractions, {"alpha": 2.5}, {"alpha": 2.5}),
    ("BernoulliNB", counts, {}, {}),
    ("BernoulliNB", counts, {"alpha": 0.3, "true_threshold": 1}, {"alpha": 0.3, "binarize": 1}),
    ("BernoulliNB", numbers, {"true_threshold": 0.5}, {"binarize": 0.5}),
    ("CategoricalNB", categories, {}, {}),
    ("CategoricalNB", categories, {"alpha": 0.1}, {"alpha": 0.1}),
    ("GaussianNB", numbers, {}, {"var_smoothing": 0}),
]


@pytest.mark.parametrize("weighted", [False, True], ids=["unweighted", "sample weights"])
@pytest.mark.parametrize("fixed", [False, True], ids=["learned priors", "fixed priors"])
@pytest.mark.parametrize(("name", "make", "our_arguments", "their_arguments"), CASES)
def test_agrees_to_1e_9(name, make, our_arguments, their_arguments, fixed, weighted):
    rng = np.random.default_rng(0)
    y = rng.choice(CLASSES, ROWS, p=[0.4, 0.3, 0.2, 0.1])
    X, w = make(rng, y), rng.uniform(0.1, 3, ROWS) if weighted else np.ones(ROWS)
    if fixed:
        our_arguments = our_arguments | {"priors": dict(enumerate(PRIORS))}
        their_name = "priors" if name == "GaussianNB" else "class_prior"
        their_arguments = their_arguments | {their_name: PRIORS}
    theirs = getattr(sk, name)(**their_arguments).fit(X[:200], y[:200], w[:200])
    ours = getattr(stream_nb, name)(**our_arguments)
    ours.learn_many(pd.DataFrame(X[:100]), pd.Series(y[:100]), w[:100])
    for row in range(100, 200):
        ours.learn_one(dict(enumerate(X[row])), y[row], w[row])

    asked, order = pd.DataFrame(X[200:]), list(range(CLASSES))
    joints, shares = ours.joint_log_likelihood_many(asked), ours.predict_proba_many(asked)
    expected = theirs.predict_joint_log_proba(X[200:])
    if fixed and name == "ComplementNB":  # scikit-learn takes priors here but does not use them
        expected += np.log(PRIORS)
    np.testing.assert_allclose(joints[order], expected, rtol=0, atol=1e-9)
    np.testing.assert_allclose(shares[order], softmax(expected, axis=1), rtol=0, atol=1e-9)
    assert ours.predict_many(asked).tolist() == expected.argmax(axis=1).tolist()


def test_bernoulli_counts_words_left_out_as_absent():
    rng = np.random.default_rng(1)
    y = rng.choice(CLASSES, ROWS)
    X, ours = counts(rng, y), stream_nb.BernoulliNB()
    bags = [{column: n for column, n in enumerate(row) if n} for row in X.tolist()]
    ours.predict_then_learn(bags, y.tolist())
    joints = [[ours.joint_log_likelihood(bag)[c] for c in range(CLASSES)] for bag in bags[:20]]
    expected = sk.BernoulliNB().fit(X, y).predict_joint_log_proba(X[:20])
    np.testing.assert_allclose(joints, expected, rtol=0, atol=1e-9)
