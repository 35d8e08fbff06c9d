import json
import math
import random

import numpy as np
import pytest

from stream_nb.pipeline.metrics.monitor import Monitor
from stream_nb.pipeline.metrics.recorder import NAMED_CLASSES, Metrics
from stream_nb.pipeline.metrics.scores import KEPT, WINDOW, RecentScores
from tests.support.pipeline import HAM, SPAM, new_engine, predict, too_deep


def record(metrics, engine, messages, learn=True):
    _, batch, predictions = predict(engine, messages, learn)
    metrics.batch(batch, predictions)
    return predictions


def confusion(metrics, most=12):
    return metrics.scores.confusion(metrics.class_names, most)


def test_figures_equal_those_worked_out_from_the_published_predictions():
    rng = random.Random(1)
    events = [
        {"text": f"w{rng.randrange(3) + n % 3}", "label": "abc"[n % 3] if n % 4 else None}
        for n in range(3000)
    ]
    metrics, engine, published = Metrics(), new_engine(top=0), []
    for start in range(0, 3000, 700):
        part = events[start : start + 700]
        published += map(
            json.loads, record(metrics, engine, part).lines(range(len(part))).splitlines()
        )

    pairs = [(e["label"], p["probabilities"]) for e, p in zip(events, published, strict=True)]
    recent = [(label, shares) for label, shares in pairs if label][-WINDOW:]
    assert metrics.scores.accuracy() == pytest.approx(
        np.mean([max(shares, key=shares.get) == label for label, shares in recent])
    )
    assert metrics.scores.log_loss() == pytest.approx(
        np.mean([-math.log(shares[label]) for label, shares in recent]), rel=1e-3
    )
    names = [p["prediction"] for p in published]
    assert (metrics.totals["events"], metrics.totals["labels"]) == (3000, 2250)
    assert metrics.predicted[metrics.class_names.index("a")] == names.count("a")
    assert metrics.null_predictions.total() == names.count(None)


def test_a_class_the_model_lacks_is_a_mistake_and_unusable_input_is_not_scored():
    metrics, engine = Metrics(), new_engine([SPAM, HAM] * 10)
    messages = [SPAM, SPAM | {"label": "new"}, SPAM | {"label": []}, too_deep() | {"label": "ham"}]
    record(metrics, engine, messages, learn=False)
    assert (metrics.totals["events"], metrics.totals["labels"]) == (3, 2)
    assert (metrics.scores.total, metrics.scores.accuracy()) == (2, 0.5)


def test_late_labels_are_scored_on_what_was_published():
    metrics = Metrics()
    metrics.late_labels(["Spam", "ham", "ham"], ["spam", "spam", None], [0.5, None, None])
    assert (metrics.totals["labels"], metrics.scores.accuracy()) == (3, 0.5)
    assert metrics.scores.log_loss() == pytest.approx(math.log(2))
    assert confusion(metrics) == (["spam", "ham"], [[1, 0], [1, 0]])


def test_counts_follow_class_names_when_the_model_is_replaced():
    metrics = Metrics()
    record(metrics, new_engine([SPAM, HAM] * 10), [SPAM])
    record(metrics, new_engine([HAM, SPAM] * 10), [SPAM, HAM])
    assert confusion(metrics) == (["spam", "ham"], [[2, 0], [0, 1]])


def test_a_fresh_label_on_every_event_makes_a_bounded_number_of_names():
    metrics, engine = Metrics(), new_engine(max_classes=150)
    record(metrics, engine, [{"text": "x", "label": f"c{n}"} for n in range(200)])
    assert len(metrics.class_names) == NAMED_CLASSES + 1
    assert metrics.scores.accuracy() == 0
    names, counts = confusion(metrics, most=5)
    assert (len(names), names[-1], np.sum(counts)) == (6, "(other)", metrics.scores.total)


@pytest.mark.parametrize("sizes", [[3, 5], [KEPT - 1, 2, 7], [3 * KEPT + 17], [4000] * 7])
def test_the_window_holds_the_latest_labels_however_they_are_batched(sizes):
    wrong = np.random.default_rng(1).random(sum(sizes)) < 0.3
    scores = RecentScores()
    for part in np.split(wrong, np.cumsum(sizes)[:-1]):
        scores.add(np.ones(len(part), int), part + 1, part, np.where(part, 0.25, 1.0))
    assert scores.accuracy() == pytest.approx(1 - wrong[-WINDOW:].mean())
    assert scores.log_loss() == pytest.approx(wrong[-WINDOW:].mean() * math.log(4))
    assert sum(scores.confusion(["", "a", "b"], 5)[1][0][1:]) == wrong[-KEPT:].sum()


def test_each_kind_of_drift_is_counted_marked_and_logged(caplog):
    metrics, engine = Metrics(), new_engine([SPAM, HAM] * 10)
    monitor = Monitor(metrics)
    renamed = {"body": "cheap pills now"}
    for messages in [[SPAM, HAM] * 500] * 4 + [[SPAM | {"label": "ham"}, renamed] * 500] * 2:
        record(metrics, engine, messages, learn=False)
        monitor.tick()
    assert monitor.detections == {"errors": 1, "class_mix": 1}
    assert [mark.kind for mark in monitor.marks] == ["errors", "class_mix"]
    assert "drift: errors rose from 0.0% to" in caplog.text
    assert "class mix shifted: (no prediction) went from 0% to 50%" in caplog.text
    assert [point.accuracy for point in monitor.histories["minutes"].points][3:] == [1, 0.5, 0]
