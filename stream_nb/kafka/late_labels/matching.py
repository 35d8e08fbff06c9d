"""What an arrival changes, given the earlier events and labels with its id.

Nothing is remembered of earlier decisions. They follow from the same history, which is why
reading the pending topic again is all that it takes to rebuild a join.
"""

from collections.abc import Callable
from typing import Literal

import msgspec

from stream_nb.kafka.late_labels.pending import Event, Item, Label
from stream_nb.model.labels import label_key

MOST_PER_ID = 100  # the newest events, and labels, that count: a reused id cannot stall the join

Overlapped = Callable[[int, int], bool]


class Outcome(msgspec.Struct, gc=False):
    kind: Literal["matched", "whole_event", "corrected", "repeated"]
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
                if event.odds is not None:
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
        if learned and event.odds is not None:
            winner = max(learned, key=_rank)
            stand_in = self.event_for(winner)
            if stand_in and _displaces(event, stand_in):
                outcomes.append(Outcome("corrected", event, winner, winner.name, stand_in))
        if waiting:
            *losers, winner = sorted(waiting, key=_rank)
            outcomes.append(self._revise(event, learned, winner))
            outcomes += [Outcome("repeated", event, label) for label in losers]
        return outcomes

    def _revise(self, event: Event, earlier: list[Label], label: Label) -> Outcome:
        rivals = [(_rank(each), each.name) for each in earlier]
        if event.inline_label is not None:
            rivals.append(((event.timestamp, -1, -1), event.inline_label))
        if not rivals:
            return Outcome("whole_event" if event.odds is None else "matched", event, label)
        rank, old = max(rivals)
        if _rank(label) <= rank or label_key(old) == label_key(label.name):
            return Outcome("repeated", event, label)
        return Outcome("corrected", event, label, old)

    def _labels_for(self, event: Event) -> list[Label]:
        return [label for label in self.labels if self._meet(event, label)]

    def _meet(self, event: Event, label: Label) -> bool:
        is_near = abs(event.timestamp - label.timestamp) <= label.window
        return is_near and self._overlapped(event.address, label.address)


def plain_matches(events: list[Event], labels: list[Label], addresses: list[int]) -> list:
    """The usual case at less cost: what a `History` of just one event and one label would give.

    Both must still be waiting. An item is None where a history is needed after all.
    """
    return [
        Outcome("matched", event, label, None, None, address)
        if event.id == label.id
        and abs(event.timestamp - label.timestamp) <= label.window
        and event.inline_label is None
        and event.odds is not None
        else None
        for event, label, address in zip(events, labels, addresses, strict=True)
    ]


def _rank(label: Label) -> tuple[int, int, int]:
    return label.timestamp, label.partition, label.offset


def _displaces(event: Event, stand_in: Event) -> bool:
    """A label with extra fields looks like a whole event, until the real one turns up."""
    if event.inline_label is not None or stand_in.odds is not None:
        return False
    return msgspec.msgpack.decode(event.packed) != msgspec.msgpack.decode(stand_in.packed)
