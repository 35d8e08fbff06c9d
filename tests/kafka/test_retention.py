"""Which snapshots are kept, over simulated weeks."""

import random

import pytest
from msgspec.structs import replace

from stream_nb.kafka.journal.progress import Progress
from stream_nb.kafka.snapshots.manifest import Manifest, recovery_order
from stream_nb.kafka.snapshots.retention import kept_snapshots, plan_trim

HOUR, DAY = 3600, 86_400


def manifest(created, offset, base=None, **fields):
    progress = Progress(journal_id="j", offset=offset, base=base)
    defaults = {"id": str(created), "imported": False, "end_offset": offset}
    return Manifest(created=created, model_version=offset, progress=progress, **defaults | fields)


@pytest.mark.parametrize("seed", range(3))
def test_a_month_of_snapshots_stays_bounded_and_keeps_a_week(seed):
    rng, topic, start, end, written, now = random.Random(seed), [], 0, 0, 0, 0
    last_of_day = {}

    def append(new):
        nonlocal end
        topic.append(replace(new, first_offset=end, end_offset=end + new.chunks))
        end += new.chunks + 1

    while now < 30 * DAY:
        now += rng.randrange(1, 2 * HOUR)
        append(manifest(now, now, chunks=rng.randint(8, 9)))
        written += topic[-1].chunks + 1
        last_of_day[now // DAY] = str(now)
        recovery = recovery_order(topic, "j")[:3]
        plan = plan_trim(kept_snapshots(topic, recovery, now), recovery, start)
        for moved in plan.move:
            append(moved)
        start = plan.before
        topic[:] = [m for m in topic if m.first_offset >= start]

        wanted = {m.id for m in recovery} | set(list(last_of_day.values())[-8:])
        assert wanted <= {m.id for m in topic}
        assert end - start <= 2 * 10 * 10
    assert end <= 2 * written


def test_an_import_is_kept_while_a_recovery_may_replay_its_base():
    imported = manifest(0, 0, id="import", imported=True)
    folds = [manifest(DAY + n, n, base="import" if n > 1 else None) for n in range(1, 5)]

    def is_kept(recovery, now):
        return imported in kept_snapshots([imported, *folds], recovery[::-1], now)

    assert is_kept(folds[:3], 2 * DAY)
    assert not is_kept(folds[1:], 2 * DAY)
    assert is_kept(folds[1:], 60)  # its base may be yet to come
