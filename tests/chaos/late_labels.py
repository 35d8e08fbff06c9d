"""The late labels of a run: what is sent, and what the rules say must come of it."""

import json
import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

from tests.chaos.evidence import Evidence, Place

_LABELLED_SHARE = 0.1
_ORPHAN_SHARE = 0.002
_LABELS_PER_EVENT = (1, 1, 1, 2, 4)  # more than one gives repeats and corrections
_SPREAD = 300  # a label is sent up to this many events before or after its own


class Expected(NamedTuple):
    winners: dict[Place, str]  # the last word on each event that a late label reached
    unmatched: Counter[bytes]


def late_labels(seed: int, classes: Sequence[str]) -> Iterator[list[bytes]]:
    """The labels to send along with each event, whose ids count from 0."""
    rng = random.Random(f"labels {seed}")
    for number in count():
        labels = []
        if rng.random() < _ORPHAN_SHARE:
            labels.append({"id": f"orphan {number}", "label": classes[0]})
        while rng.random() < _LABELLED_SHARE:
            # Few ids are ever chosen, so most are labelled again, some much later.
            near = (number + rng.randint(-_SPREAD, _SPREAD)) // 10 * 10
            for _ in range(rng.choice(_LABELS_PER_EVENT)):
                labels.append({"id": rng.choice([near, str(near)]), "label": rng.choice(classes)})
        yield [json.dumps(label).encode() for label in labels]


def expected(evidence: Evidence, places: dict[str, Place]) -> Expected:
    """`places` finds each readable event by its id."""
    reaching = defaultdict(list)
    unmatched = Counter()
    for rank, value in evidence.late_labels.items():
        label = json.loads(value)
        place = places.get(str(label["id"]))
        if place and abs(evidence.timestamps[place] - rank[0]) <= evidence.label_window * 1000:
            reaching[place].append((rank, label["label"]))
        else:
            unmatched[value] += 1
    for place, rivals in reaching.items():
        if inline := json.loads(evidence.inputs[place]).get("label"):
            rivals.append(((evidence.timestamps[place], -1, -1), inline))
    return Expected({place: max(rivals)[1] for place, rivals in reaching.items()}, unmatched)
