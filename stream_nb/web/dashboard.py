"""The dashboard's server side. It shows content, so it checks every request. It only reads."""

import base64
import binascii
import hmac
import ipaddress
import socket
import threading
import time
from typing import Any
from urllib.parse import urlsplit

import msgspec

from stream_nb.model.describe import ClassSummary
from stream_nb.pipeline.engine import Engine
from stream_nb.pipeline.formats.errors import Unreadable
from stream_nb.pipeline.formats.json_objects import decode_object
from stream_nb.pipeline.metrics.monitor import Monitor
from stream_nb.pipeline.settings import PipelineSettings
from stream_nb.web.page import render_page
from stream_nb.web.probes import status
from stream_nb.web.server import NOT_ALLOWED, NOT_FOUND, Request, Response
from stream_nb.web.settings import Address, WebSettings

_NO_FRAMING = {"Content-Security-Policy": "frame-ancestors 'none'"}
_WRONG_HOST = Response(403, b"unknown Host header; add the name to dashboard_hosts\n")
_NO_TOKEN = Response(
    401,
    b"give dashboard_token as the password (any user name), or as a Bearer token\n",
    headers={"WWW-Authenticate": 'Basic realm="stream-nb", charset="UTF-8"'},
)
_SHOWN_CLASSES = 12
_SHOWN_WORDS = 6
# Describing the model holds its lock, so it gets at most this share of the worker's time.
_DESCRIBE_SHARE = 0.01


class Dashboard:
    def __init__(
        self,
        monitor: Monitor,
        settings: WebSettings,
        pipeline: PipelineSettings,
        address: Address,
        name: str,
    ) -> None:
        self._monitor = monitor
        self._metrics = monitor.metrics
        self._settings = settings
        self._pipeline = msgspec.structs.replace(pipeline, explain=True, enrich=False)
        self._address = address
        self._name = name
        self._describing = threading.Lock()
        self._described: tuple[int, int] | None = None
        self._describe_after = 0.0
        self._telling: list[ClassSummary] = []

    def __call__(self, request: Request) -> Response:
        if not self._is_own_host(request.headers.get("Host", "")):
            return _WRONG_HOST
        if not self._is_authorised(request.headers.get("Authorization", "")):
            return _NO_TOKEN
        if request.method != ("POST" if request.path == "/api/try" else "GET"):
            return NOT_ALLOWED
        if request.path == "/api/try":
            return self._try(request)
        if request.path == "/api/state":
            return _json(self._state("day" if request.query == "span=day" else "minutes"))
        if request.path != "/":
            return NOT_FOUND
        page = render_page("dashboard", f"{self._name} · stream-nb")
        return Response(200, page.encode(), "text/html; charset=utf-8", _NO_FRAMING)

    def _is_own_host(self, header: str) -> bool:
        """A foreign site that points its name at this address (DNS rebinding) fails here."""
        try:
            host = urlsplit(f"//{header}").hostname or ""
            names = {"localhost", self._address.host, *self._settings.dashboard_hosts}
            if not self._address.is_loopback:
                names.add(socket.gethostname())
            if host in map(str.lower, names):
                return True
            return ipaddress.ip_address(host).is_loopback or not self._address.is_loopback
        except ValueError:
            return False

    def _is_authorised(self, header: str) -> bool:
        token = self._settings.dashboard_token
        if token is None:
            return True
        scheme, _, credentials = header.partition(" ")
        given = credentials.encode("latin-1")
        if scheme.lower() == "basic":
            try:
                given = base64.b64decode(given).partition(b":")[2]
            except binascii.Error:
                return False
        return hmac.compare_digest(given, token.encode())

    def _state(self, span: str) -> dict[str, Any]:
        metrics, monitor = self._metrics, self._monitor
        model = self._model_state()
        with metrics.lock:
            return {
                "name": self._name,
                "status": status(metrics, self._settings.stuck_after),
                "now": time.time(),
                "uptime": time.time() - metrics.started_at,
                "events": metrics.totals["events"],
                "labels": metrics.totals["labels"],
                "scored": metrics.scores.total,
                "accuracy": metrics.scores.accuracy(),
                "log_loss": metrics.scores.log_loss(),
                "consumer_lag": metrics.consumer_lag,
                "journal_lag": metrics.journal_lag,
                "snapshot_age": metrics.snapshot_age,
                "null_predictions": dict(metrics.null_predictions),
                "dead_letter_count": metrics.dead_letter_causes.total(),
                "dead_letters": [letter._asdict() for letter in metrics.recent_dead_letters][::-1],
                "latest": list(monitor.histories["minutes"].points)[-3:],
                "history": list(monitor.histories[span].points),
                "marks": [mark._asdict() for mark in monitor.marks],
                "mix": monitor.class_mix(),
                "confusion": metrics.scores.confusion(metrics.class_names, _SHOWN_CLASSES),
                "model": model,
            }

    def _model_state(self) -> dict[str, Any] | None:
        if (model := self._metrics.model()) is None:
            return None
        with self._describing:
            current, started = (id(model), model.version), time.monotonic()
            if current != self._described and started >= self._describe_after:
                classes = model.describe(words=_SHOWN_WORDS).classes
                commonest = sorted(classes, key=lambda each: -each.count)[:_SHOWN_CLASSES]
                # In the model's order, so that columns do not swap places as counts change.
                self._telling = [each for each in classes if each in commonest]
                self._described = current
                self._describe_after = started + (time.monotonic() - started) / _DESCRIBE_SHARE
        return {
            "version": model.version,
            "size": model.size_bytes,
            "limit": model.settings.max_memory,
            "class_count": len(model.classes),
            "classes": self._telling,
        }

    def _try(self, request: Request) -> Response:
        """The prediction that the worker would publish, with its evidence; nothing is learned."""
        # Another site's form cannot send this type, and its scripts may not.
        if request.headers.get_content_type() != "application/json":
            return Response(415, b"send the event as application/json\n")
        if (model := self._metrics.model()) is None:
            return Response(503, b"the model is still being restored\n")
        try:
            event = decode_object(request.body)
        except Unreadable as error:
            return Response(400, error.problem.reason.encode())
        engine = Engine(model, self._pipeline)
        batch = engine.prepare([event])
        if batch.refused:
            return Response(400, batch.refused[0].reason.encode())
        return Response(200, engine.predict(batch, learn=False).lines([1]), "application/json")


def _json(content: Any) -> Response:
    return Response(200, msgspec.json.encode(content), "application/json")
