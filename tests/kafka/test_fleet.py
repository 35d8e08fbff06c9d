"""`stream-nb snapshot`: seeding, rolling back and retuning a service."""

import json
from contextlib import closing

import pytest

from stream_nb.cli.main import main
from stream_nb.errors import SettingsError
from stream_nb.kafka import fleet
from stream_nb.kafka.clients.base import Partition
from stream_nb.model.core import Model
from stream_nb.model.settings import ModelSettings
from tests.kafka.faults import Intercepted
from tests.kafka.service import labelled, offline, without_source
from tests.support.processes import flags


@pytest.fixture
def snapshot(capsys, monkeypatch):
    """Runs the command in this process, and returns all that it printed."""
    monkeypatch.setattr("stream_nb.cli.snapshot.configure_logs", lambda settings: None)

    def run(service, *arguments, status=0, **settings):
        servers, client = service.kafka.bootstrap_servers, service.client_name
        given = flags(name=service.name, bootstrap_servers=servers, client=client, **settings)
        with pytest.raises(SystemExit) as ended:
            main(["snapshot", *map(str, arguments), *given])
        printed = "".join(capsys.readouterr())
        assert ended.value.code == status, printed
        return printed

    return run


def trained(path, count, **settings):
    offline(labelled(count), Model(ModelSettings(**settings)))[1].save(path)
    return path


def test_a_new_service_is_seeded_from_a_file_and_exported(either_service, snapshot, tmp_path):
    service = either_service
    assert "no service named" in snapshot(service, "list", status=1)
    snapshot(service, "import", trained(tmp_path / "seed", 50))
    service.send(labelled(20, first=50))
    service.drain()
    expected, expected_model = offline(labelled(70))
    assert without_source(service.predictions()) == expected[50:]

    seed, own = json.loads(snapshot(service, "list", "--json"))
    assert (seed["model_version"], seed["journal_offset"], own["model_version"]) == (50, None, 70)
    assert own["id"] in snapshot(service, "list")
    snapshot(service, "export", tmp_path / "now")
    snapshot(service, "export", tmp_path / "then", id=seed["id"])
    assert Model.load(tmp_path / "now").digest() == expected_model.digest()
    assert Model.load(tmp_path / "then").version == 50
    assert "not in the topic" in snapshot(service, "export", tmp_path / "x", id="typo", status=1)


def test_a_running_fleet_rolls_back_to_yesterday(new_service, snapshot):
    service = new_service(partitions=2)
    service.send(labelled(30), partition=0)
    good = service.drain().worker.model.digest()
    yesterday = service.backdate_snapshot(1)
    workers = [service.start(), service.start(service.connect("kafka-python"))]
    service.feed(workers[0], [{**event, "label": "wrong"} for event in labelled(20, first=30)])

    snapshot(service, "import", id=yesterday.id)
    service.wait_for(lambda: all(w.version == 30 for w in workers))
    assert {running.worker.model.digest() for running in workers} == {good}
    service.feed(workers[0], labelled(10, first=50))
    assert {running.stop().digest() for running in workers} == {service.model().digest()}

    # The bad labels stay unlearned even if the input is read again.
    service.kafka.admin.delete_groups([service.name])
    assert sorted(service.drain().worker.model.classes) == ["ham", "spam"]


def test_an_import_in_the_middle_of_a_sole_workers_batch_comes_first(service):
    def import_then_commit(call, *args):
        if running.version == 10:
            with closing(service.connect()) as client:
                fleet.import_model(client, service.names, offline(labelled(50, first=100))[1])
        call(*args)

    hooks = {}
    running = service.start(Intercepted(service.connect(), hooks))
    service.wait_for(lambda: running.metrics.is_ready)
    hooks["producer.begin"] = import_then_commit
    service.send(labelled(10))
    service.wait_for(lambda: running.version == 60)
    assert running.stop().digest() == offline(labelled(50, first=100) + labelled(10))[1].digest()


def test_a_snapshot_with_other_settings_is_refused_unless_adopted(service, snapshot, tmp_path):
    running = service.start()
    service.feed(running, labelled(10))
    other = trained(tmp_path / "other", 50, fields={"links": "ignore"})
    assert "fields is" in snapshot(service, "import", other, status=1)
    assert service.model().version == 10

    snapshot(service, "import", other, "--adopt-settings")
    service.wait_for(lambda: running.version == 50)
    service.feed(running, labelled(10, first=50))
    assert (
        running.stop().digest()
        == Model.load(trained(tmp_path / "all", 60, fields={"links": "ignore"})).digest()
    )
    with pytest.raises(SettingsError, match="fields is"):
        service.drain()


def test_a_learning_setting_changes_on_a_live_service(service, snapshot, caplog):
    old = service.start()
    service.feed(old, labelled(20))
    assert "half_life: None -> 500.0" in snapshot(service, "retune", half_life=500)
    service.wait_for(lambda: "this worker follows" in caplog.text)
    service.feed(old, labelled(20, first=20))
    new = service.start(half_life=500.0)
    service.wait_for(lambda: new.metrics.is_ready)
    old.stop()
    service.feed(new, labelled(20, first=40))

    retuned = offline(labelled(20))[1].with_settings(ModelSettings(half_life=500.0))
    assert new.stop().digest() == offline(labelled(40, first=20), retuned)[1].digest()
    service.assert_exactly_once(labelled(60))
    assert "scoring is" in snapshot(service, "retune", scoring="textbook", status=1)


def test_an_import_mends_a_service_whose_state_is_lost(service, snapshot, tmp_path):
    snapshot(service, "import", trained(tmp_path / "seed", 50))
    topic = service.names.snapshots
    with closing(service.connect()) as client:
        client.delete_records(Partition(topic, 0), service.span(topic).end)
    assert "the imported model is lost" in snapshot(service, "export", tmp_path / "x", status=1)
    snapshot(service, "import", tmp_path / "seed")
    assert service.drain().version == 50
