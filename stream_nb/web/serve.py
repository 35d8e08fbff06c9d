"""Serves a worker's metrics, probes and dashboard for as long as it runs."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from stream_nb.pipeline.metrics.monitor import Monitor
from stream_nb.pipeline.metrics.recorder import Metrics
from stream_nb.pipeline.settings import PipelineSettings
from stream_nb.web.dashboard import Dashboard
from stream_nb.web.probes import Probes
from stream_nb.web.server import listening
from stream_nb.web.settings import (
    DEFAULT_DASHBOARD_PORT,
    DEFAULT_METRICS_PORT,
    WebSettings,
    parse_address,
)

log = logging.getLogger(__name__)


class Urls(NamedTuple):
    """None for a server that is off."""

    metrics: str | None
    dashboard: str | None


@contextmanager
def serving(
    metrics: Metrics, settings: WebSettings, pipeline: PipelineSettings, *, name: str
) -> Iterator[Urls]:
    """Drift is watched and logged even with both servers off."""
    monitor = Monitor(metrics)
    metrics_url = dashboard_url = None
    with ExitStack() as stack:
        if address := parse_address(settings.metrics_address, "metrics_address"):
            probes = Probes(monitor, settings.stuck_after)
            server = listening(probes, address, DEFAULT_METRICS_PORT, "metrics_address")
            metrics_url = f"{stack.enter_context(server)}/metrics"
            log.info("metrics at %s", metrics_url)
        if address := parse_address(settings.dashboard_address, "dashboard_address"):
            dashboard = Dashboard(monitor, settings, pipeline, address, name)
            server = listening(dashboard, address, DEFAULT_DASHBOARD_PORT, "dashboard_address")
            dashboard_url = f"{stack.enter_context(server)}/"
            log.info("dashboard at %s", dashboard_url)
        stack.enter_context(monitor.running())
        yield Urls(metrics_url, dashboard_url)
