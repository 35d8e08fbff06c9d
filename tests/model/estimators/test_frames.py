"""The `_many` methods on pandas and polars frames."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from stream_nb import CategoricalNB, EventError, GaussianNB, MultinomialNB, NaiveBayes
from tests.support.models import COUNTING, ESTIMATORS, digest

ROWS = [
    {"x": 3, "y": 0, "z": 1},
    {"x": 0, "y": 2, "z": None},
    {"x": 4, "y": 1, "z": 2},
    {"x": None, "y": 5, "z": 0},
    {"x": 2, "y": 0, "z": 2},
    {"x": 1, "y": 3, "z": 1},
]
LABELS = ["a", "b", "a", "b", "a", "b"]
FRAMES = {
    "pandas": pd.DataFrame,
    "nullable": lambda rows: pd.DataFrame(rows).convert_dtypes(),
    "objects": lambda rows: pd.DataFrame(rows, dtype=object),
    "sparse around NaN": lambda rows: pd.DataFrame(rows).astype(pd.SparseDtype(float)),
    "sparse around 0": lambda rows: pd.DataFrame(rows).astype(pd.SparseDtype(float, 0)),
    "partly sparse": lambda rows: pd.DataFrame(rows).astype({"y": pd.SparseDtype(int, 0)}),
    "polars": pl.DataFrame,
}


def one_by_one(model, rows=ROWS, labels=LABELS):
    for x, y in zip(rows, labels, strict=True):
        model.learn_one(x, y)
    return model


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("kind", FRAMES)
def test_a_frame_is_its_rows(estimator, kind):
    library, frame = pl if kind == "polars" else pd, FRAMES[kind](ROWS)
    model, reference = estimator(), one_by_one(estimator())
    model.learn_many(frame, library.Series(LABELS))
    shares, names = model.predict_proba_many(frame), model.predict_many(frame)
    assert (type(shares), type(names)) == (library.DataFrame, library.Series)
    assert list(shares.columns) == ["a", "b"]
    expected = [list(reference.predict_proba_one(x).values()) for x in ROWS]
    np.testing.assert_allclose(shares.to_numpy(), expected, rtol=1e-12)
    assert list(names) == [reference.predict_one(x) for x in ROWS]


@pytest.mark.parametrize("estimator", COUNTING)
def test_a_sparse_frame_around_another_value(estimator):
    frame, model = pd.DataFrame(ROWS).astype(pd.SparseDtype(float, 1)), estimator()
    model.learn_many(frame, LABELS)
    assert model.feature_counts == one_by_one(estimator()).feature_counts


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_integer_column_names_and_the_index(estimator):
    frame = pd.DataFrame([[3, 0], [4, 1], [0, 5], [1, 6]], index=[9, 7, 7, 1])
    model = estimator()
    model.learn_many(frame, pd.Series([1, 1, 0, 0], index=frame.index))
    assert model.predict_one({0: 3, 1: 0}) == 1
    assert model.predict_many(frame).index.tolist() == [9, 7, 7, 1]
    assert model.predict_proba_many(frame).index.tolist() == [9, 7, 7, 1]


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("library", [pd, pl])
def test_no_rows_and_nothing_learned(estimator, library):
    frame, model = library.DataFrame(ROWS), estimator()
    assert list(model.predict_many(frame)) == [None] * len(ROWS)
    assert list(model.predict_proba_many(frame).columns) == []
    model.learn_many(frame[:0], [])
    model.learn_many(frame, LABELS)
    assert model.predict_proba_many(frame[:0]).shape == (0, 2)
    assert len(model.predict_many(frame[:0])) == 0


@pytest.mark.parametrize(
    "labels",
    [
        pd.Series([1, None, 0], dtype="Int64"),
        pd.Series([1, None, 0], dtype="category"),
        pd.Series([1, pd.NA, 0], dtype=object),
        pl.Series([1, None, 0]),
        [1, float("nan"), 0],
        [1, pd.NA, 0],
    ],
)
def test_rows_with_no_label_are_passed_over(labels):
    model = NaiveBayes()
    model.learn_many(pd.DataFrame(ROWS[:3]), labels)
    assert model.class_counts == {1: 1, 0: 1}
    assert set(map(type, model.classes_)) == {int}


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize("labels", [[False, True], [7, 3], [0.5, 1.5]])
def test_predictions_keep_the_labels_type(library, labels):
    frame, model = library.DataFrame({"x": [9, 0], "y": [0, 9]}), MultinomialNB()
    model.learn_many(frame, library.Series(labels))
    assert repr(model.predict_many(frame).to_list()) == repr(labels)
    assert model.predict_proba_many(frame).shape == (2, 2)


@pytest.mark.parametrize("weights", [2, [2] * 6, pd.Series([2.0] * 6), pl.Series([2] * 6)])
def test_sample_weights(weights):
    model = GaussianNB()
    model.learn_many(pd.DataFrame(ROWS), LABELS, weights)
    assert model.class_counts == {"a": 6, "b": 6}


@pytest.mark.parametrize("library", [pd, pl])
def test_text_lists_and_dates(library):
    day = pd.Timestamp("2024-05-01").date()
    rows = [
        {"text": "cheap pills", "tags": ["x", "y"], "host": {"zone": "eu"}, "day": day},
        {"text": None, "tags": ["z"], "host": {"zone": "us"}, "day": None},
    ]
    model = NaiveBayes()
    model.learn_many(library.DataFrame(rows), ["a", "b"])
    assert digest(model) == digest(one_by_one(NaiveBayes(), rows, "ab"))


def test_a_column_called_sparse_is_only_a_column():
    model = CategoricalNB()
    model.learn_many(pd.DataFrame({"sparse": ["yes", "no"]}), ["a", "b"])
    assert model.predict_one({"sparse": "no"}) == "b"


def test_lengths_must_agree():
    with pytest.raises(EventError, match="6 events, 2 labels"):
        NaiveBayes().learn_many(pd.DataFrame(ROWS), ["a", "b"])
