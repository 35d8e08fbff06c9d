import contextlib
from types import SimpleNamespace

import pytest

from stream_nb.pipeline.metrics import monitor
from stream_nb.pipeline.metrics.recorder import Metrics
from stream_nb.pipeline.settings import PipelineSettings
from stream_nb.web.serve import serving
from stream_nb.web.settings import WebSettings


@pytest.fixture
def serve(monkeypatch):
    """serve(engine, **settings) gives `.metrics`, `.urls` and `.stop()`."""
    monkeypatch.setattr(monitor, "TICK", 0.1)
    with contextlib.ExitStack() as stack:

        def start(engine=None, name="filter", **settings):
            metrics = Metrics()
            if engine:
                metrics.model = lambda: engine.model
                metrics.ready(True)
            anywhere = {"metrics_address": "127.0.0.1:0", "dashboard_address": "127.0.0.1:0"}
            chosen = WebSettings(**anywhere | settings)
            urls = stack.enter_context(serving(metrics, chosen, PipelineSettings(), name=name))
            return SimpleNamespace(metrics=metrics, urls=urls, stop=stack.close)

        yield start
