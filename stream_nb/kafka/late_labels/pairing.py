"""Matches a batch. The usual ids are settled in columns, and the others by their histories."""

from typing import NamedTuple

import numpy as np

from stream_nb.kafka.late_labels.items import (
    DETAILS,
    ID,
    INLINE,
    LABEL,
    LABEL_DETAILS,
    PREDICTED,
    Items,
    Label,
)
from stream_nb.kafka.late_labels.matching import Kind, Outcome, histories
from stream_nb.kafka.late_labels.outcomes import Outcomes
from stream_nb.kafka.late_labels.timeline import Timeline


class Related(NamedTuple):
    """New items, and before them the earlier ones with their ids, by address."""

    items: Items
    keys: np.ndarray
    addresses: np.ndarray
    first_new: int  # a row


def match(related: Related, timeline: Timeline) -> tuple[Outcomes, np.ndarray]:
    """Also returns the rows of the new labels that have to wait."""
    items, _, addresses, _ = related
    lone, events, labels = _usual_rows(related, timeline)
    is_open = np.ones(len(items), np.bool_)
    is_open[lone] = is_open[events] = is_open[labels] = False
    found, waiting = _by_history(related, np.flatnonzero(is_open), timeline)

    kinds = np.where(items.kinds[events] == PREDICTED, Kind.MATCHED, Kind.WHOLE_EVENT)
    usual = [kinds, events, labels, np.maximum(events, labels)]
    others = [
        np.array([each.kind for each in found], np.int64),
        addresses.searchsorted([each.event.address for each in found]),
        addresses.searchsorted([each.label.address for each in found]),
        addresses.searchsorted([each.address for each in found]),
    ]
    table = np.concatenate([usual, others], axis=1)
    details = np.concatenate([np.full(len(events), None), np.fromiter(found, object)])
    order = table[-1].argsort(kind="stable")
    kinds, events, labels, arrivals = table.take(order, axis=1)
    outcomes = Outcomes(kinds, items[events], items[labels], addresses[arrivals], details[order])
    return outcomes, np.sort(np.concatenate([lone, np.array(waiting, np.int64)]))


def _usual_rows(related: Related, timeline: Timeline) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The labels that are alone with their id, and the events and labels that are plain pairs."""
    items, keys, addresses, first_new = related
    order, is_label = keys.argsort(), items.kinds == LABEL
    keys = keys[order]
    edges = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1], [True]]))
    starts, counts = edges[:-1], np.diff(edges)
    lone = order[starts[counts == 1]]
    lone = lone[is_label[lone] & (lone >= first_new)]

    # In the order of their arrival, so that what follows reads memory from end to end.
    one, other = order[starts[counts == 2]], order[starts[counts == 2] + 1]
    partners = np.full(len(items), -1)
    partners[np.maximum(one, other)] = np.minimum(one, other)
    later = np.flatnonzero(partners[first_new:] >= 0) + first_new
    earlier = partners[later]
    is_pair = (is_label[earlier] != is_label[later]) & (addresses[earlier] >= timeline.cut.address)
    events = np.where(is_label[later], earlier, later)[is_pair]
    labels = np.where(is_label[later], later, earlier)[is_pair]
    is_plain = _are_plain(items[events], items[labels])
    return lone, events[is_plain], labels[is_plain]


def _are_plain(events: Items, labels: Items) -> np.ndarray:
    """Where a history of just this event and this label, both waiting, gives a first label."""
    if not events.part(ID).equals(labels.part(ID)):  # two ids have one hash
        return np.zeros(len(events), np.bool_)
    times = events.timestamps, labels.timestamps
    gaps = (np.maximum(*times) - np.minimum(*times)).view(np.uint64)  # right even if it overflows
    windows = labels.part(DETAILS).table(LABEL_DETAILS)["window"]
    return (gaps <= windows) & (events.part(INLINE).sizes == 0)


def _by_history(
    related: Related, rows: np.ndarray, timeline: Timeline
) -> tuple[list[Outcome], list[int]]:
    by_id, outcomes, waiting = histories((), timeline.overlapped), [], []
    items = related.items[rows].objects(related.addresses[rows])
    for row, item in zip(rows.tolist(), items, strict=True):
        history = by_id[item.id]
        if row >= related.first_new:
            found = history.arrives(item)
            if not found and isinstance(item, Label):
                waiting.append(row)
            outcomes += found
        history.remember(item)
    return outcomes, waiting
