"""Puts a predicted batch into the outbox: predictions, routed originals and dead letters."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from stream_nb.kafka.batches.input_batch import InputBatch, pick
from stream_nb.kafka.batches.outbox import Outbox, source_of
from stream_nb.kafka.clients.base import Headers, Records
from stream_nb.pipeline.predictions import Predictions
from stream_nb.pipeline.problems import Problem
from stream_nb.pipeline.routing import Router


def publish_predictions(
    outbox: Outbox, topic: str, batch: InputBatch, predictions: Predictions
) -> None:
    """Each under its event's key, with its headers."""
    decoded, records = batch.decoded, batch.records
    values = predictions.messages(batch.topics, batch.partitions, batch.offsets, decoded.records)
    keys, headers = decoded.per_row(records.keys), decoded.per_row(records.headers)
    columns: list[Sequence] = [keys, headers, decoded.messages]
    if refused := batch.events.refused:
        rows = [row for row in range(len(keys)) if row not in refused]
        columns = [pick(column, rows) for column in columns]
    _publish(outbox, topic, records, values, *columns)


def forward_originals(
    outbox: Outbox, router: Router, batch: InputBatch, predictions: Predictions
) -> None:
    records = batch.records
    places = records.topics, records.partitions, records.offsets
    routed = router.route(batch.decoded, batch.events, predictions, *places)
    by_topic: dict[str, list[int]] = defaultdict(list)
    for index, topic in enumerate(routed.topics):
        by_topic[topic].append(index)
    for topic, indexes in by_topic.items():
        messages = pick(routed.messages, indexes)
        pairs = zip(pick(records.headers, messages), pick(routed.headers, indexes), strict=True)
        headers = [own + added if own else added for own, added in pairs]
        values, keys = pick(records.values, messages), pick(records.keys, messages)
        _publish(outbox, topic, records, values, keys, headers, messages)


def reject_messages(outbox: Outbox, batch: InputBatch) -> None:
    """Dead letters for what has no prediction."""
    for message, problem in batch.decoded.problems.items():
        outbox.dead_letter(batch.records, message, problem)
    reject_rows(outbox, batch, batch.events.refused)


def reject_rows(outbox: Outbox, batch: InputBatch, problems: Mapping[int, Problem]) -> None:
    for row, problem in problems.items():
        if batch.decoded.records is not None:
            problem = problem._replace(
                reason=f"record {batch.decoded.records[row]}: {problem.reason}"
            )
        outbox.dead_letter(batch.records, batch.decoded.messages[row], problem)


def _publish(
    outbox: Outbox,
    topic: str,
    records: Records,
    values: Sequence[bytes | None],
    keys: Sequence[bytes | None],
    headers: Sequence[Headers | None],
    messages: Sequence[int],
) -> None:
    if outbox.needs_key(topic):
        pairs = zip(keys, messages, strict=True)
        keys = [source_of(records, at).encode() if key is None else key for key, at in pairs]
    for index, problem in outbox.publish(topic, values, keys, headers).items():
        outbox.dead_letter(records, messages[index], problem)
