"""`stream-nb classify`: the service without Kafka."""

import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stream_nb.cli.models import ModelOption, check_writable, open_model
from stream_nb.cli.reading import FileArgument, InputFile
from stream_nb.cli.settings import Settings, takes_settings
from stream_nb.cli.terminal import print_bytes, say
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

    with _Interrupts() as interrupts:
        try:
            _classify(source, Engine(classifier, pipeline))
            interrupts.hold()
        except KeyboardInterrupt:
            pass
        except BrokenPipeError:
            # Or else Python complains of the same pipe as it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            if not interrupts.seen:  # Ctrl-C also ends the program that reads our output
                if save:
                    raise StreamNBError(
                        f"the output was closed early; {save} was not saved"
                    ) from None
                return
        if save:
            classifier.save(save)
    if interrupts.seen:
        if save:
            say(f"interrupted; saved {save} at model_version {classifier.version}")
        raise KeyboardInterrupt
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
        print_bytes(predictions.lines(lines))

    chunks = source.chunks(engine.model.settings)
    batches = ((engine.prepare(chunk.events), chunk.lines) for chunk in chunks)
    run_stages(batches, predict, write, ease=lambda item: engine.extract(item[0]))


class _Interrupts:
    """Ctrl-C or SIGTERM stops the reading, but not the saving. A second Ctrl-C stops anything."""

    def __enter__(self) -> "_Interrupts":
        self.seen = self._held = False
        self._before = {n: signal.signal(n, self._handle) for n in (signal.SIGINT, signal.SIGTERM)}
        return self

    def __exit__(self, *exception: object) -> None:
        for number, handler in self._before.items():
            signal.signal(number, handler)

    def hold(self) -> None:
        self._held = True

    def _handle(self, number: int, frame: object) -> None:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        self.seen = True
        if not self._held:
            self.hold()
            raise KeyboardInterrupt
