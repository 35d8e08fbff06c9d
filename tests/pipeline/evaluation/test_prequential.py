import copy
import math
import random
from collections import Counter

import msgspec
import pytest
from sklearn import metrics

from stream_nb.model.core import Model
from stream_nb.model.settings import ModelSettings
from stream_nb.pipeline.engine import Engine
from stream_nb.pipeline.evaluation.prequential import Prequential
from stream_nb.pipeline.settings import PipelineSettings
from stream_nb.pipeline.synthetic import support_messages

EVENTS = list(support_messages(400))
for unlabelled in EVENTS[3::10]:
    del unlabelled["label"]


def evaluate(events, batch=1000, model=None, pipeline=None, **options):
    run = Prequential(Model(model or ModelSettings()), pipeline, **options)
    events = copy.deepcopy(events)
    for start in range(0, len(events), batch):
        assert run.feed(events[start : start + batch]) == {}
    return run.result()


def one_at_a_time(delay):
    """(label, top class, its probability, the label's probability, the labels learned so far)."""
    engine, learned = Engine(Model(ModelSettings()), PipelineSettings()), []
    for index, event in enumerate(EVENTS):
        p = engine.predict(engine.prepare([dict(event)]), learn=False)
        shares = dict(zip(p.classes, p.probabilities[0].tolist(), strict=True))
        if label := event.get("label"):
            top = p.classes[p.best[0]] if p.best[0] >= 0 else "none"
            yield label, top, shares.get(top, 0), shares.get(label, 0), list(learned)
        if index >= delay and "label" in (late := EVENTS[index - delay]):
            engine.predict(engine.prepare([dict(late)]), learn=True)
            learned.append(late["label"])


@pytest.mark.parametrize(("delay", "batch"), [(0, 1000), (0, 7), (1, 64), (50, 33), (50, 1000)])
def test_figures_match_a_plain_loop_and_scikit_learn(delay, batch):
    truth, top, confidence, given, learned = zip(*one_at_a_time(delay), strict=True)
    result = evaluate(EVENTS, batch, delay=delay)
    names = [score.name for score in result.classes]

    assert (result.events, result.scored) == (400, 360)
    assert result.accuracy == pytest.approx(metrics.accuracy_score(truth, top))
    assert result.macro_f1 == pytest.approx(
        metrics.f1_score(truth, top, labels=names, average="macro")
    )
    assert result.log_loss == pytest.approx(-sum(math.log(max(p, 1e-15)) for p in given) / 360)
    matrix = metrics.confusion_matrix(truth, top, labels=[*names, "none"])
    assert result.confusion == matrix[:-1].tolist()
    precision, recall, *_ = metrics.precision_recall_fscore_support(truth, top, labels=names)
    assert [score.precision for score in result.classes] == pytest.approx(precision)
    assert [score.recall for score in result.classes] == pytest.approx(recall)

    previous = [labels[-1] if labels else "none" for labels in learned]
    assert result.previous_label.accuracy == pytest.approx(metrics.accuracy_score(truth, previous))
    counts = [Counter(labels) for labels in learned]
    leaders = [[c for c in count if count[c] == max(count.values())] for count in counts]
    surely = sum(lead == [label] for lead, label in zip(leaders, truth, strict=True))
    maybe = sum(label in lead for lead, label in zip(leaders, truth, strict=True))
    assert surely <= round(result.majority.accuracy * 360) <= maybe

    sure = [t == p for t, p, c in zip(truth, top, confidence, strict=True) if c >= 0.9]
    at = result.threshold_values.index(0.9)
    assert result.thresholds[0].precision[at] == pytest.approx(sum(sure) / len(sure))
    assert result.thresholds[0].recall[at] == pytest.approx(sum(sure) / 360)
    last_bin = result.calibration[-1]
    assert (last_bin.events, last_bin.accuracy) == (len(sure), sum(sure) / len(sure))
    first_ten = metrics.accuracy_score(truth[:10], top[:10])
    assert (result.learning_curve[0].events, result.learning_curve[0].accuracy) == (10, first_ten)


def test_the_label_rate_does_not_depend_on_batches():
    whole, split = (evaluate(EVENTS, batch, label_rate=0.2, delay=5) for batch in (1000, 13))
    assert (whole.learned, whole.confusion) == (split.learned, split.confusion)
    assert 50 < whole.learned < 95


def test_a_null_prediction_is_scored_by_its_top_class():
    cautious = PipelineSettings(min_confidence=0.999)
    assert evaluate(EVENTS, pipeline=cautious).accuracy == evaluate(EVENTS).accuracy


@pytest.mark.parametrize("options", [{"label_rate": 0}, {"delay": 10**6}])
def test_with_nothing_learned_everything_is_wrong(options):
    result = evaluate(EVENTS, **options)
    assert (result.accuracy, result.learned, result.calibration) == (0, 0, [])
    assert result.log_loss == pytest.approx(-math.log(1e-15))


def test_spellings_of_a_label_are_one_class():
    result = evaluate([{"x": 1, "label": label} for label in ("Spam", " spam", 1, 1.0, "1")])
    assert [(score.name, score.events) for score in result.classes] == [("1", 3), ("Spam", 2)]


@pytest.mark.parametrize("options", [{}, {"delay": 3}, {"label_rate": 0}])
def test_fresh_labels_are_refused_past_the_class_limit(options):
    run = Prequential(Model(ModelSettings(max_classes=4)), **options)
    assert sorted(run.feed([{"x": 1, "label": n} for n in range(20)])) == list(range(4, 20))
    assert run.result().scored == 4


def test_the_curve_stays_short_and_adds_up():
    result = evaluate(list(support_messages(5003)), batch=700)
    ends = [0, *(point.events for point in result.learning_curve)]
    hits = sum(
        p.accuracy * (p.events - s) for p, s in zip(result.learning_curve, ends, strict=False)
    )
    assert (25 <= len(ends) <= 51, ends[-1]) == (True, 5003)
    assert hits == pytest.approx(result.accuracy * 5003)
    assert b"null" not in msgspec.json.encode(result.learning_curve)


def findings(events, **options):
    return [(finding.kind, finding.field) for finding in evaluate(events, **options).findings]


def test_a_sorted_file_is_pointed_out():
    events = sorted(support_messages(6000), key=lambda event: event["label"])
    assert findings(events) == findings(events[::100] * 2) == [("sorted", None)]
    assert findings(events[:50]) == [("one_class", None)]
    assert findings(list(support_messages(6000))) == []


@pytest.mark.parametrize(
    "leak",
    [
        lambda label: label[:2].upper(),
        lambda label: sum(label.encode()) + random.random() / 2,
        lambda label: f"mail/{label}/{random.random()}.txt",
    ],
    ids=["category", "number", "name in text"],
)
def test_a_field_that_gives_the_label_away_is_pointed_out(leak):
    events = [{**e, "meta": {"hint": leak(e["label"])}} for e in support_messages(500)]
    assert findings(events) == [("leak", "meta.hint")]
    assert findings(events, model=ModelSettings(fields={"meta": "ignore"})) == []


def test_a_field_that_only_one_class_has_is_a_leak():
    events = [{"x": n % 3, "label": "kept"} for n in range(100)]
    for n in range(0, 100, 5):
        events[n] |= {"label": "refunded", "refund_id": f"r{n}"}
    assert findings(events) == [("leak", "refund_id")]
