"""`stream-nb run`: one worker of the service."""

import gc
import logging
import os
import signal
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from types import FrameType
from typing import Annotated

import typer

from stream_nb.cli.logs import LogSettings, configure_logs
from stream_nb.cli.settings import Settings, takes_settings
from stream_nb.cli.terminal import COMPILING, say
from stream_nb.kafka.clients.connect import connect
from stream_nb.kafka.clients.errors import RetriableError
from stream_nb.kafka.clients.settings import ConnectionSettings
from stream_nb.kafka.job import Job
from stream_nb.kafka.late_labels.settings import LabelSettings
from stream_nb.kafka.settings import ServiceSettings
from stream_nb.kafka.topics import require_inputs
from stream_nb.model.settings import ModelSettings
from stream_nb.pipeline.formats.settings import FormatSettings
from stream_nb.pipeline.routing import RoutingSettings
from stream_nb.pipeline.settings import PipelineSettings
from stream_nb.web.settings import WebSettings

_JOB_SETTINGS = (
    ServiceSettings,
    ModelSettings,
    PipelineSettings,
    FormatSettings,
    RoutingSettings,
    LabelSettings,
)
RUN_SETTINGS = (ConnectionSettings, *_JOB_SETTINGS, WebSettings, LogSettings)
_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)

ConfigArgument = Annotated[Path | None, typer.Argument(help="A TOML file of settings.")]


def build_job(settings: Settings) -> Job:
    return Job(*map(settings.build, _JOB_SETTINGS))  # type: ignore[arg-type]


@takes_settings(*RUN_SETTINGS)
def run(settings: Settings, config: ConfigArgument = None) -> None:
    """Predict every event of the input topics, and learn from every label, exactly once."""
    configure_logs(settings.build(LogSettings))
    job = build_job(settings)
    web = settings.build(WebSettings)
    needs = job.needs()
    with _on_stop_signal(lambda: os._exit(0)):  # nothing is in hand yet
        client = connect(settings.build(ConnectionSettings), job.service.name)
        with suppress(RetriableError):  # the worker waits that out
            require_inputs(client, needs)  # a mistake shows before anything slow

        from stream_nb.kafka.supervisor import StuckError, supervise
        from stream_nb.kafka.worker import Worker
        from stream_nb.model.core import warm_up
        from stream_nb.web.serve import serving

        warm_up(lambda: logging.getLogger(__name__).info(COMPILING))
        worker = Worker(client, job)
        gc.freeze()  # or each full collection walks all that numba imported, and holds a batch up
    with (
        closing(client),
        _on_stop_signal(worker.stop),
        serving(worker.metrics, web, job.pipeline, name=job.service.name),
    ):
        try:
            supervise(worker, web.stuck_after)
        except StuckError as error:
            say(error)
            os._exit(1)  # an orderly exit would wait for the call that is stuck


@contextmanager
def _on_stop_signal(stop: Callable[[], None]) -> Iterator[None]:
    """The first signal asks; a second one ends the process at once, which is also safe."""

    def handle(number: int, frame: FrameType | None) -> None:
        for each in _STOP_SIGNALS:
            signal.signal(each, signal.SIG_DFL)
        stop()

    before = {number: signal.signal(number, handle) for number in _STOP_SIGNALS}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
