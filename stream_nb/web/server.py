"""A small HTTP server in a background thread, for the probes and the dashboard."""

import errno
import logging
import os
import socket
import socketserver
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from email.message import Message
from http.server import BaseHTTPRequestHandler
from typing import Any, NamedTuple

from stream_nb.errors import SettingsError
from stream_nb.web.settings import Address

log = logging.getLogger(__name__)

MAX_BODY = 100_000  # bytes
_MAX_CONNECTIONS = 64
_PORTS_TO_TRY = 100


class Request(NamedTuple):
    method: str
    path: str
    query: str
    headers: Message
    body: bytes


class Response(NamedTuple):
    status: int
    body: bytes
    content_type: str = "text/plain; charset=utf-8"
    headers: Mapping[str, str] = {}


App = Callable[[Request], Response]
NOT_FOUND = Response(404, b"not found\n")
NOT_ALLOWED = Response(405, b"method not allowed\n")


class _Handler(BaseHTTPRequestHandler):
    server: "_Server"
    timeout = 10  # seconds; a silent client must not keep its thread

    def _answer(self) -> None:
        response = self._response()
        self.send_response_only(response.status)
        for name, value in {
            "Content-Type": response.content_type,
            "Content-Length": str(len(response.body)),
            "Cache-Control": "no-store",
            "X-Content-Type-Options": "nosniff",
            **response.headers,
        }.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(response.body)

    do_GET = do_HEAD = do_POST = _answer

    def _response(self) -> Response:
        length = self.headers.get("Content-Length", "0")
        if not length.isdecimal() or len(length) > 20:
            return Response(400, b"Content-Length is not a number\n")
        if int(length) > MAX_BODY:
            return Response(413, f"a request may have {MAX_BODY:,} bytes at most\n".encode())
        path, _, query = self.path.partition("?")
        method = "GET" if self.command == "HEAD" else self.command
        request = Request(method, path, query, self.headers, self.rfile.read(int(length)))
        try:
            return self.server.app(request)
        except Exception:
            log.exception("could not answer a request")
            return Response(500, b"internal error; see the log\n")

    def log_message(self, format: str, *args: Any) -> None:
        """Probes and scrapes would fill the log."""


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = _MAX_CONNECTIONS
    # On Windows this option would let a second worker take a port that is in use.
    allow_reuse_address = os.name == "posix"

    def __init__(self, host: str, port: int, app: App) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.app = app
        self._places = threading.Semaphore(_MAX_CONNECTIONS)
        super().__init__((host, port), _Handler)

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._places.acquire(blocking=False)

    def finish_request(self, request: Any, client_address: Any) -> None:
        try:
            super().finish_request(request, client_address)
        finally:
            self._places.release()

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), OSError):  # a client that hangs up is no news
            log.exception("could not answer a request")


@contextmanager
def listening(app: App, address: Address, default_port: int, setting: str) -> Iterator[str]:
    """Serve `app` until the block ends. Yields the URL, with the port that was free."""
    with _bind(app, address, default_port, setting) as server:
        # The interval bounds the wait at shutdown.
        threading.Thread(target=server.serve_forever, args=[0.2], name=setting, daemon=True).start()
        host = f"[{address.host}]" if ":" in address.host else address.host
        try:
            yield f"http://{host}:{server.server_address[1]}"
        finally:
            server.shutdown()


def _bind(app: App, address: Address, default_port: int, setting: str) -> _Server:
    ports = [*range(default_port, default_port + _PORTS_TO_TRY), 0]
    for port in ports if address.port is None else [address.port]:
        try:
            return _Server(address.host, port, app)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise SettingsError(
                    f"cannot listen on {setting} {address.host}:{port}: {error.strerror}"
                ) from None
    raise SettingsError(
        f"{setting} {address.host}:{address.port} is in use; leave the port out to take a free one"
    )
