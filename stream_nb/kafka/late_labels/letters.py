"""Keeps a label's message with it, and makes its dead letter from that."""

from collections.abc import Iterable

import msgspec

from stream_nb.kafka.batches.outbox import DeadLetter
from stream_nb.kafka.clients.base import Headers
from stream_nb.kafka.late_labels.items import BODY, DETAILS, ID, LABEL_DETAILS, NAME, Items
from stream_nb.kafka.late_labels.pieces import Pieces
from stream_nb.pipeline.problems import Problem

Message = tuple[bytes | None, bytes | None, Headers | None]  # value, key, headers

_ID_CHARACTERS = 100
_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Message).decode


def bodies(messages: Iterable[Message]) -> Pieces:
    return Pieces.of(list(map(_encode, messages)))


def dead_letters(
    labels: Items, topic: str, problems: Iterable[Problem] | None = None
) -> dict[str, DeadLetter]:
    """By source. Without `problems`, these are labels that never found their event."""
    ids, details = labels.part(ID).texts(), labels.part(DETAILS).table(LABEL_DETAILS)
    problems = problems or map(_unmatched, ids, details["window"].tolist())
    columns = labels.part(NAME).texts(), labels.part(BODY).strings(), details.tolist(), problems
    letters = {}
    for id, name, body, (_, partition, offset), problem in zip(ids, *columns, strict=True):
        source = f"{topic}/{partition}/{offset}"
        value, key, headers = _message(body)
        value = value or msgspec.json.encode({"id": id, "label": name})
        letters[source] = DeadLetter(problem, source, value, key, headers)
    return letters


def _message(body: bytes) -> Message:
    try:
        return _decode(body)
    except ValueError:  # another program wrote it
        return None, None, None


def _unmatched(id: str, window: int) -> Problem:
    return Problem(
        "unmatched_label",
        f"the label never found its event: none with the id {id[:_ID_CHARACTERS]!r} came "
        f"within {window / 1000:.10g} s of it; check id_field, or raise label_window",
    )
