"""Where a worker serves its metrics, probes and dashboard."""

import ipaddress
import re
from typing import Annotated, NamedTuple

import msgspec
from msgspec import Meta

from stream_nb.errors import SettingsError

DEFAULT_METRICS_PORT = 9464
DEFAULT_DASHBOARD_PORT = 8464
SHORTEST_TOKEN = 16
_ADDRESS = re.compile(r"(?:\[(?P<v6>[0-9a-fA-F:.]+)\]|(?P<host>[\w.-]+))(?::(?P<port>\d{1,5}))?")


class Address(NamedTuple):
    host: str
    port: int | None  # None: the default port, or the next free one

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host.lower() == "localhost"


def parse_address(text: str, setting: str) -> Address | None:
    """`HOST` or `HOST:PORT`; None for `off`.

    >>> parse_address("[::1]:8000", "dashboard")
    Address(host='::1', port=8000)
    """
    if text == "off":
        return None
    match = _ADDRESS.fullmatch(text)
    if not match or text.isdigit() or int(match["port"] or 0) > 65535:
        raise SettingsError(
            f"{setting} must be HOST, HOST:PORT or 'off', such as '127.0.0.1:9000', not {text!r}"
        )
    return Address(match["v6"] or match["host"], int(match["port"]) if match["port"] else None)


class WebSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """An address without a port takes the first free one, so workers can share a host."""

    metrics_address: Annotated[
        str,
        Meta(description="HOST[:PORT] for /metrics, /healthz and /readyz (from 9464), or 'off'."),
    ] = "127.0.0.1"
    dashboard_address: Annotated[
        str, Meta(description="HOST[:PORT] for the dashboard (from 8464), or 'off'.")
    ] = "127.0.0.1"
    dashboard_token: Annotated[
        str | None, Meta(description="Secret that the dashboard asks for. Needed off loopback.")
    ] = None
    dashboard_hosts: Annotated[
        tuple[str, ...], Meta(description="Further host names that the dashboard answers to.")
    ] = ()
    stuck_after: Annotated[
        float, Meta(gt=0, description="Seconds without progress before a worker counts as stuck.")
    ] = 120.0

    def __post_init__(self) -> None:
        parse_address(self.metrics_address, "metrics_address")
        dashboard = parse_address(self.dashboard_address, "dashboard_address")
        if self.dashboard_token is not None and len(self.dashboard_token) < SHORTEST_TOKEN:
            raise SettingsError(f"dashboard_token must have {SHORTEST_TOKEN} characters or more")
        # A further host name means a proxy in front, which is as open as any other address.
        exposed = dashboard and (not dashboard.is_loopback or self.dashboard_hosts)
        if exposed and not self.dashboard_token:
            raise SettingsError(
                "the dashboard shows message content, so beyond loopback it needs dashboard_token"
            )
