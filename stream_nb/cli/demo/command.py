"""The `demo` command: its options, what it plays, and its closing words."""

import contextlib
import itertools
import shlex
import signal
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from stream_nb.cli.logs import LogSettings, configure_logs
from stream_nb.cli.models import OUTPUT_SETTINGS, warm_up
from stream_nb.cli.reading import InputFile
from stream_nb.cli.settings import Settings, takes_settings
from stream_nb.cli.terminal import percent, printable
from stream_nb.errors import StreamNBError
from stream_nb.kafka.clients.base import MESSAGE_BYTES
from stream_nb.model.settings import ModelSettings
from stream_nb.pipeline.files.settings import FileSettings
from stream_nb.pipeline.problems import Problem
from stream_nb.pipeline.settings import PipelineSettings
from stream_nb.pipeline.synthetic import support_messages
from stream_nb.web.settings import WebSettings

if TYPE_CHECKING:
    from stream_nb.cli.demo.player import Player

_LARGEST_EVENT = MESSAGE_BYTES - 1000  # leaves room for Kafka's own framing


@takes_settings(PipelineSettings, ModelSettings, FileSettings, WebSettings, without=OUTPUT_SETTINGS)
def demo(
    settings: Settings,
    file: Annotated[
        str | None,
        typer.Argument(metavar="[FILE]", help="Labelled events to play instead of synthetic ones."),
    ] = None,
    events: Annotated[
        int, typer.Option(min=1, metavar="N", help="Length of the synthetic stream.")
    ] = 150_000,
    rate: Annotated[
        int, typer.Option(min=1, metavar="N", help="Events a second, after a slow start.")
    ] = 10_000,
    keep_open: Annotated[
        bool, typer.Option("--keep-open", help="Keep serving the dashboard until Ctrl-C.")
    ] = False,
) -> None:
    """Watch a worker learn, on a mock Kafka cluster in this process. Needs no Docker or Java."""
    configure_logs(LogSettings(log_level="error"))
    source = InputFile(file, settings) if file else None
    model = settings.build(ModelSettings)
    pipeline = settings.build(PipelineSettings, enrich=True)  # the live view shows the events
    web = settings.build(WebSettings, metrics_address="off")
    if source:
        messages = _file_messages(source, model)
    else:
        pipeline = msgspec.structs.replace(pipeline, id_field="id", label_field="label")
        messages = map(msgspec.json.encode, support_messages(events))
    first = list(itertools.islice(messages, 1))  # a file that cannot be played fails at once
    if source and not first:
        raise StreamNBError(source.no_labels())

    played = printable(source.name) if source else f"{events:,} synthetic support messages"
    print("This is the real worker, on librdkafka's mock cluster: Kafka's protocol, but no broker.")
    print(f"Playing {played}. Each is predicted, then learned.", flush=True)
    from stream_nb.cli.demo.player import playing
    from stream_nb.cli.demo.view import live_view
    from stream_nb.web.serve import serving

    warm_up()
    with (
        playing(model, pipeline) as player,
        serving(player.metrics, web, pipeline, name="demo") as urls,
    ):
        if urls.dashboard:
            print(f"Dashboard: {urls.dashboard}\n", flush=True)
        with contextlib.suppress(KeyboardInterrupt), live_view(player, pipeline) as refresh:
            player.play(itertools.chain(first, messages), rate, refresh)
        if source and not player.metrics.totals["labels"]:
            raise StreamNBError(source.no_labels())
        _print_summary(player, file, pipeline)
        if keep_open and urls.dashboard:
            print(f"\nThe dashboard stays at {urls.dashboard} until Ctrl-C.", flush=True)
            with contextlib.suppress(KeyboardInterrupt):
                signal.pause()
    if source:
        source.finish()


def _file_messages(source: InputFile, model: ModelSettings) -> Iterator[bytes]:
    too_large = Problem("too_large", f"over the {_LARGEST_EVENT:,} bytes of a Kafka message")
    for chunk in source.chunks(model, labelled=True):
        for row, message in enumerate(map(msgspec.json.encode, chunk.events)):
            if len(message) <= _LARGEST_EVENT:
                yield message
            else:
                source.report(chunk.lines, {row: too_large})


def _print_summary(player: "Player", file: str | None, pipeline: PipelineSettings) -> None:
    metrics, scores = player.metrics, player.metrics.scores
    overall = 1 - scores.mistakes / scores.total if scores.total else None
    print(f"\nPredicted {metrics.totals['events']:,} events and learned {player.version:,} labels.")
    print(f"Accuracy: {percent(overall)} overall, {percent(scores.accuracy())} at the end.")
    for cause, count in metrics.dead_letter_causes.items():
        print(f"Dead letters: {count:,} ({cause})")
    print("The demo sets its own pace, so its rate is no measure of speed.")
    command = ["stream-nb", "evaluate", file if file and file != "-" else "YOUR_FILE.csv"]
    if pipeline.label_field != PipelineSettings().label_field:
        command += ["--label-field", pipeline.label_field]
    print("\nNext, see how it does on your own labelled events (CSV or JSON Lines):")
    print(f"  {printable(shlex.join([*command, '--html', 'report.html']))}")
