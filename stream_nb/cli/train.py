"""`stream-nb train`: learn a file in shuffled order."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from stream_nb.cli.models import OUTPUT_SETTINGS, ModelOption, check_writable, open_model
from stream_nb.cli.reading import FileArgument, InputFile, progress_bar
from stream_nb.cli.settings import Settings, takes_settings
from stream_nb.cli.terminal import say
from stream_nb.errors import StreamNBError
from stream_nb.model.settings import ModelSettings
from stream_nb.pipeline.files.chunk import Chunk
from stream_nb.pipeline.files.settings import FileSettings
from stream_nb.pipeline.settings import PipelineSettings

if TYPE_CHECKING:
    from stream_nb.pipeline.engine import Engine


@takes_settings(PipelineSettings, ModelSettings, FileSettings, without=("learn", *OUTPUT_SETTINGS))
def train(
    settings: Settings,
    file: FileArgument,
    save: Annotated[Path, typer.Option(metavar="SNAPSHOT", help="Where to write the model.")],
    model: ModelOption = None,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="Seed of the shuffle.")] = 0,
) -> None:
    """Learn the labelled events of a file, shuffled, as such files are often sorted by class."""
    check_writable(save, file)
    source = InputFile(file, settings)
    classifier = open_model(model, settings)
    from stream_nb.pipeline.engine import Engine

    before = classifier.version
    events = _learn_shuffled(source, Engine(classifier, settings.build(PipelineSettings)), seed)
    learned = classifier.version - before
    if not learned:
        raise StreamNBError(source.no_labels())
    classifier.save(save)
    say(f"learned {learned:,} of {events:,} events, in {len(classifier.classes):,} classes: {save}")
    source.finish()


def _learn_shuffled(source: InputFile, engine: "Engine", seed: int) -> int:
    """Returns the number of events read."""
    import numpy as np

    from stream_nb.pipeline.files.shuffle import shuffled

    encoder, decode = msgspec.json.Encoder(), msgspec.json.Decoder(tuple[int, dict]).decode
    read = done = 0

    def records(chunk: Chunk) -> list[bytes]:
        nonlocal read
        read += len(chunk.events)
        numbered = zip(chunk.lines, chunk.events, strict=True)
        return encoder.encode_lines(numbered).splitlines(keepends=True)

    with progress_bar() as show:
        chunks = source.chunks(engine.model.settings, show, labelled=True)
        for run in filter(None, shuffled(map(records, chunks), np.random.default_rng(seed))):
            lines, events = zip(*map(decode, run), strict=True)
            batch = engine.prepare(list(events))
            source.report(lines, batch.refused, engine.predict(batch, learn=True).bad_labels)
            done += len(run)
            show("Learning", done, read)
    return read
