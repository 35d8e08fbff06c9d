"""Turns input events, and messages of the labels topic, into items for the pending topic."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from stream_nb.kafka.batches.input_batch import InputBatch, pick
from stream_nb.kafka.clients.base import Partition, Records
from stream_nb.kafka.late_labels import items, letters, scoring
from stream_nb.kafka.late_labels.pieces import Pieces
from stream_nb.pipeline.batch import as_array
from stream_nb.pipeline.engine import Engine
from stream_nb.pipeline.formats.decoder import Decoded
from stream_nb.pipeline.formats.json_objects import decode_objects
from stream_nb.pipeline.ids import id_text
from stream_nb.pipeline.predictions import Predictions, message_ids
from stream_nb.pipeline.problems import Problem

_BARE_FIELDS = {"id", "label"}
_EMPTY_PACKED_SIZE = 1


class Encoded(NamedTuple):
    """An id and an item for each row of a batch."""

    ids: Pieces
    items: Pieces


def predicted_events(batch: InputBatch, predictions: Predictions) -> Encoded:
    inline = Pieces.empty(len(batch.events))
    if any(labels := batch.events.labels):
        bad = predictions.bad_labels
        inline = Pieces.of_texts(["" if at in bad else own or "" for at, own in enumerate(labels)])
    top, odds = scoring.tops(predictions), scoring.odds(predictions)
    return _encode(items.PREDICTED, batch, top, _packed(batch), odds, inline)


def read_labels(records: Records, engine: Engine) -> InputBatch:
    """Always JSON. `{"id": ..., "label": ...}` is understood whatever the input's fields are."""
    values, settings = records.values, engine.settings
    present: Sequence[int] = range(len(values))
    tombstones = []
    if None in values:
        tombstones = [message for message in present if values[message] is None]
        present = [message for message in present if values[message] is not None]
    events, failures = decode_objects(pick(values, present))
    if (settings.id_field, settings.label_field) != ("id", "label"):
        for event in events:
            if event.keys() == _BARE_FIELDS:
                bare = event.pop("id"), event.pop("label")
                event[settings.id_field], event[settings.label_field] = bare
    problems = {present[index]: problem for index, problem in failures.items()}
    if problems:
        present = [message for message in present if message not in problems]
    decoded = Decoded(events, present, problems, tombstones)
    places: list[Sequence] = [records.topics, records.partitions, records.offsets]
    return InputBatch(records, decoded, engine.prepare(events), *map(decoded.per_row, places))


def unusable_labels(batch: InputBatch, engine: Engine) -> dict[int, Problem]:
    events, settings = batch.events, engine.settings
    problems: dict[int, Problem] = {}
    if None in events.ids:
        no_id = Problem("bad_label", f"it has neither the field {settings.id_field!r} nor an event")
        pairs = enumerate(zip(events.ids, is_whole(batch).tolist(), strict=True))
        problems |= {row: no_id for row, (own, whole) in pairs if own is None and not whole}
    if None in events.labels:
        no_label = Problem("bad_label", f"its field {settings.label_field!r} is missing or blank")
        problems |= {row: no_label for row, name in enumerate(events.labels) if name is None}
    return problems | refused_classes(events.labels, engine) | events.bad_labels | events.refused


def name_whole_events(batch: InputBatch, source_of: Callable[[Partition], str]) -> None:
    """Give each that has no id one that no other message has, even in a recreated topic."""
    ids = batch.events.ids
    if None in ids:
        nameless = [row for row, own in enumerate(ids) if own is None]
        for partition, rows in batch.by_partition(nameless):
            source = source_of(partition)
            for row in rows:
                ids[row] = f"{source}/{batch.offsets[row]}"


def refused_classes(labels: Sequence[str | None], engine: Engine) -> dict[int, Problem]:
    """By row, in order."""
    names = list(dict.fromkeys(labels))
    if {None, *engine.model.classes}.issuperset(names):  # without waiting for a model that learns
        return {}
    with engine.model.lock:
        refused = engine.model.known.assign(names, by_name=True).refused
    if not refused:
        return {}
    problems = {names[at]: Problem("bad_label", reason) for at, reason in refused.items()}
    return {row: problems[name] for row, name in enumerate(labels) if name in problems}


def is_whole(batch: InputBatch) -> np.ndarray:
    """Which label messages hold an event: those with any field that the model would use."""
    rows = batch.events.unpacked.events.rows
    return rows["stop_value"] > rows["first_value"]


def brought_events(batch: InputBatch) -> Encoded:
    return _encode(items.BROUGHT, batch, Pieces.empty(len(batch.events)), _packed(batch))


def labels(batch: InputBatch, window: int) -> Encoded:
    records, per_row = batch.records, batch.decoded.per_row
    values = list(per_row(records.values))
    # Other fields may be ones that are to be ignored, and so must not be stored.
    for row in (batch.events.packed_sizes != _EMPTY_PACKED_SIZE).nonzero()[0].tolist():
        values[row] = None
    messages = zip(values, per_row(records.keys), per_row(records.headers), strict=True)
    details = np.empty(len(values), items.LABEL_DETAILS)
    details["window"], details["partition"] = window, as_array(batch.partitions)
    details["offset"] = as_array(batch.offsets)
    names = Pieces.of_texts([name or "" for name in batch.events.labels])
    return _encode(items.LABEL, batch, names, letters.bodies(messages), Pieces.of_table(details))


def _encode(kind: int, batch: InputBatch, *parts_after_id: Pieces) -> Encoded:
    ids = Pieces.of_texts(_ids(batch))
    timestamps = as_array(batch.decoded.per_row(batch.records.timestamps()))
    return Encoded(ids, items.encode(kind, timestamps, [ids, *parts_after_id]))


def _ids(batch: InputBatch) -> list[str]:
    """Those that the predictions carry."""
    ids = batch.events.ids
    kinds = set(map(type, ids))
    if kinds == {str}:
        return ids
    if kinds <= {str, int}:
        return list(map(str, ids))
    defaults = message_ids(batch.topics, batch.partitions, batch.offsets, batch.decoded.records)
    if kinds == {type(None)}:
        return defaults
    return [
        other if own is None else id_text(own) for own, other in zip(ids, defaults, strict=True)
    ]


def _packed(batch: InputBatch) -> Pieces:
    return Pieces.cut(batch.events.pack(np.arange(len(batch.events))), batch.events.packed_sizes)
