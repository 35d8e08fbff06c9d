"""The second half of the join: put what one pending partition yields into the transaction."""

from collections.abc import Iterator, Sequence

import msgspec
import numpy as np

from stream_nb.kafka.batches.lessons import ENTRY_BYTES, EVENT_OVERHEAD, cut_to_fit
from stream_nb.kafka.batches.outbox import DeadLetter
from stream_nb.kafka.batches.stage import Turn
from stream_nb.kafka.clients.base import Partition
from stream_nb.kafka.job import Job
from stream_nb.kafka.journal.entries import Correct, Learn, Position
from stream_nb.kafka.journal.fold import NOTHING_LEARNED
from stream_nb.kafka.late_labels.arrivals import refused_classes
from stream_nb.kafka.late_labels.forwarding import ENTRY_OVERHEAD
from stream_nb.kafka.late_labels.join import MOST_BYTES, Join
from stream_nb.kafka.late_labels.matching import Outcome
from stream_nb.kafka.late_labels.pending import Label
from stream_nb.pipeline.problems import Problem

_ID_CHARACTERS = 100
_EMPTY_EVENT = msgspec.msgpack.encode({})


class Delivery:
    """Two marks in the journal say how far any worker has delivered this partition.

    Up to them the join is only being rebuilt, and what it finds is dropped.
    """

    def __init__(self, turn: Turn, partition: Partition, join: Join, job: Job) -> None:
        self._turn = turn
        self._labels_topic = job.labels.labels
        self._room = turn.outbox.room(job.service.journal) - ENTRY_OVERHEAD
        self._source = turn.inputs.source(partition)
        self._offset = join.position - 1
        self.partition, self.join = partition, join
        self.outcomes: list[Outcome] = []

        joined, expired = f"joined:{self._source}", f"expired:{self._source}"
        done = {name: turn.fold.mark(name) for name in (joined, expired)}
        if done[joined] == NOTHING_LEARNED and join.committed_before:
            # The journal was lost and begun again. Only the group still knows what was delivered.
            done = {joined: (join.committed_before - 1, 0), expired: (join.committed_before, 0)}
        self._deliver(join.outcomes_after(done[joined][0]))
        self.expiry = join.expire(done[expired])
        for label in self.expiry.unmatched:
            self._reject(label, _unmatched(label))
        reached = {joined: (self._offset, 0), expired: self.expiry.position}
        self.marks: dict[str, Position] = {
            name: mark
            for name in reached
            if (mark := max(reached[name], done[name])) > turn.fold.mark(name)
        }

    def _deliver(self, outcomes: list[Outcome]) -> None:
        # Checked on the way in too, but the last free classes may have been taken since.
        engine = self._turn.fold.engine
        refused = refused_classes([each.label.name for each in outcomes], engine)
        for at, problem in refused.items():
            self._reject(outcomes[at].label, problem)
        if refused:
            outcomes = [each for at, each in enumerate(outcomes) if at not in refused]
        self.outcomes = outcomes
        if engine.settings.learn:
            for entry in self._entries():
                self._turn.outbox.journal(entry)

    def _entries(self) -> Iterator[Learn | Correct]:
        """Their positions are the last offset joined and a running number, so they only grow."""
        firsts = [each for each in self.outcomes if each.kind in ("matched", "whole_event")]
        yield from self._lessons(firsts)
        corrections = [each for each in self.outcomes if each.old is not None]
        if sum(len(each.event.packed) for each in corrections) > MOST_BYTES:
            corrections = _net(corrections)
        for number, each in enumerate(corrections, len(firsts)):
            if each.old is not None:
                yield Correct(
                    self._source,
                    offset=self._offset,
                    record=number,
                    old=each.old,
                    new=each.label.name,
                    event=each.event.packed,
                    old_event=self._old_event(each),
                )

    def _old_event(self, outcome: Outcome) -> bytes | None:
        """An empty one if the two do not fit in one entry: the old one then stays learned."""
        if outcome.old_event is None:
            return None
        size = len(outcome.old_event.packed) + len(outcome.event.packed)
        return outcome.old_event.packed if size <= self._room else _EMPTY_EVENT

    def _lessons(self, firsts: Sequence[Outcome]) -> Iterator[Learn]:
        labels = [each.label.name for each in firsts]
        events = [each.event.packed for each in firsts]
        sizes = list(map(len, events))
        longest = max((len(label.encode()) for label in set(labels)), default=0)
        costs = np.array(sizes, np.int64) + (longest + EVENT_OVERHEAD)
        for part in cut_to_fit(costs, min(ENTRY_BYTES, self._room)):
            records = list(range(part.start, part.stop))
            offsets = [self._offset] * len(records)
            packed = b"".join(events[part])
            yield Learn(self._source, offsets, records, labels[part], sizes[part], packed)

    def _reject(self, label: Label, problem: Problem) -> None:
        source = f"{self._labels_topic}/{label.partition}/{label.offset}"
        value = label.value or msgspec.json.encode({"id": label.id, "label": label.name})
        letter = DeadLetter(problem, source, value, label.key, label.headers)
        self._turn.outbox.dead_letters[source] = letter


def _net(corrections: list[Outcome]) -> list[Outcome]:
    """One for each event, from its first class to its last: every entry repeats the event."""
    by_event: dict[int, Outcome] = {}
    for each in corrections:
        first = by_event.get(each.event.address, each)
        by_event[each.event.address] = msgspec.structs.replace(first, label=each.label)
    return list(by_event.values())


def _unmatched(label: Label) -> Problem:
    return Problem(
        "unmatched_label",
        f"the label never found its event: none with the id {label.id[:_ID_CHARACTERS]!r} came "
        f"within {label.window / 1000:.10g} s of it; check id_field, or raise label_window",
    )
