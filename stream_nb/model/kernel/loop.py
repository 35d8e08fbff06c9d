"""The one loop: tokenise, predict and learn, event by event over a batch."""

from stream_nb.model.kernel import clues, drift, scoring, tables, weighted
from stream_nb.model.kernel.compiled import Entry, inner
from stream_nb.model.kernel.counting import count_example
from stream_nb.model.kernel.features import extract
from stream_nb.model.kernel.layout import (
    NO_LABEL,
    NOTHING,
    WEIGHTED,
    Events,
    Features,
    Job,
    State,
    Work,
)
from stream_nb.model.kernel.lookup import look_up

# Why the loop stopped. Compiled code cannot allocate, so Python does that and calls it again.
DONE, NEEDS_ROOM, NEEDS_SCRATCH, NEEDS_UPKEEP = range(4)
LARGEST_UNIT = 2.0**32
_FEATURES_AT_A_TIME = 400  # few enough to stay in the nearest cache


@inner
def _work_on(scratch: Work, features: Features, event: int) -> Work:
    groups = features.groups[features.group_edges[event] : features.group_edges[event + 1]]
    _, _, places, tally, needs, evidence, lanes = scratch
    return Work(groups, features.found, places, tally, needs, evidence, lanes)


@inner
def _learn(state: State, work: Work, events: Events, label: int, weight: float) -> None:
    """Learn an example that was just scored, or unlearn one if its weight is negative."""
    head, surprise = state.head[0], 0.0
    if weight < 0:
        state.classes[label].mixed = tables.reduced(state.classes[label].mixed, -weight)
    else:
        if state.rules[0].scoring == WEIGHTED:
            surprise = weighted.learn_from_prediction(state, work, label, weight)
            drift.watch(head, surprise)
        head.classes = max(head.classes, label + 1)
        head.version += 1
        head.unit *= state.rules[0].unit_growth
    plain = weight * head.unit
    count_example(state, work, events, label, plain, plain * surprise)


@inner
def _needs_upkeep(state: State) -> bool:
    head, limit = state.head[0], state.rules[0].byte_limit
    crowded = tables.too_many_features(head, limit) or tables.too_many_fields(head, limit)
    return crowded or head.unit > LARGEST_UNIT or drift.has_drifted(head)


@Entry
def run(
    state: State, scratch: Work, features: Features, events: Events, job: Job, start: int,
    is_extracted: bool,
) -> tuple[int, int]:  # fmt: skip
    """Work from row `start`, and return where it stopped and why.

    If `is_extracted`, it works on the events in `features` only. Otherwise it fills that itself.
    """
    made = features.made[0]
    stop = made.stop_row if is_extracted else len(events.rows)
    for row in range(start, stop):
        if not is_extracted and row in (start, made.stop_row):
            extract(state.rules[0].scoring, features, events, row, _FEATURES_AT_A_TIME)
        label = job.labels[row]
        weight = job.weights[row] if len(job.weights) else 1.0
        learns = label != NO_LABEL and weight != 0
        if not learns and job.output == NOTHING:
            continue
        work = _work_on(scratch, features, row - made.first_row)
        work.tally[0].label = label
        look_up(state, work, events)
        if not scoring.choose_groups(state, work):
            return row, NEEDS_SCRATCH
        if learns and not tables.has_room(state, work, events, label):
            return row, NEEDS_ROOM
        classes = state.head[0].classes
        if classes and (job.output != NOTHING or state.rules[0].scoring == WEIGHTED):
            scoring.score(state, work)
        if job.output != NOTHING:
            answer, out = job.answers[row], job.outputs[row]
            scoring.give_answer(state, work, job.output, answer, out)
            if job.clues.shape[1] and classes > 1:
                clues.collect(state, work, events, out, answer.best, job.clues[row])
        if learns:
            _learn(state, work, events, label, weight)
            if _needs_upkeep(state):
                return row + 1, NEEDS_UPKEEP
    return stop, DONE
