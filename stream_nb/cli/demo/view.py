"""The demo's live figures: redrawn in place on a terminal, a line now and then elsewhere."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console, Group
from rich.live import Live
from rich.table import Column, Table
from rich.text import Text

from stream_nb.cli.demo.player import Player
from stream_nb.cli.terminal import percent, printable
from stream_nb.model.labels import label_key
from stream_nb.pipeline.settings import PipelineSettings

_REDRAW_SECONDS = 0.25
_LINE_SECONDS = 2.0
_RATE_SECONDS = 2.0
_SHOWN_CHARS = 200


@contextmanager
def live_view(player: Player, pipeline: PipelineSettings) -> Iterator[Callable[[], None]]:
    """Gives a function to call often; it draws when it is time to."""
    console = Console()
    counts = deque([(time.monotonic(), 0)])
    period = _REDRAW_SECONDS if console.is_terminal else _LINE_SECONDS

    def draw() -> None:
        now, events = time.monotonic(), player.metrics.totals["events"]
        while len(counts) > 1 and now - counts[0][0] > _RATE_SECONDS:
            counts.popleft()
        rate = (events - counts[0][1]) / (now - counts[0][0])
        counts.append((now, events))
        with player.metrics.lock:
            accuracy = percent(player.metrics.scores.accuracy())
        figures = f"{events:>9,} events   {accuracy:>7} recent accuracy   {rate:>7,.0f} events/s"
        if console.is_terminal:
            live.update(
                Group(Text(figures + "\n", "bold"), _events(player, pipeline)), refresh=True
            )
        else:
            print(figures, flush=True)

    def draw_if_due() -> None:
        if time.monotonic() - counts[-1][0] >= period:
            draw()

    with Live(console=console, auto_refresh=False) as live:
        yield draw_if_due
        draw()


def _events(player: Player, pipeline: PipelineSettings) -> Table:
    table = Table(
        Column("event", ratio=1, no_wrap=True),
        Column("prediction", width=14, no_wrap=True),
        Column("sure", width=4, justify="right"),
        Column("label", width=14, no_wrap=True),
        box=None,
        expand=True,
        header_style="dim",
    )
    for event in player.latest:
        result = event["stream_nb"]
        label = str(event.get(pipeline.label_field, ""))
        own = ("stream_nb", pipeline.id_field, pipeline.label_field)
        shown = " · ".join(str(value) for key, value in event.items() if key not in own)
        guess = result["prediction"]
        colour = "green" if guess and label_key(guess) == label_key(label) else "red"
        table.add_row(
            _plain(shown),
            _plain(guess or result["reason"], colour if guess and label else "dim"),
            f"{result['confidence']:.0%}" if guess else "",
            _plain(label),
        )
    return table


def _plain(text: Any, style: str = "") -> Text:
    """A `Text` is never read as markup."""
    return Text(printable(text[:_SHOWN_CHARS]), style)
