"""/metrics, /healthz and /readyz. Of what messages hold, only class names appear here."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import accumulate

from prometheus_client import CollectorRegistry, Metric, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector

from stream_nb.model.core import Model
from stream_nb.pipeline.metrics.monitor import Monitor
from stream_nb.pipeline.metrics.recorder import COMMIT_BUCKETS, OTHER_CLASSES, Metrics
from stream_nb.pipeline.metrics.scores import WINDOW
from stream_nb.web.server import NOT_ALLOWED, NOT_FOUND, Request, Response

_CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_LONGEST_CLASS_NAME = 64

_TOTALS = {
    "events": "Events whose prediction was committed.",
    "labels": "Usable labels in this worker's input.",
    "tombstones": "Messages with a null value, skipped.",
    "aborts": "Transactions aborted; their input is read again.",
    "restores": "Times the model was restored from a snapshot and the journal.",
    "gaps": "Times retention deleted input before it was read.",
    "gap_messages": "Offsets lost in those gaps.",
    "skipped_labels": "Committed labels that the model could not learn.",
}


def status(metrics: Metrics, stuck_after: float) -> str:
    """`stuck`, `restoring` or `ready`."""
    if time.monotonic() - metrics.last_heartbeat > stuck_after:
        return "stuck"
    return "ready" if metrics.is_ready else "restoring"


class Probes:
    def __init__(self, monitor: Monitor, stuck_after: float) -> None:
        self._metrics = monitor.metrics
        self._stuck_after = stuck_after
        self._registry = CollectorRegistry()
        self._registry.register(_WorkerCollector(monitor))
        ProcessCollector(registry=self._registry)

    def __call__(self, request: Request) -> Response:
        if request.method != "GET":
            return NOT_ALLOWED
        if request.path == "/metrics":
            return Response(200, generate_latest(self._registry), _CONTENT_TYPE)
        passing = {"/healthz": ("ready", "restoring"), "/readyz": ("ready",)}.get(request.path)
        if passing is None:
            return NOT_FOUND
        now = status(self._metrics, self._stuck_after)
        return Response(200 if now in passing else 503, f"{now}\n".encode())


class _WorkerCollector(Collector):
    """Reads the recorder at each scrape, so the worker's loop never touches this library."""

    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor
        self._metrics = monitor.metrics
        self._may_name_classes = False

    def collect(self) -> list[Metric]:
        model = self._metrics.model()
        if model is not None and not self._may_name_classes:
            # Labels that never repeat come from a wrong label_field, and are message content.
            repeat = model.version >= 2 * len(model.classes) > 0
            self._may_name_classes = repeat or bool(model.settings.classes)
        with self._metrics.lock:
            families = [*self._counters(), self._predictions(), *self._gauges()]
        return [*families, *_model_metrics(model)]

    def _counters(self) -> Iterator[Metric]:
        metrics = self._metrics
        for name, text in _TOTALS.items():
            yield CounterMetricFamily(f"stream_nb_{name}", text, metrics.totals[name])
        for name, text, count in [
            ("scored", "Labels compared with their event's prediction.", metrics.scores.total),
            ("mistakes", "Scored labels that were not the top class.", metrics.scores.mistakes),
        ]:
            yield CounterMetricFamily(f"stream_nb_{name}", text, count)

        yield _counter_by(
            "reason", "null_predictions", "Predictions that were null.", metrics.null_predictions
        )
        yield _counter_by(
            "cause", "dead_letters", "Dead letters committed.", metrics.dead_letter_causes
        )
        yield _counter_by(
            "outcome", "late_labels", "Messages of the labels topic.", metrics.late_label_outcomes
        )
        yield _counter_by(
            "kind", "drifts", "Rises in errors, and shifts in class mix.", self._monitor.detections
        )
        bounds = [*map(str, COMMIT_BUCKETS), "+Inf"]
        yield HistogramMetricFamily(
            "stream_nb_commit_seconds",
            "Time to commit a transaction.",
            list(zip(bounds, accumulate(metrics.commit_counts), strict=True)),
            metrics.commit_seconds,
        )

    def _predictions(self) -> Metric:
        per_class: Counter[str] = Counter()
        names = self._metrics.class_names if self._may_name_classes else []
        for name, count in zip(names, self._metrics.predicted.tolist(), strict=False):
            if count or name != OTHER_CLASSES:
                per_class[name[:_LONGEST_CLASS_NAME]] += count
        return _counter_by("class", "predictions", "Predictions of a class.", per_class)

    def _gauges(self) -> Iterator[Metric]:
        metrics, scores = self._metrics, self._metrics.scores
        silence = time.monotonic() - metrics.last_heartbeat
        yield from _known_gauges(
            ("ready", "1 once the model is restored.", metrics.is_ready),
            ("heartbeat_age_seconds", "Time since the loop last turned.", silence),
            ("consumer_lag", "Input offsets not yet read by this worker.", metrics.consumer_lag),
            ("journal_lag", "Journal offsets not yet learned by this worker.", metrics.journal_lag),
            ("snapshot_age_seconds", "Age of the newest known snapshot.", metrics.snapshot_age),
            ("accuracy", f"Accuracy over the last {WINDOW} scored labels.", scores.accuracy()),
            ("log_loss", f"Log loss over the last {WINDOW} scored labels.", scores.log_loss()),
            (
                "class_mix_distance",
                "Distance of the latest predicted class mix from the usual one, 0 to 1.",
                self._monitor.mix.distance,
            ),
        )


def _model_metrics(model: Model | None) -> Iterator[Metric]:
    if model is None:
        return
    yield from _known_gauges(
        ("model_version", "Labels and corrections learned.", model.version),
        ("model_size_bytes", "Memory held by the model.", model.size_bytes),
        ("model_limit_bytes", "The max_memory setting.", int(model.settings.max_memory)),
        ("model_features", "Features held by the model.", model.feature_count),
        ("model_classes", "Classes known to the model.", len(model.classes)),
    )
    yield CounterMetricFamily(
        "stream_nb_evictions", "Features dropped to stay under max_memory.", model.evictions
    )


def _counter_by(label: str, name: str, text: str, counts: Mapping[str, int]) -> Metric:
    family = CounterMetricFamily(f"stream_nb_{name}", text, labels=[label])
    for value, count in counts.items():
        family.add_metric([value], count)
    return family


def _known_gauges(*gauges: tuple[str, str, float | None]) -> Iterator[Metric]:
    """A figure that is not known yet has no sample: a zero would set off alerts."""
    for name, text, value in gauges:
        yield GaugeMetricFamily(f"stream_nb_{name}", text, value)
