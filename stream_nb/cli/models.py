"""Opening and saving the model that a command works on."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from stream_nb.cli.settings import Settings
from stream_nb.cli.terminal import announce_compiling
from stream_nb.errors import SettingsError, StreamNBError
from stream_nb.model.settings import ModelSettings, differences

if TYPE_CHECKING:
    from stream_nb.model.core import Model

ModelOption = Annotated[
    Path | None,
    typer.Option(metavar="SNAPSHOT", help="Start from this model, with its model settings."),
]
# Settings that only shape the published prediction, for commands that publish none.
OUTPUT_SETTINGS = ("top", "explain", "enrich", "min_confidence")


def warm_up() -> None:
    """Load the compiled code. Check the arguments first: a mistake should not have to wait."""
    from stream_nb.model import core

    core.warm_up(announce_compiling)


def load_model(path: Path) -> "Model":
    os.stat(path)  # a wrong name fails here
    warm_up()
    from stream_nb.model.core import Model

    return Model.load(path)


def open_model(path: Path | None, settings: Settings) -> "Model":
    """A new model, or the snapshot's, whose settings the user may repeat but not change."""
    if path is None:
        fresh = settings.build(ModelSettings)
        warm_up()
        from stream_nb.model.core import Model

        return Model(fresh)
    model = load_model(path)
    wanted = settings.build(ModelSettings, **msgspec.structs.asdict(model.settings))
    if changed := differences(wanted, model.settings):
        raise SettingsError(f"{path} was made with other settings: {'; '.join(changed)}")
    return model


def check_writable(path: Path | None, source: str) -> None:
    """Refuse now what would otherwise fail, or destroy the input, after all the work is done."""
    if path is None:
        return
    if path.is_dir():
        raise StreamNBError(f"cannot write {path}: it is a folder")
    if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise StreamNBError(f"cannot write {path}: {path.parent} is not a writable folder")
    if path.exists() and os.path.exists(source) and path.samefile(source):
        raise StreamNBError(f"cannot write {path}: it is the input file")
