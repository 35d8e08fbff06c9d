"""What an arrival changes, given the earlier events and labels with its id.

Nothing is remembered of earlier decisions. They follow from the same history, which is why
reading the pending topic again is all that it takes to rebuild a join.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from enum import IntEnum
from functools import partial

import msgspec

from stream_nb.kafka.late_labels.items import Event, Item, Label
from stream_nb.model.labels import label_key

MOST_PER_ID = 100  # the newest events, and labels, that count: a reused id cannot stall the join

Overlapped = Callable[[int, int], bool]


class Kind(IntEnum):
    """In lower case, these are the metrics' outcomes."""

    MATCHED = 0
    WHOLE_EVENT = 1
    CORRECTED = 2
    REPEATED = 3


class Outcome(msgspec.Struct, gc=False):
    kind: Kind
    event: Event
    label: Label
    old: str | None = None  # the label to unlearn
    old_event: Event | None = None  # what that was learned with, if not with `event`
    address: int = 0  # of the arrival that brought this about


class History:
    """The events and labels of one id, in the order of their arrival."""

    __slots__ = ("_overlapped", "events", "labels")

    def __init__(self, overlapped: Overlapped) -> None:
        self._overlapped = overlapped
        self.events: list[Event] = []
        self.labels: list[Label] = []

    def remember(self, item: Item) -> None:
        items: list = self.events if type(item) is Event else self.labels
        items.append(item)
        if len(items) > MOST_PER_ID:
            del items[0]

    def event_for(self, label: Label) -> Event | None:
        """The first that it meets. One from the input goes before one that a label brought."""
        brought = None
        for event in self.events:
            if self._meet(event, label):
                if event.is_predicted:
                    return event
                brought = brought or event
        return brought

    def arrives(self, item: Item) -> list[Outcome]:
        """Empty for a label that has to wait. Call `remember` afterwards."""
        outcomes = (
            self._event_arrives(item) if isinstance(item, Event) else self._label_arrives(item)
        )
        for outcome in outcomes:
            outcome.address = item.address
        return outcomes

    def _label_arrives(self, label: Label) -> list[Outcome]:
        event = self.event_for(label)
        return [self._revise(event, self._labels_for(event), label)] if event else []

    def _event_arrives(self, event: Event) -> list[Outcome]:
        """One outcome for each label that waited. An id that is learned is not learned again."""
        learned: list[Label] = []
        waiting: list[Label] = []
        for label in self._labels_for(event):
            is_learned = any(self._meet(each, label) for each in reversed(self.events))
            (learned if is_learned else waiting).append(label)
        outcomes = []
        if learned and event.is_predicted:
            winner = max(learned, key=_rank)
            stand_in = self.event_for(winner)
            if stand_in and _displaces(event, stand_in):
                outcomes.append(Outcome(Kind.CORRECTED, event, winner, winner.name, stand_in))
        if waiting:
            *losers, winner = sorted(waiting, key=_rank)
            outcomes.append(self._revise(event, learned, winner))
            outcomes += [Outcome(Kind.REPEATED, event, label) for label in losers]
        return outcomes

    def _revise(self, event: Event, earlier: list[Label], label: Label) -> Outcome:
        rivals = [(_rank(each), each.name) for each in earlier]
        if event.inline_label:
            rivals.append(((event.timestamp, -1, -1), event.inline_label))
        if not rivals:
            return Outcome(Kind.MATCHED if event.is_predicted else Kind.WHOLE_EVENT, event, label)
        rank, old = max(rivals)
        if _rank(label) <= rank or label_key(old) == label_key(label.name):
            return Outcome(Kind.REPEATED, event, label)
        return Outcome(Kind.CORRECTED, event, label, old)

    def _labels_for(self, event: Event) -> list[Label]:
        return [label for label in self.labels if self._meet(event, label)]

    def _meet(self, event: Event, label: Label) -> bool:
        is_near = abs(event.timestamp - label.timestamp) <= label.window
        return is_near and self._overlapped(event.address, label.address)


def histories(items: Iterable[Item], overlapped: Overlapped) -> dict[bytes, History]:
    """By the id itself, so two ids with one hash do no harm."""
    by_id: dict[bytes, History] = defaultdict(partial(History, overlapped))
    for item in items:
        by_id[item.id].remember(item)
    return by_id


def _rank(label: Label) -> tuple[int, int, int]:
    return label.timestamp, label.partition, label.offset


def _displaces(event: Event, stand_in: Event) -> bool:
    """A label with extra fields looks like a whole event, until the real one turns up."""
    if event.inline_label or stand_in.is_predicted:
        return False
    try:
        return msgspec.msgpack.decode(event.packed) != msgspec.msgpack.decode(stand_in.packed)
    except (ValueError, RecursionError):  # another program wrote one of them
        return event.packed != stand_in.packed
