"""Log lines on standard error: plain for people, JSON for collectors."""

import json
import logging
import sys
from datetime import UTC, datetime
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from stream_nb.cli.terminal import printable

_STANDARD_ATTRIBUTES = {*vars(logging.makeLogRecord({})), "message", "asctime"}


class LogSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    log_format: Annotated[
        Literal["plain", "json"], Meta(description="plain for people, json for a log collector.")
    ] = "plain"
    log_level: Annotated[
        Literal["debug", "info", "warning", "error"], Meta(description="The least level to log.")
    ] = "info"


class PlainFormatter(logging.Formatter):
    """One line a record. Control characters are escaped, so text from a message stays text."""

    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)-7s %(message)s", "%Y-%m-%d %H:%M:%S")

    def formatMessage(self, record: logging.LogRecord) -> str:
        return printable(super().formatMessage(record))


class JsonFormatter(logging.Formatter):
    """One object a line. What a call passes as `extra` becomes further keys."""

    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        for key, value in vars(record).items():
            if key not in _STANDARD_ATTRIBUTES:
                entry.setdefault(key, value)
        if record.exc_info:
            entry["traceback"] = self.formatException(record.exc_info)
        return json.dumps(entry, default=str)


def configure_logs(settings: LogSettings) -> None:
    """Other libraries never log below warning: their debug lines hold payloads and secrets."""
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(JsonFormatter() if settings.log_format == "json" else PlainFormatter())
    level = logging.getLevelNamesMapping()[settings.log_level.upper()]
    logging.basicConfig(handlers=[handler], level=max(level, logging.WARNING), force=True)
    logging.getLogger("stream_nb").setLevel(level)
    logging.captureWarnings(True)
