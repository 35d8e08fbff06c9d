"""The second half of the join: put what one pending partition yields into the transaction."""

from collections.abc import Iterator, Sequence

import msgspec
import numpy as np

from stream_nb.kafka.batches.lessons import ENTRY_BYTES, EVENT_OVERHEAD, cut_to_fit
from stream_nb.kafka.batches.stage import Turn
from stream_nb.kafka.clients.base import Partition
from stream_nb.kafka.job import Job
from stream_nb.kafka.journal.entries import Correct, Learn, Position
from stream_nb.kafka.journal.fold import NOTHING_LEARNED
from stream_nb.kafka.late_labels.arrivals import refused_classes
from stream_nb.kafka.late_labels.forwarding import ENTRY_OVERHEAD
from stream_nb.kafka.late_labels.items import BODY, NAME
from stream_nb.kafka.late_labels.join import MOST_BYTES, Join
from stream_nb.kafka.late_labels.letters import dead_letters
from stream_nb.kafka.late_labels.matching import Outcome
from stream_nb.kafka.late_labels.outcomes import Outcomes

_EMPTY_EVENT = msgspec.msgpack.encode({})


class Delivery:
    """Two marks in the journal say how far any worker has delivered this partition.

    Up to them the join is only being rebuilt, and what it finds is dropped.
    """

    def __init__(self, turn: Turn, partition: Partition, join: Join, job: Job) -> None:
        assert job.labels.labels
        self._turn = turn
        self._labels_topic = job.labels.labels
        self._room = turn.outbox.room(job.service.journal) - ENTRY_OVERHEAD
        self._source = turn.inputs.source(partition)
        self._offset = join.position - 1
        self.partition, self.join = partition, join

        joined, expired = f"joined:{self._source}", f"expired:{self._source}"
        done = {name: turn.fold.mark(name) for name in (joined, expired)}
        if done[joined] == NOTHING_LEARNED and join.committed_before:
            # The journal was lost and begun again. Only the group still knows what was delivered.
            done = {joined: (join.committed_before - 1, 0), expired: (join.committed_before, 0)}
        fresh = join.outcomes_after(done[joined][0])
        self.outcomes = self._deliver(fresh) if fresh else None
        self.expiry = join.expire(done[expired])
        if self.expiry.unmatched:
            turn.outbox.dead_letters |= dead_letters(self.expiry.unmatched, self._labels_topic)
        reached = {joined: (self._offset, 0), expired: self.expiry.position}
        self.marks: dict[str, Position] = {
            name: mark
            for name in reached
            if (mark := max(reached[name], done[name])) > turn.fold.mark(name)
        }

    def _deliver(self, outcomes: Outcomes) -> Outcomes:
        """Returns those that could be used."""
        # Checked on the way in too, but the last free classes may have been taken since.
        engine, outbox = self._turn.fold.engine, self._turn.outbox
        if refused := refused_classes(outcomes.names, engine):
            is_refused = np.isin(np.arange(len(outcomes)), list(refused))
            labels, outcomes = outcomes.labels[is_refused], outcomes[~is_refused]
            outbox.dead_letters |= dead_letters(labels, self._labels_topic, refused.values())
        if engine.settings.learn:
            for entry in self._entries(outcomes):
                outbox.journal(entry)
        return outcomes

    def _entries(self, outcomes: Outcomes) -> Iterator[Learn | Correct]:
        """Their positions are the last offset joined and a running number, so they only grow."""
        firsts, corrections = outcomes.firsts, outcomes.corrections
        yield from self._lessons(firsts)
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

    def _lessons(self, firsts: Outcomes) -> Iterator[Learn]:
        events = firsts.events.part(BODY)
        longest = firsts.labels.part(NAME).sizes.max(initial=0)
        costs = events.sizes + (longest + EVENT_OVERHEAD)
        for part in cut_to_fit(costs, min(ENTRY_BYTES, self._room)):
            records = list(range(part.start, part.stop))
            offsets = [self._offset] * len(records)
            labels, sizes = firsts.names[part], events.sizes[part].tolist()
            yield Learn(self._source, offsets, records, labels, sizes, events[part].joined())


def _net(corrections: Sequence[Outcome]) -> list[Outcome]:
    """One for each event, from its first class to its last: every entry repeats the event."""
    by_event: dict[int, Outcome] = {}
    for each in corrections:
        first = by_event.get(each.event.address, each)
        by_event[each.event.address] = msgspec.structs.replace(first, label=each.label)
    return list(by_event.values())
