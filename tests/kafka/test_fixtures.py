"""What earlier releases left in a service's topics must still open."""

import base64
import json
from contextlib import closing
from pathlib import Path

import pytest

from stream_nb.kafka.journal import entries
from stream_nb.kafka.journal.fold import Fold
from stream_nb.kafka.snapshots.store import SnapshotStore
from stream_nb.model.core import Model
from stream_nb.pipeline.settings import PipelineSettings
from tests.kafka.service import fold_offline

FIXTURES = Path(__file__).parent / "fixtures"


def recorded(path):
    rows = map(json.loads, path.read_text().splitlines())
    return [(r["offset"], base64.b64decode(r["key"]), base64.b64decode(r["value"])) for r in rows]


@pytest.mark.parametrize("folder", ["format-1"])
def test_a_recorded_journal_and_its_snapshots_give_the_model(service, folder):
    journal = recorded(FIXTURES / folder / "journal.jsonl")
    _, keys, values = zip(*recorded(FIXTURES / folder / "snapshots.jsonl"), strict=True)
    topic = service.kafka.topic()
    service.kafka.send(topic, values, keys)

    with closing(service.connect()) as client:
        store = SnapshotStore(client, topic)

        def load(snapshot_id):
            return Model.from_bytes(store.read_by_id(snapshot_id))

        manifests = store.manifests()
        assert [m.model_version for m in manifests] == [15, 10, 4, 3]
        replayed = fold_offline([value for *_, value in journal], load)
        restored = Fold(manifests[1].progress, load(manifests[1].id), load, PipelineSettings())
    for offset, _, value in journal:
        if offset >= restored.progress.offset:
            restored.apply(entries.decode(value))

    for fold in (replayed, restored):
        assert (fold.model.version, fold.progress.skipped) == (16, 0)
        assert sorted(fold.model.classes) == ["ham", "promo", "spam"]
        assert fold.model.settings.max_classes == 9
        assert fold.model.explain({"text": "cheap pills win prize"}).prediction == "spam"
        assert fold.model.explain({"text": "lunch meeting soon"}).prediction == "ham"
    assert replayed.progress.marks == restored.progress.marks
