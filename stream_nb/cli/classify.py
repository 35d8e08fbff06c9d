"""`stream-nb classify`: the service without Kafka."""

import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stream_nb.cli.models import ModelOption, check_writable, open_model
from stream_nb.cli.reading import FileArgument, InputFile
from stream_nb.cli.settings import Settings, takes_settings
from stream_nb.cli.terminal import say
from stream_nb.errors import StreamNBError
from stream_nb.model.settings import ModelSettings
from stream_nb.pipeline.files.settings import FileSettings
from stream_nb.pipeline.settings import PipelineSettings

if TYPE_CHECKING:
    from stream_nb.pipeline.batch import Batch
    from stream_nb.pipeline.engine import Engine
    from stream_nb.pipeline.predictions import Predictions


@takes_settings(PipelineSettings, ModelSettings, FileSettings)
def classify(
    settings: Settings,
    file: FileArgument,
    model: ModelOption = None,
    save: Annotated[
        Path | None,
        typer.Option(metavar="SNAPSHOT", help="Save the model at the end, or on Ctrl-C."),
    ] = None,
) -> None:
    """Predict each event of a file, then learn its label. Prints one JSON line an event."""
    check_writable(save, file)
    source = InputFile(file, settings)
    pipeline = settings.build(PipelineSettings)
    classifier = open_model(model, settings)
    from stream_nb.pipeline.engine import Engine

    try:
        with _sigterm_as_ctrl_c():
            _classify(source, Engine(classifier, pipeline))
    except KeyboardInterrupt:
        if save:
            classifier.save(save)
            say(f"interrupted; saved {save} at model_version {classifier.version}")
        raise
    except BrokenPipeError:
        # Or else Python complains of the same pipe as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if save:
            raise StreamNBError(f"the output was closed early, so {save} was not saved") from None
        return
    if save:
        classifier.save(save)
    if not classifier.version and pipeline.learn:
        say(f"nothing was learned, and no --model was given: {source.no_labels()}")
    source.finish()


def _classify(source: InputFile, engine: "Engine") -> None:
    from stream_nb.pipeline.stages import run_stages

    def predict(item: tuple["Batch", Sequence[int]]) -> tuple["Predictions", Sequence[int]]:
        batch, lines = item
        predictions = engine.predict(batch)
        source.report(lines, batch.refused, predictions.bad_labels)
        return predictions, lines

    def write(item: tuple["Predictions", Sequence[int]]) -> None:
        predictions, lines = item
        sys.stdout.buffer.write(predictions.lines(lines))
        sys.stdout.buffer.flush()

    chunks = source.chunks(engine.model.settings)
    run_stages(((engine.prepare(chunk.events), chunk.lines) for chunk in chunks), predict, write)


@contextmanager
def _sigterm_as_ctrl_c() -> Iterator[None]:
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
