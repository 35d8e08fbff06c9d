"""Seeded synthetic streams. Each is a list of events whose class is in `label`."""

import itertools
import random
import uuid

_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
_FOREIGN = ["Café", "免费领取", "ฟรีเงิน", "नमस्ते", "🎉", "STRASSE", "ｆｕｌｌ"]


def word(number):
    """A different made-up word for each number."""
    letters = ""
    while number or not letters:
        number, digit = divmod(number, len(_SYLLABLES))
        letters += _SYLLABLES[digit]
    return letters


def fresh_uuid(rng):
    return str(uuid.UUID(int=rng.getrandbits(128)))


def messages(count, shares=None, seed=0, telling=0.3, vocabulary=1500):
    """Texts in Zipf-distributed words. A share `telling` follows the class's own ranking."""
    shares = shares or {"ham": 0.85, "spam": 0.15}
    common = list(map(word, range(vocabulary)))
    own = {
        label: random.Random(place).sample(common, vocabulary) for place, label in enumerate(shares)
    }
    zipf = list(itertools.accumulate(1 / rank for rank in range(2, vocabulary + 2)))
    rng, events = random.Random(seed), []
    for label in rng.choices(list(shares), list(shares.values()), k=count):
        ranks = rng.choices(range(vocabulary), cum_weights=zipf, k=rng.randint(6, 18))
        words = [(own[label] if rng.random() < telling else common)[rank] for rank in ranks]
        events.append({"text": " ".join(words), "label": label})
    return events


def even_shares(classes):
    return {f"class {word(number)}": 1 for number in range(classes)}


def log_lines(count, systems=16, seed=0):
    """Each system fills in its own few templates, which draw on one vocabulary."""
    rng, names = random.Random(seed), list(even_shares(systems))

    def template():
        return " ".join(word(int(rng.paretovariate(0.3)) % 2000) for _ in range(rng.randint(3, 7)))

    templates = {name: [template() for _ in range(8)] for name in names}
    events = []
    for name in rng.choices(names, k=count):
        (line,) = rng.choices(templates[name], [1 / rank for rank in range(1, 9)])
        events.append({"message": f"{line} {rng.randrange(5000)}", "label": name})
    return events


def mixed(count, classes=3, seed=0, junk=False):
    """Every kind of value. Some events have no label, and the last class comes half-way through.

    With `junk`, every event also has a fresh identifier and a fresh key.
    """
    rng, shares = random.Random(seed), even_shares(classes)
    names, events = list(shares), messages(count, shares, seed)
    for row, event in enumerate(events):
        place = names.index(event["label"])
        event |= {
            "size": rng.gauss(3 * place, 2),
            "urgent": rng.random() < (place + 1) / (classes + 1),
            "host": {"zone": word(place + rng.randrange(2)), "load": rng.randrange(5 + place)},
            "tags": [word(rng.randrange(9) + place) for _ in range(rng.randrange(3))],
            "code": rng.choice([place, word(place), None, "", rng.choice(_FOREIGN)]),
        }
        if junk:
            event |= {"trace": fresh_uuid(rng), f"key {row}": rng.choice([row, "x"])}
        if rng.random() < 0.2 or (place == classes - 1 and row < count // 2):
            event["label"] = None
    return events


_ODD_SCALARS = [
    *(None, True, False, 0, -0.0, 1, -7, 2**63, -(2**63), 2**64, 10**400, 0.1, 5e-324, 1e-160),
    *(1e15, 1e99, 1e100, -1e100, 1e200, 1.7e308, -1.7e308, float("nan"), float("inf")),
    *("", " ", "\0", "a", "A b", "1", "1e999", "nan", "-3.5", "\u200b", "\u0301", "ﷺ", "\ud800"),
    *("x" * 300, "é" * 70, "a.b", "! " * 200, "0" * 200, "\U0010ffff", *_FOREIGN),
]
_ODD_KEYS = ["a", "b", "c", "a.b", "", ".", "*", "é", "k" * 200, "\0"]


def odd_value(rng, depth=0):
    """Any JSON value, from a pool small enough that fields and values recur."""
    kind = rng.random()
    if depth > 3 or kind < 0.7:
        return rng.choice(_ODD_SCALARS)
    if kind < 0.85:
        return [odd_value(rng, depth + 1) for _ in range(rng.randrange(4))]
    return odd_event(rng, depth + 1)


def odd_event(rng, depth=0):
    return {key: odd_value(rng, depth) for key in rng.sample(_ODD_KEYS, rng.randrange(5))}


def split(events):
    """The events without their labels, and the labels."""
    bare = [{key: value for key, value in event.items() if key != "label"} for event in events]
    return bare, [event.get("label") for event in events]
