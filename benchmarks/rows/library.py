"""The Python interface beside scikit-learn's batches and river's one-event calls."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import stream_nb
from benchmarks.options import Options
from benchmarks.peers import river_models
from benchmarks.peers.features import Schema
from benchmarks.report import Figure, Target
from benchmarks.synthetic import Event
from benchmarks.timing import (
    Timing,
    WrongResultError,
    for_seconds,
    interleave,
    own_process,
    speed_up,
    timed,
)
from benchmarks.workloads import read_events

BATCH = 2_000
# Vowpal Wabbit's table size. scikit-learn's own default is 4 times as wide, and slower for it.
_HASHED_FEATURES = 2**18
_SECONDS = 0.5
_BATCH_SECONDS = 1.0
_MOST_SINGLE_EVENTS = 20_000
_TEXT = ("short_text", "long_text", "logs", "77_classes", "sms_spam")
_TEXTBOOK = {
    "MultinomialNB": "short_text",
    "ComplementNB": "short_text",
    "BernoulliNB": "short_text",
    "CategoricalNB": "logs",
    "GaussianNB": "numeric",
}

Step = Callable[[Any, Any], Any]


def read_examples(file: Path, limit: int | None = None) -> tuple[list[Event], list[Any]]:
    events = read_events(file, limit)
    return events, [event.pop("label") for event in events]


def _time_steps(
    start: Callable[[], Step], examples: Sequence[tuple[Any, Any]], seconds: float
) -> Timing:
    """Counts steps. A model that is thrown away takes the first two, to load what they need."""
    warm = start()
    warm(*examples[0])
    if not len(warm(*examples[0])):
        raise WrongResultError("there was no prediction after an event was learned")
    step = start()
    return timed(lambda: for_seconds(seconds, examples, lambda example: step(*example)))


def _scikit_learn(schema: Schema, classes: list[Any]) -> Step:
    from sklearn.feature_extraction.text import HashingVectorizer
    from sklearn.naive_bayes import MultinomialNB

    vectorizer = HashingVectorizer(n_features=_HASHED_FEATURES, alternate_sign=False, norm=None)
    model = MultinomialNB()

    def document(event: Event) -> str:
        text, categories = schema.text_and_categories(event)
        return " ".join([text, *categories])

    def step(events: list[Event], labels: list[Any]) -> Any:
        if len(schema.texts) == 1 and not schema.categories and not schema.is_nested:
            rows = vectorizer.transform([event.get(schema.texts[0], "") for event in events])
        else:
            rows = vectorizer.transform(map(document, events))
        probabilities = model.predict_proba(rows) if hasattr(model, "classes_") else []
        model.partial_fit(rows, labels, classes=classes)
        return probabilities

    return step


def in_batches(file: Path, is_ours: bool, seconds: float) -> Timing:
    events, labels = read_examples(file)
    schema, classes = Schema.of(file), sorted(set(labels))
    batches = [(events[i : i + BATCH], labels[i : i + BATCH]) for i in range(0, len(events), BATCH)]

    def start() -> Step:
        if is_ours:
            return stream_nb.NaiveBayes().predict_then_learn
        return _scikit_learn(schema, classes)

    timing = _time_steps(start, batches, seconds)
    timing.events = min(timing.events * BATCH, len(events))
    return timing


def _predict_then_learn(model: Any) -> Step:
    def step(x: Event, y: Any) -> Any:
        probabilities = model.predict_proba_one(x)
        model.learn_one(x, y)
        return probabilities

    return step


def one_by_one(file: Path, name: str, is_ours: bool, seconds: float) -> Timing:
    """A textbook estimator gets its features ready-made, the same on both sides."""
    events, labels = read_examples(file, _MOST_SINGLE_EVENTS)
    schema = Schema.of(file)
    if name in _TEXTBOOK:
        events = [dict(river_models.FEATURES[name](schema, event)) for event in events]

    def start() -> Step:
        if is_ours:
            return _predict_then_learn(getattr(stream_nb, name)())
        if name in _TEXTBOOK:
            return _predict_then_learn(river_models.new_model(name))
        return river_models.Classifier(schema).step

    return _time_steps(start, list(zip(events, labels, strict=True)), seconds)


def batches(options: Options) -> Iterator[Figure]:
    """`predict_then_learn` beside scikit-learn, in batches of 2,000: events a second"""
    with own_process() as here, own_process() as there:
        for workload in options.pick(*_TEXT):
            for events in options.counts(workload):
                file = workload.file(events)
                if not Schema.of(file).texts:
                    continue
                sides = {
                    "ours": here(in_batches, file, True, float("inf")),
                    "theirs": there(in_batches, file, False, options.seconds(_BATCH_SECONDS)),
                }
                ours, theirs = interleave(sides, options.repeats).values()
                yield speed_up(workload.title(events), ours, theirs, "scikit-learn", Target("≥", 4))


def single_events(options: Options) -> Iterator[Figure]:
    """`predict_proba_one` and `learn_one` beside river's: events a second"""
    cases = [("NaiveBayes", workload) for workload in options.pick(*_TEXT, "numeric")]
    for name, usual in _TEXTBOOK.items():
        cases += [(name, workload) for workload in options.pick(usual) if workload.name == usual]
    seconds = options.seconds(_SECONDS)
    with own_process() as here, own_process() as there:
        for name, workload in cases:
            events = min(options.scaled(workload.small), _MOST_SINGLE_EVENTS)
            file = workload.file(events)
            sides = {
                "ours": here(one_by_one, file, name, True, seconds),
                "theirs": there(one_by_one, file, name, False, seconds),
            }
            runs = interleave(sides, options.repeats)
            on_text = Target("≥", 10) if Schema.of(file).texts else None
            target = Target("≥", 1) if name in _TEXTBOOK else on_text
            case = f"`{name}`, {workload.name}"
            yield speed_up(case, runs["ours"], runs["theirs"], "river", target)
