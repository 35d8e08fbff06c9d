"""Which snapshots to keep, and how to trim the topic around them. Pure functions."""

from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple, TypeVar

from stream_nb.kafka.snapshots.manifest import Manifest

RECOVERY_SNAPSHOTS = 3
ROLLBACK_DAYS = 7
# An import is uploaded before the journal names it, so a young one may yet be needed.
IMPORT_GRACE_SECONDS = 3600

T = TypeVar("T")


class Trim(NamedTuple):
    move: list[Manifest]  # to write again at the end of the topic first
    before: int  # then everything before this offset can go


def kept_snapshots(
    manifests: Sequence[Manifest], recovery: Sequence[Manifest], now: float
) -> list[Manifest]:
    """The recovery snapshots (furthest first), the imports that they need, and the daily ones."""
    # Replaying from the oldest meets the `base` entries of the imports that came after it.
    bases = {m.progress.base for m in recovery} - {recovery[-1].progress.base}
    imports = [
        m
        for m in manifests
        if m.imported and (m.id in bases or now - m.created < IMPORT_GRACE_SECONDS)
    ]
    by_age = sorted(manifests, key=lambda m: (m.created, m.end_offset))
    daily = last_of_each_day((m.created_at.date(), m) for m in by_age if not m.imported)
    # Of several copies, the last written.
    by_place = sorted([*imports, *daily], key=lambda m: m.end_offset)
    return list({m.id: m for m in [*by_place, *recovery]}.values())


def plan_trim(kept: Sequence[Manifest], recovery: Sequence[Manifest], start: int) -> Trim:
    """Kafka deletes only a prefix, so an older snapshot that is kept has to move out of the way.

    Moving waits until it frees as much as it writes. That bounds the topic at about twice
    what is kept, and the writing at twice what the snapshots themselves take.
    """
    before = min(m.first_offset for m in recovery)
    in_the_way = [m for m in kept if m.first_offset < before]
    if before - start >= 2 * sum(m.chunks + 1 for m in in_the_way):
        return Trim(in_the_way, before)
    return Trim([], min(m.first_offset for m in kept))


def last_of_each_day(in_order: Iterable[tuple[Hashable, T]]) -> list[T]:
    """From (day, item) pairs: the latest day's, and those of a week's worth of days before it."""
    return list(dict(in_order).values())[-(ROLLBACK_DAYS + 1) :]
