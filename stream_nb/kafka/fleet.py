"""Changes to a live service's model. Each is one journal entry, so all workers switch together."""

from contextlib import closing

import msgspec

from stream_nb.errors import SettingsError, SnapshotError
from stream_nb.kafka.batches.outbox import Outbox
from stream_nb.kafka.batches.transactions import Transactions
from stream_nb.kafka.clients.base import Client
from stream_nb.kafka.journal.entries import Base, Entry, Retune
from stream_nb.kafka.journal.fold import Fold
from stream_nb.kafka.journal.progress import Progress
from stream_nb.kafka.journal.replica import Replica
from stream_nb.kafka.settings import NameSettings
from stream_nb.kafka.snapshots.manifest import Manifest
from stream_nb.kafka.snapshots.store import SnapshotStore
from stream_nb.kafka.topics import ensure_topics, require_service, rules_of, state_topics
from stream_nb.model.core import Model
from stream_nb.model.settings import ModelSettings, differences


def current_fold(client: Client, names: NameSettings) -> Fold:
    """What every worker holds once it has read all that is committed now."""
    require_service(client, names)
    with closing(Replica(client, names)) as replica:
        replica.catch_up()
        return replica.fold


def stored_model(client: Client, names: NameSettings, snapshot_id: str) -> Model:
    require_service(client, names)
    return Model.from_bytes(SnapshotStore(client, names.snapshots).read_by_id(snapshot_id))


def import_model(
    client: Client, names: NameSettings, model: Model, *, adopt_settings: bool = False
) -> Manifest:
    """Make `model` the service's model. The service may be new, running or broken."""
    ensure_topics(client, state_topics(names))
    try:
        current: Model | None = current_fold(client, names).model
    except SnapshotError:  # it is new, or its model is lost
        current = None
    if current is not None and not adopt_settings:
        found = differences(model.settings, current.settings)
        if found:
            raise SettingsError(
                f"the snapshot's learning settings differ from those of the service {names.name}: "
                f"{'; '.join(found)}. Add --adopt-settings to change the service's as well"
            )
    store = SnapshotStore(client, names.snapshots)
    manifest = Manifest.new(model.version, Progress(journal_id=""), imported=True)
    manifest = store.write(manifest, model.freeze().parts())
    store.verify(manifest)
    _append(client, names, Base(model.settings, manifest.id))
    return manifest


def retune(client: Client, names: NameSettings, settings: ModelSettings) -> list[str]:
    """Change the learning settings and keep what was learned. Returns what changed."""
    model = current_fold(client, names).model
    before = msgspec.structs.asdict(model.settings)
    model.with_settings(settings)  # refuses here what the workers could only skip
    after = msgspec.structs.asdict(settings)
    changed = [f"{k}: {before[k]!r} -> {v!r}" for k, v in after.items() if v != before[k]]
    if changed:
        _append(client, names, Retune(settings))
    return changed


def _append(client: Client, names: NameSettings, entry: Entry) -> None:
    rules = {names.journal: rules_of(client, names.journal)}
    outbox = Outbox(names, rules)
    outbox.journal(entry)
    with closing(Transactions(client, names.name, rules)) as transactions:
        transactions.commit(outbox)
