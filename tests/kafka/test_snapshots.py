"""Snapshots on the real broker: restoring, damage, trimming, and a crash at each step."""

import signal
from contextlib import closing

import pytest

from stream_nb.errors import NewerFormatError, SnapshotError
from stream_nb.kafka.clients.base import Partition, Records
from stream_nb.kafka.clients.errors import AccessError
from stream_nb.kafka.journal import entries
from stream_nb.kafka.journal.progress import Progress
from stream_nb.kafka.snapshots import manifest as manifest_format
from stream_nb.kafka.snapshots.manifest import Manifest
from stream_nb.kafka.snapshots.store import SnapshotStore
from stream_nb.model.core import Model
from tests.kafka.crashing import SNAPSHOT_CRASHES
from tests.kafka.faults import Gate, Intercepted
from tests.kafka.service import labelled, offline
from tests.support.kafka import wait_for


def snapshot_rounds(service, rounds, first=0, **settings):
    """Each round is ten labels and a snapshot of them. Returns the next event's number."""
    running = service.start(snapshot_interval=0.01, **settings)
    for start in range(first, first + 10 * rounds, 10):
        before = running.metrics.snapshot_at
        service.feed(running, labelled(10, start))
        service.wait_for(lambda before=before: running.metrics.snapshot_at != before)
    running.stop()
    return first + 10 * rounds


def assert_holds(service, count):
    assert service.model().digest() == offline(labelled(count))[1].digest()


def damaging(damage):
    """Hooks that pass each chunk of a snapshot through `damage`."""

    def send(call, topic, values, keys=None, *args, **kwargs):
        if topic.endswith(".snapshots") and not keys[0].endswith(b"/manifest"):
            values = damage(values[0])
            keys = keys[: len(values)]
        call(topic, values, keys, *args, **kwargs)

    return {"producer.send": send}


def flip_a_bit(chunk):
    return [chunk[:100] + bytes([chunk[100] ^ 1]) + chunk[101:]]


def test_one_label_at_offset_zero_survives_a_restart(either_service, caplog):
    caplog.set_level("INFO", "stream_nb")
    either_service.send(labelled(1))
    either_service.drain()
    either_service.kafka.admin.delete_groups([either_service.name])
    assert either_service.drain().version == 1
    assert "restored the snapshot" in caplog.text
    assert [m.model_version for m in either_service.manifests()] == [1]


@pytest.mark.parametrize("damage", [flip_a_bit, lambda chunk: [chunk[:-1]], lambda chunk: []])
def test_a_damaged_newest_snapshot_loses_nothing(service, damage, caplog):
    count = snapshot_rounds(service, 4)
    assert service.span(service.names.journal).start > 0
    service.send(labelled(10, count))
    service.drain(Intercepted(service.connect(), damaging(damage)))
    assert_holds(service, count + 10)
    assert f"passing over the snapshot {service.manifests()[0].id}" in caplog.text


def test_the_journal_is_not_trimmed_for_snapshots_that_do_not_read_back(service):
    client = Intercepted(service.connect(), damaging(flip_a_bit))
    count = snapshot_rounds(service, 4, client=client)
    assert service.span(service.names.journal).start == 0
    assert_holds(service, count)


def test_both_topics_and_the_folder_stay_bounded_and_a_week_is_kept(new_service, tmp_path):
    service = new_service("kafka-python")  # the crash tests below trim with the other client
    count = snapshot_rounds(service, 1)
    for days in range(9, 0, -1):
        service.backdate_snapshot(days)
    (tmp_path / "notes.txt").write_text("not ours")
    count = snapshot_rounds(service, 16, count, snapshot_dir=str(tmp_path))

    manifests = service.manifests()
    daily = {m.id for m in manifests if "days" in m.id}
    assert {f"{days}-days-ago" for days in range(1, 7)} <= daily  # six if midnight has just passed
    assert not daily & {"8-days-ago", "9-days-ago"}
    assert len(manifests) <= 2 * (7 + 3)
    offsets = sorted({m.progress.offset for m in manifests})
    assert service.span(service.names.journal).start == offsets[-3]
    assert_holds(service, count)

    files = sorted(tmp_path.glob("*.snapshot"))
    assert len(files) in (3, 4)
    assert Model.load(files[-1]).version == count
    assert (tmp_path / "notes.txt").exists()


def test_a_large_model_is_copied_into_room_made_beforehand(service, monkeypatch):
    monkeypatch.setattr("stream_nb.kafka.snapshots.writer._QUICKLY_COPIED_BYTES", 0)
    assert_holds(service, snapshot_rounds(service, 4))
    assert service.span(service.names.journal).start > 0  # so the model came from a snapshot


def test_journal_growth_brings_a_snapshot_forward(service):
    running = service.start(snapshot_growth="20 kB")
    service.feed(running, labelled(10))
    assert running.metrics.snapshot_at is None
    service.feed(running, labelled(1000, 10))
    service.wait_for(lambda: running.metrics.snapshot_at)


def test_a_worker_that_is_always_ahead_of_its_journal_still_snapshots(service):
    allowance, hooks = [0], {}

    def one_entry_behind(call, timeout, **bounds):
        if bounds:  # a reader of the snapshot topic
            return call(timeout, **bounds)
        records = call(timeout, 1) if allowance[0] > 1 else Records()
        allowance[0] -= len(records)
        return records

    def commit(call, *args):
        call(*args)
        allowance[0] += 1

    running = service.start(Intercepted(service.connect(), hooks), snapshot_growth=2000)
    service.wait_for(lambda: running.metrics.is_ready)
    hooks |= {"reader.poll": one_entry_behind, "producer.commit": commit}
    for count in range(10, 300, 10):
        service.feed(running, labelled(10, count - 10))
        if running.metrics.snapshot_at:
            break
    assert running.metrics.snapshot_at
    hooks.clear()
    assert_holds(service, count)


