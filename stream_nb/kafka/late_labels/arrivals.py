"""Turns input events, and messages of the labels topic, into items for the pending topic."""

from collections.abc import Callable, Sequence
from itertools import repeat
from typing import NamedTuple

from stream_nb.kafka.batches.input_batch import InputBatch, pick
from stream_nb.kafka.clients.base import Partition, Records
from stream_nb.kafka.late_labels import scoring
from stream_nb.kafka.late_labels.pending import Event, Label, encode_item
from stream_nb.pipeline.engine import Engine
from stream_nb.pipeline.formats.decoder import Decoded
from stream_nb.pipeline.formats.json_objects import decode_objects
from stream_nb.pipeline.ids import id_text
from stream_nb.pipeline.predictions import Predictions, message_ids
from stream_nb.pipeline.problems import Problem

_BARE_FIELDS = {"id", "label"}
_EMPTY_PACKED_SIZE = 1


class Items(NamedTuple):
    """One id and one encoded item for each of these rows of a batch."""

    rows: Sequence[int]
    ids: list[str]
    encoded: list[bytes]


def predicted_events(batch: InputBatch, predictions: Predictions, rows: Sequence[int]) -> Items:
    ids, inline = _ids(batch), list(batch.events.labels)
    for row in predictions.bad_labels:
        inline[row] = None
    published = scoring.tops(predictions), scoring.odds(predictions)
    events = list(map(Event, ids, _timestamps(batch), _packed(batch), *published, inline))
    return Items(rows, pick(ids, rows), list(map(encode_item, pick(events, rows))))


def read_labels(records: Records, engine: Engine) -> InputBatch:
    """Always JSON. `{"id": ..., "label": ...}` is understood whatever the input's fields are."""
    values, settings = records.values, engine.settings
    present = [message for message, value in enumerate(values) if value is not None]
    events, failures = decode_objects(pick(values, present))
    if (settings.id_field, settings.label_field) != ("id", "label"):
        for event in events:
            if event.keys() == _BARE_FIELDS:
                bare = event.pop("id"), event.pop("label")
                event[settings.id_field], event[settings.label_field] = bare
    problems = {present[index]: problem for index, problem in failures.items()}
    decoded = Decoded(
        events,
        [message for message in present if message not in problems] if problems else present,
        problems,
        tombstones=[message for message, value in enumerate(values) if value is None],
    )
    places = [
        pick(c, decoded.messages) for c in (records.topics, records.partitions, records.offsets)
    ]
    return InputBatch(records, decoded, engine.prepare(events), *places)


def unusable_labels(batch: InputBatch, engine: Engine) -> dict[int, Problem]:
    events, settings = batch.events, engine.settings
    problems: dict[int, Problem] = {}
    if None in events.ids:
        no_id = Problem("bad_label", f"it has neither the field {settings.id_field!r} nor an event")
        pairs = enumerate(zip(events.ids, _is_whole(batch), strict=True))
        problems |= {row: no_id for row, (own, is_whole) in pairs if own is None and not is_whole}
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
    with engine.model.lock:
        refused = engine.model.known.assign(labels, by_name=True).refused
    return {row: Problem("bad_label", reason) for row, reason in refused.items()}


def brought_events(batch: InputBatch, rows: Sequence[int]) -> Items:
    """The events that label messages hold: those with any field that the model would use."""
    is_whole = _is_whole(batch)
    rows = [row for row in rows if is_whole[row]]
    if not rows:
        return Items([], [], [])
    ids, times, packed = (pick(column(batch), rows) for column in (_ids, _timestamps, _packed))
    nothing = repeat(None)
    events = map(Event, ids, times, packed, nothing, nothing, nothing)
    return Items(rows, ids, list(map(encode_item, events)))


def labels(batch: InputBatch, window: int, rows: Sequence[int]) -> Items:
    records, ids = batch.records, _ids(batch)
    values, keys, headers = (
        pick(column, batch.decoded.messages)
        for column in (records.values, records.keys, records.headers)
    )
    # Other fields may be ones that are to be ignored, and so must not be stored.
    for row in (batch.events.packed_sizes != _EMPTY_PACKED_SIZE).nonzero()[0].tolist():
        values[row] = None
    places = _timestamps(batch), batch.partitions, batch.offsets
    names: list = batch.events.labels
    items = list(map(Label, ids, *places, names, repeat(window), values, keys, headers))
    return Items(rows, pick(ids, rows), list(map(encode_item, pick(items, rows))))


def _is_whole(batch: InputBatch) -> list[bool]:
    rows = batch.events.unpacked.events.rows
    return (rows["stop_value"] > rows["first_value"]).tolist()


def _ids(batch: InputBatch) -> list[str]:
    """Those that the predictions carry."""
    ids = batch.events.ids
    kinds = set(map(type, ids))
    if kinds <= {str, int}:
        return list(map(str, ids))
    defaults = message_ids(batch.topics, batch.partitions, batch.offsets, batch.decoded.records)
    if kinds == {type(None)}:
        return defaults
    return [
        other if own is None else id_text(own) for own, other in zip(ids, defaults, strict=True)
    ]


def _timestamps(batch: InputBatch) -> Sequence[int]:
    return batch.decoded.per_row(batch.records.timestamps())


def _packed(batch: InputBatch) -> list[bytes]:
    whole = batch.events.pack(range(len(batch.events)))
    stops = batch.events.packed_sizes.cumsum().tolist()
    return list(map(whole.__getitem__, map(slice, [0, *stops], stops)))
