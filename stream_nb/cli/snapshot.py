"""`stream-nb snapshot`: list, export, import and retune a service's model."""

import json
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from stream_nb.cli.logs import LogSettings, configure_logs
from stream_nb.cli.models import warm_up
from stream_nb.cli.run import ConfigArgument
from stream_nb.cli.settings import Settings, takes_settings
from stream_nb.cli.terminal import JsonOption, printable, say
from stream_nb.errors import SettingsError, SnapshotError
from stream_nb.kafka.clients.base import Client
from stream_nb.kafka.clients.connect import connect
from stream_nb.kafka.clients.settings import ConnectionSettings
from stream_nb.kafka.settings import NameSettings
from stream_nb.kafka.snapshots.store import SnapshotStore
from stream_nb.kafka.topics import require_service
from stream_nb.model.settings import ModelSettings

app = typer.Typer(no_args_is_help=True, help="Save, seed, roll back or retune a service's model.")

SnapshotId = Annotated[str | None, typer.Option("--id", help="An id from `snapshot list`.")]


@app.command("list")
@takes_settings(ConnectionSettings, NameSettings)
def list_snapshots(settings: Settings, as_json: JsonOption = False) -> None:
    """Show the snapshots that the service keeps, oldest first."""
    with _service(settings) as (client, names):
        require_service(client, names)
        manifests = {m.id: m for m in SnapshotStore(client, names.snapshots).manifests()}
    rows: list[dict[str, Any]] = [
        {
            "id": m.id,
            "created": m.created_at.isoformat(timespec="seconds"),
            "model_version": m.model_version,
            "journal_offset": None if m.imported else m.progress.offset,
            "bytes": m.size,
        }
        for m in sorted(manifests.values(), key=lambda m: m.created)
    ]
    if as_json:
        print(json.dumps(rows, indent=2))
    elif not rows:
        say(f"{names.name} has no snapshot yet")
    else:
        for cells in [list(rows[0]), *(list(row.values()) for row in rows)]:
            texts = (printable("imported" if cell is None else cell) for cell in cells)
            print("{:<25}  {:<25}  {:>13}  {:>14}  {:>11}".format(*texts))


@app.command("export")
@takes_settings(ConnectionSettings, NameSettings)
def export_snapshot(
    settings: Settings,
    file: Annotated[Path, typer.Argument(help="The model file to write.")],
    snapshot_id: SnapshotId = None,
) -> None:
    """Save the service's model as of now, or one of its snapshots, to a file."""
    with _service(settings) as (client, names):
        from stream_nb.kafka import fleet

        warm_up()
        if snapshot_id:
            model = fleet.stored_model(client, names, snapshot_id)
        else:
            model = fleet.current_fold(client, names).model
    model.save(file)
    say(f"saved model_version {model.version} to {file}")


@app.command("import")
@takes_settings(ConnectionSettings, NameSettings)
def import_snapshot(
    settings: Settings,
    file: Annotated[Path | None, typer.Argument(help="A model file, as `train` saves.")] = None,
    snapshot_id: SnapshotId = None,
    adopt_settings: Annotated[
        bool, typer.Option("--adopt-settings", help="Take the snapshot's learning settings too.")
    ] = False,
) -> None:
    """Make a file, or an earlier snapshot, the service's model. Running workers switch to it."""
    if (file is None) == (snapshot_id is None):
        raise SettingsError("give either a model file or --id")
    if file and not file.is_file():
        raise SnapshotError(f"there is no model file at {file}")
    with _service(settings) as (client, names):
        from stream_nb.kafka import fleet
        from stream_nb.model.core import Model

        warm_up()
        model = Model.load(file) if file else fleet.stored_model(client, names, str(snapshot_id))
        manifest = fleet.import_model(client, names, model, adopt_settings=adopt_settings)
    say(f"{names.name} now has model_version {model.version}, from the snapshot {manifest.id}")


@app.command()
@takes_settings(ConnectionSettings, NameSettings, ModelSettings)
def retune(settings: Settings, config: ConfigArgument = None) -> None:
    """Give a service the learning settings that `run` would use, and keep what it learned."""
    wanted = settings.build(ModelSettings)
    with _service(settings) as (client, names):
        from stream_nb.kafka import fleet

        warm_up()
        changes = fleet.retune(client, names, wanted)
    say("; ".join(changes) if changes else f"{names.name} has these settings already")


@contextmanager
def _service(settings: Settings) -> Iterator[tuple[Client, NameSettings]]:
    configure_logs(LogSettings(log_level="warning"))
    names = settings.build(NameSettings)
    with closing(connect(settings.build(ConnectionSettings), names.name)) as client:
        yield client, names
