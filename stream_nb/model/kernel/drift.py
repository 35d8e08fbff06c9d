"""Noticing that labels have become lastingly more surprising, by Page's CUSUM test.

The hard counts are then cleared, and learn the new situation as fast as a new model would. The
plain counts stay: their weights fall while they mislead, and rise again if the alarm was false.
"""

from stream_nb.model.kernel.compiled import inner, shared
from stream_nb.model.kernel.layout import Record

_USUAL_LABELS = 2000  # the usual surprise is an average over about this many
_SETTLING_LABELS = 200  # after a start; it also spaces out the passes over the cells
_TOLERANCE = 0.1
_ALARM = 15.0  # mistakes above the usual rate and the tolerance; chance all but never gets there


@inner
def watch(head: Record, surprise: float) -> None:
    head.calm_labels += 1
    if head.calm_labels > _SETTLING_LABELS:
        head.excess = max(0.0, head.excess + surprise - head.usual_surprise - _TOLERANCE)
    head.usual_surprise += (surprise - head.usual_surprise) / min(head.calm_labels, _USUAL_LABELS)


@shared
def has_drifted(head: Record) -> bool:
    return head.excess > _ALARM
