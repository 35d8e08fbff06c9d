"""Chooses the topic that each original message is forwarded to, and the headers it gains."""

from collections.abc import Container, Sequence
from itertools import groupby
from operator import itemgetter
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, TypeVar

import msgspec
from msgspec import Meta

from stream_nb.errors import SettingsError
from stream_nb.model.labels import label_key, label_name
from stream_nb.pipeline.formats.decoder import Decoded
from stream_nb.pipeline.ids import id_text
from stream_nb.pipeline.topic_names import check_topic_name

# The command line imports this module for its settings, and --help must not wait for numba.
if TYPE_CHECKING:
    from stream_nb.pipeline.batch import Batch
    from stream_nb.pipeline.predictions import Predictions

Header = tuple[str, bytes]
Value = TypeVar("Value")

# All five are always added, so the last of each name is ours whatever the sender wrote.
ID, PREDICTION, CONFIDENCE, REASON, MODEL_VERSION = (
    f"stream_nb.{name}" for name in ("id", "prediction", "confidence", "reason", "model_version")
)


class RoutingSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Only topics written here are ever used: a label's text never names one."""

    routes: Annotated[
        dict[str, str], Meta(description="Class -> topic that gets the original message.")
    ] = {}
    route_thresholds: Annotated[
        dict[str, float], Meta(description="Class -> least confidence at which its route is taken.")
    ] = {}
    fallback_topic: Annotated[
        str | None, Meta(description="Gets every message that takes no route. Needed with routes.")
    ] = None

    def __post_init__(self) -> None:
        if self.routes and not self.fallback_topic:
            raise SettingsError(
                "routes need a fallback_topic, for unmapped classes and null predictions"
            )
        for topic in self.topics:
            check_topic_name("a route", topic)
        routed = _by_class(self.routes, "routes")
        for name, threshold in self.route_thresholds.items():
            if not 0 <= threshold <= 1:
                raise SettingsError(f"the threshold of {name!r} must be 0 to 1, not {threshold}")
        for name in _by_class(self.route_thresholds, "route_thresholds").keys() - routed.keys():
            raise SettingsError(f"route_thresholds names {name!r}, which has no route")

    @property
    def topics(self) -> list[str]:
        """Every topic that may be written to; empty when routing is off."""
        if not self.fallback_topic:
            return []
        return sorted({*self.routes.values(), self.fallback_topic})


class Routed(NamedTuple):
    """Parallel lists, in the order of the input."""

    messages: Sequence[int]  # positions in the polled batch
    topics: list[str]
    headers: list[list[Header]]  # to go after the message's own


class Router:
    def __init__(self, settings: RoutingSettings) -> None:
        assert settings.fallback_topic, "routing is off"
        self._fallback = settings.fallback_topic
        self._routes = _by_class(settings.routes, "routes")
        self._thresholds = _by_class(settings.route_thresholds, "route_thresholds")

    def route(
        self,
        decoded: Decoded,
        batch: "Batch",
        predictions: "Predictions",
        topics: Sequence[str],
        partitions: Sequence[int],
        offsets: Sequence[int],
    ) -> Routed:
        """Route every message but tombstones and dead letters. The last three are per message."""
        from stream_nb.pipeline.predictions import message_ids

        defaults = message_ids(topics, partitions, offsets)
        ids = _as_ids(batch.ids, decoded.per_row(defaults))
        rows = Routed(decoded.messages, *self._route_rows(predictions, ids))
        if decoded.records is None and not batch.refused:
            return rows
        chosen = self._per_message(rows, batch.refused)
        if decoded.records is not None:
            for message in decoded.empty:
                chosen[message] = self._undecided(b"no_records", b"")
            for message, (_, headers) in chosen.items():
                headers[0] = (ID, defaults[message].encode())
        messages = sorted(chosen)
        return Routed(messages, [chosen[m][0] for m in messages], [chosen[m][1] for m in messages])

    def _route_rows(
        self, predictions: "Predictions", ids: list[bytes]
    ) -> tuple[list[str], list[list[Header]]]:
        from stream_nb.pipeline.predictions import REASONS

        names = predictions.names()
        confidences = predictions.confidence.tolist()
        rules = {None: (self._fallback, 0.0)} | {
            name: (
                self._routes.get(label_key(name), self._fallback),
                self._thresholds.get(label_key(name), 0.0),
            )
            for name in filter(None, set(names))
        }
        topics = [
            topic if confidence >= least else self._fallback
            for (topic, least), confidence in zip(
                map(rules.__getitem__, names), confidences, strict=True
            )
        ]
        prediction_headers = {name: (PREDICTION, (name or "").encode()) for name in rules}
        reason_headers = [(REASON, (reason or "").encode()) for reason in REASONS]
        columns = zip(
            ids,
            map(prediction_headers.__getitem__, names),
            _as_digits(confidences),
            map(reason_headers.__getitem__, predictions.reasons.tolist()),
            _as_digits(predictions.versions.tolist()),
            strict=True,
        )
        return topics, [
            [(ID, id_), prediction, (CONFIDENCE, confidence), reason, (MODEL_VERSION, version)]
            for id_, prediction, confidence, reason, version in columns
        ]

    def _per_message(
        self, rows: Routed, refused: Container[int]
    ) -> dict[int, tuple[str, list[Header]]]:
        """A message is forwarded whole, so it takes a route only if all of its records do."""
        chosen = {}
        for message, members in groupby(enumerate(rows.messages), key=itemgetter(1)):
            group = [row for row, _ in members]
            predicted = [row for row in group if row not in refused]
            if not predicted:
                continue
            added = {row: dict(rows.headers[row]) for row in predicted}
            weakest = min(predicted, key=lambda row: float(added[row][CONFIDENCE]))
            topics = {rows.topics[row] for row in predicted}
            whole = len(predicted) == len(group)
            if whole and len({added[row][PREDICTION] for row in predicted}) == 1:
                chosen[message] = rows.topics[weakest], rows.headers[weakest]
            else:
                topic, headers = self._undecided(b"mixed", added[predicted[0]][MODEL_VERSION])
                chosen[message] = (topics.pop() if whole and len(topics) == 1 else topic), headers
        return chosen

    def _undecided(self, reason: bytes, version: bytes) -> tuple[str, list[Header]]:
        blanks = [(ID, b""), (PREDICTION, b""), (CONFIDENCE, b"")]
        return self._fallback, [*blanks, (REASON, reason), (MODEL_VERSION, version)]


def _by_class(table: dict[str, Value], setting: str) -> dict[str, Value]:
    """The table under each class's identity, so that `Spam` in settings matches ` spam`."""
    by_class: dict[str, Value] = {}
    for spelling, value in table.items():
        name = label_name(spelling)
        if name is None:
            raise SettingsError(f"{setting} has a blank class name")
        if label_key(name) in by_class:
            raise SettingsError(f"{setting} names the class {name!r} twice")
        by_class[label_key(name)] = value
    return by_class


def _as_ids(given: Sequence[Any], defaults: Sequence[str]) -> list[bytes]:
    """The id that feedback on each event must quote."""
    ids = [default if own is None else own for own, default in zip(given, defaults, strict=True)]
    return [each.encode() if type(each) is str else id_text(each).encode() for each in ids]


def _as_digits(numbers: list[float] | list[int]) -> list[bytes]:
    """One call formats the whole batch, in the digits that a prediction message would show."""
    if not numbers:
        return []
    return msgspec.json.encode(numbers)[1:-1].split(b",")