def test_predictions_go_on_during_an_upload_and_after_a_failed_trim(service, caplog):
    gate = Gate()

    def forbidden(*args):
        raise AccessError("a permission is missing")

    hooks = {"producer.flush": gate, "client.delete_records": forbidden}
    running = service.start(Intercepted(service.connect(), hooks), snapshot_interval=0.01)
    service.feed(running, labelled(10))
    service.wait_for(gate.reached.is_set)
    service.feed(running, labelled(10, 10))
    gate.open()
    count = 20
    while "could not trim" not in caplog.text:
        service.feed(running, labelled(10, count))
        count += 10
    running.stop()
    service.assert_exactly_once(labelled(count))


@pytest.mark.parametrize("step", [*SNAPSHOT_CRASHES, "file written but not renamed"])
def test_a_crash_at_each_step_loses_nothing(service, start_worker, tmp_path, step):
    count = snapshot_rounds(service, 2)
    yesterday = service.backdate_snapshot(1)
    settings = {"snapshot_interval": 0.01, "snapshot_dir": str(tmp_path)}
    crashing = start_worker(
        **service.flags, **settings, module="tests.kafka.crashing", env={"FAULT": step}
    )
    crashing.wait_for_output("assigned")
    while crashing.running:
        service.send(labelled(10, count))
        count += 10
    assert crashing.wait() == -signal.SIGKILL, crashing.output

    service.send(labelled(10, count))
    service.drain(**settings)
    service.assert_exactly_once(labelled(count + 10))
    assert_holds(service, count + 10)
    with closing(service.connect()) as client:
        kept = SnapshotStore(client, service.names.snapshots).read_by_id(yesterday.id)
    assert Model.from_bytes(kept).version == yesterday.model_version
    assert all(Model.load(path) for path in tmp_path.iterdir())


def test_a_trimmed_journal_with_no_snapshot_is_fatal(service):
    snapshot_rounds(service, 4)
    topic = service.names.snapshots
    with closing(service.connect()) as client:
        client.delete_records(Partition(topic, 0), service.span(topic).end)
    with pytest.raises(SnapshotError, match="is trimmed and no snapshot is usable"):
        service.drain()


def test_a_lost_journal_is_never_a_silent_fresh_start(service, tmp_path):
    def delete(topic):
        service.kafka.admin.delete_topics([topic])
        wait_for(lambda: topic not in service.kafka.admin.list_topics())

    snapshot_rounds(service, 1, snapshot_dir=str(tmp_path))
    delete(service.names.journal)
    with pytest.raises(SnapshotError, match="recreated after snapshots were made"):
        service.drain()
    delete(service.names.snapshots)
    with pytest.raises(SnapshotError, match="holds an earlier model"):
        service.drain(snapshot_dir=str(tmp_path))


def test_a_snapshot_of_a_newer_format_is_refused(service, monkeypatch):
    snapshot_rounds(service, 1)
    with monkeypatch.context() as patch:
        patch.setattr(manifest_format, "FRAME", manifest_format.FRAME._replace(version=2))
        service.backdate_snapshot(0)
    with pytest.raises(NewerFormatError, match="has format 2, and this release reads up to 1"):
        service.drain()


def test_a_journal_entry_of_a_newer_format_stops_a_worker_and_junk_does_not(service):
    running = service.start()
    service.feed(running, labelled(10))
    service.kafka.send(service.names.journal, [b"junk", None], [None, b"key"])
    service.wait_for(lambda: running.metrics.totals["skipped_labels"] == 2)
    service.kafka.send(service.names.journal, [entries.FRAME._replace(version=2).wrap(b"")])
    with pytest.raises(NewerFormatError, match="journal has format 2"):
        running.join()


def test_the_store_finds_snapshots_among_torn_and_interleaved_ones(either_service):
    kafka, progress = either_service.kafka, Progress(journal_id="j")
    topic = kafka.topic(1, {"max.message.bytes": "2000"})
    contents = {}

    def write(store, size, midway=lambda: None):
        manifest, data = Manifest.new(size, progress), bytes([size % 251]) * size

        def parts():
            yield data[: size // 2]
            midway()
            yield data[size // 2 :]

        contents[store.write(manifest, parts()).id] = data

    with closing(either_service.connect()) as client:
        store = SnapshotStore(client, topic)
        write(store, 30_000)
        kafka.send(topic, [b"torn"] * 9, [b"torn/%d" % n for n in range(9)])
        write(store, 70_000, midway=lambda: write(store, 10))
        write(store, 1800)
        kafka.send(topic, [b"damaged", None], [b"x/manifest", b"y/manifest"])
        assert {m.id: store.read(m) for m in store.manifests()} == contents


def test_a_sole_worker_cannot_outrun_its_snapshots_for_long(service):
    def only_when_waited_for(call, timeout, *bounds, **named):
        return call(timeout, *bounds, **named) if timeout else Records()

    client = Intercepted(service.connect(), {"reader.poll": only_when_waited_for})
    service.send(labelled(100))
    running = service.start(client, batch_size=1, snapshot_growth=2000)
    service.wait_for(lambda: running.metrics.snapshot_at)
