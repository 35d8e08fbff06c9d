"""A seeded, synthetic stream of support messages, for the demo and for tests."""

import random
from collections.abc import Iterator
from typing import Any, NamedTuple


class _Topic(NamedTuple):
    share: float
    phrases: list[str]
    channels: tuple[float, float, float]  # weights of _CHANNELS
    account_days: float  # the mean age of the sender's account


def _phrases(text: str) -> list[str]:
    return text.split("|")


_CHANNELS = ("email", "chat", "form")
_TOPICS = {
    "billing": _Topic(
        0.28,
        _phrases(
            "I was charged twice|the invoice is wrong|my card was declined|I need a refund|"
            "the price went up|please send a receipt|cancel my subscription|VAT is missing"
        ),
        (5, 2, 3),
        500,
    ),
    "bug": _Topic(
        0.27,
        _phrases(
            "the app crashes on start|I get error 500|the page stays blank|export is broken|"
            "it froze after the update|search finds nothing|the button does nothing|sync is stuck"
        ),
        (2, 5, 3),
        300,
    ),
    "delivery": _Topic(
        0.25,
        _phrases(
            "my parcel is late|tracking shows no change|the box came damaged|where is my order|"
            "it went to the wrong address|the courier never rang|one item is missing"
        ),
        (3, 4, 3),
        120,
    ),
    "spam": _Topic(
        0.20,
        _phrases(
            "you have won a prize|claim your free gift|cheap followers here|click this link|"
            "earn money from home|limited offer ends today|guaranteed crypto returns"
        ),
        (6, 0.5, 3.5),
        5,
    ),
    "login": _Topic(
        0.25,
        _phrases(
            "I cannot sign in|the reset link has expired|my account is locked|"
            "the code never arrives|it rejects my password|I lost my authenticator"
        ),
        (3, 5, 2),
        400,
    ),
}
_LATE_TOPIC = "login"
_OPENINGS = _phrases("|||Hello, |Hi team, |Urgent: |Good morning, |Sorry to bother you, |Again: ")
_CLOSINGS = _phrases(".|.|!|. Thanks.|. Please help.|. Can you check?|. Any news?| since Monday.")
_OFF_TOPIC = 0.12  # a second phrase is about something else this often, so no model is perfect


def support_messages(count: int, seed: int = 0) -> Iterator[dict[str, Any]]:
    """Labelled events with text, a category and a number. A fifth class appears halfway.

    >>> sorted(next(support_messages(1)))
    ['account_days', 'channel', 'id', 'label', 'text']
    """
    rng = random.Random(seed)
    early = [name for name in _TOPICS if name != _LATE_TOPIC]
    for number in range(count):
        names = early if number < count / 2 else list(_TOPICS)
        label, other = rng.choices(names, [_TOPICS[name].share for name in names], k=2)
        topic = _TOPICS[label]
        second = _TOPICS[other] if rng.random() < _OFF_TOPIC else topic
        phrases = list(dict.fromkeys([rng.choice(topic.phrases), rng.choice(second.phrases)]))
        rng.shuffle(phrases)
        yield {
            "id": f"m-{number + 1}",
            "text": rng.choice(_OPENINGS) + " and ".join(phrases) + rng.choice(_CLOSINGS),
            "channel": rng.choices(_CHANNELS, topic.channels)[0],
            "account_days": round(rng.expovariate(1 / topic.account_days)),
            "label": label,
        }
