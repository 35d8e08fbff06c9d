"""Seeded synthetic events. Each generator makes one chunk of an endless stream.

The classes overlap and some labels are wrong, so no model reaches zero error.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import count, islice, pairwise
from typing import Any

import numpy as np
from numpy.random import Generator

Event = dict[str, Any]
Maker = Callable[[Generator, range], list[Event]]  # the events at these places of the stream

CHUNK = 1_000
WRONG_LABELS = 0.02
# A Zipf-Mandelbrot law with no last word. With this share of set phrases, 5,574 short texts hold
# about as many distinct words and word pairs as the 5,574 messages of the SMS Spam Collection.
_ZIPF_SHIFT, _ZIPF_TAIL, _SET_PHRASES = 26, 0.5, 0.42
_FUNCTION_WORDS = 20  # the commonest words, which say nothing about the class
_SYLLABLES = [start + end for start in "bdfghklmnprstvwz" for end in ("a", "en", "is", "or", "u")]
_MARKS = np.array(["", ",", ".", "?", "!"], object)
_MARK_SHARES = [0.85, 0.04, 0.08, 0.02, 0.01]


def stream(make: Maker, events: int, seed: int = 0) -> Iterator[Event]:
    """A shorter stream is a prefix of a longer one."""
    rng = np.random.default_rng(seed)
    chunks = (make(rng, range(start, start + CHUNK)) for start in count(0, CHUNK))
    return islice((event for chunk in chunks for event in chunk), events)


@lru_cache(maxsize=200_000)
def spell(rank: int) -> str:
    """A different word for each rank, the commoner the shorter.

    >>> spell(0), spell(81)
    ('ba', 'baben')
    """
    rest, last = divmod(rank, len(_SYLLABLES))
    return (spell(rest - 1) if rest else "") + _SYLLABLES[last]


def zipf(uniform: np.ndarray) -> np.ndarray:
    """Word ranks, from numbers in [0, 1)."""
    ranks = _ZIPF_SHIFT * ((1 - uniform) ** (-1 / _ZIPF_TAIL) - 1)
    return np.minimum(ranks, 1e12).astype(np.int64)


def _classes(rng: Generator, size: int, classes: int) -> tuple[np.ndarray, list[str]]:
    """The true classes, of unequal sizes, and the labels given."""
    shares = np.linspace(3, 1, classes)
    truth = rng.choice(classes, size, p=shares / shares.sum())
    given = np.where(rng.random(size) < WRONG_LABELS, rng.integers(classes, size=size), truth)
    return truth, [f"class-{number}" for number in given.tolist()]


def _texts(
    rng: Generator, truth: np.ndarray, words: int, topical: float, vocabulary: int | None = None
) -> list[str]:
    """A `topical` share of the words comes from the class's own order of the same vocabulary."""
    lengths = 1 + rng.poisson(rng.gamma(3, (words - 1) / 3, len(truth)))
    owners = np.repeat(truth, lengths)
    ranks = zipf(rng.random(len(owners)))
    usual_next = zipf(np.roll(ranks, 1) * 0.6180339887 % 1)
    ranks = np.where(rng.random(len(ranks)) < _SET_PHRASES, usual_next, ranks)
    own_words = _FUNCTION_WORDS + 37 * (owners + 1) + ranks // 3
    ranks = np.where(rng.random(len(ranks)) < topical, own_words, ranks)
    distinct, places = np.unique(ranks % vocabulary if vocabulary else ranks, return_inverse=True)
    spelled = np.array(list(map(spell, distinct.tolist())), object)[places]
    tokens = (spelled + rng.choice(_MARKS, len(spelled), p=_MARK_SHARES)).tolist()
    edges = pairwise([0, *np.cumsum(lengths).tolist()])
    return [" ".join(tokens[start:stop]).capitalize() for start, stop in edges]


def text_events(classes: int, words: int, topical: float, vocabulary: int | None = None) -> Maker:
    def make(rng: Generator, places: range) -> list[Event]:
        truth, labels = _classes(rng, len(places), classes)
        texts = _texts(rng, truth, words, topical, vocabulary)
        return [{"text": text, "label": label} for text, label in zip(texts, labels, strict=True)]

    return make


def uuids(rng: Generator, size: int) -> list[str]:
    digits = rng.bytes(16 * size).hex()
    raw = (digits[start : start + 32] for start in range(0, len(digits), 32))
    return [f"{h[:8]}-{h[8:12]}-{h[12:16]}-{h[16:20]}-{h[20:]}" for h in raw]


def log_events(rng: Generator, places: range) -> list[Event]:
    """Lines of 12 hosts as Filebeat ships them, each with a fresh time, offset and trace id."""
    size = len(places)
    truth, labels = _classes(rng, size, 4)
    texts = _texts(rng, truth, words=9, topical=0.6, vocabulary=3_000)
    milliseconds = np.array(places) * 7 + rng.integers(7, size=size)
    times = np.datetime_as_string(np.datetime64("2026-01-01T00:00:00.000") + milliseconds).tolist()
    severity = np.clip(np.round(truth * 0.6 + rng.normal(0.5, 0.8, size)), 0, 3).astype(int)
    levels = np.array(["debug", "info", "warn", "error"])[severity].tolist()
    hosts, traces = rng.integers(12, size=size).tolist(), uuids(rng, size)
    agents = uuids(np.random.default_rng(0), 24)
    took = rng.lognormal(3 + 0.3 * truth, 1).astype(int).tolist()
    clients = rng.integers(256, size=(size, 2)).tolist()
    return [
        {
            "@timestamp": times[row] + "Z",
            "@metadata": {"beat": "filebeat", "type": "_doc", "version": "8.15.0"},
            "message": f"{texts[row]} client=10.0.{clients[row][0]}.{clients[row][1]} "
            f"took {took[row]} ms",
            "log": {
                "level": levels[row],
                "offset": place * 131,
                "file": {"path": f"/var/log/app/service-{host % 4}.log"},
            },
            "input": {"type": "filestream"},
            "ecs": {"version": "8.0.0"},
            "host": {"name": f"node-{host}"},
            "agent": {
                "id": agents[host],
                "ephemeral_id": agents[12 + host],
                "name": f"node-{host}",
                "type": "filebeat",
                "version": "8.15.0",
            },
            "trace": {"id": traces[row].replace("-", "")},
            "label": labels[row],
        }
        for row, (place, host) in enumerate(zip(places, hosts, strict=True))
    ]


def numeric_events(rng: Generator, places: range) -> list[Event]:
    """Ten correlated readings on different scales: six decimals, two skewed, two counts."""
    size = len(places)
    truth, labels = _classes(rng, size, 2)
    shifts = np.outer(truth, np.linspace(0.2, 1.6, 10) * np.resize([1, -1], 10))
    raw = shifts + rng.normal(size=(size, 10)) + 0.5 * rng.normal(size=(size, 1))
    columns = [
        *np.round(raw[:, :6] * np.logspace(-1, 2, 6) + 20, 3).T.tolist(),
        *np.round(np.exp(raw[:, 6:8]), 3).T.tolist(),
        *np.round(raw[:, 8:] * 10 + 100).astype(int).T.tolist(),
        labels,
    ]
    names = [*(f"sensor_{number}" for number in range(10)), "label"]
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]


short_text = text_events(classes=2, words=17, topical=0.33)
long_text = text_events(classes=4, words=570, topical=0.1)
many_classes = text_events(classes=77, words=12, topical=0.7)
