"""The [kafka] table: defaults, reserved names and secrets, in one spelling for both clients."""

import re

from stream_nb.errors import SettingsError
from stream_nb.kafka.clients.base import TRANSACTION_TIMEOUT_SECONDS
from stream_nb.kafka.clients.settings import ConnectionSettings
from stream_nb.pipeline.references import read_text, resolve

DEFAULTS = {
    "client.id": "stream-nb",
    # A killed worker's partitions move after this long.
    "session.timeout.ms": "10000",
    # Members hear of a rebalance from a heartbeat.
    "heartbeat.interval.ms": "500",
    "transaction.timeout.ms": str(TRANSACTION_TIMEOUT_SECONDS * 1000),
    # How soon added partitions are noticed.
    "topic.metadata.refresh.interval.ms": "10000",
    # A seek takes effect when the fetch in flight has ended.
    "fetch.wait.max.ms": "100",
    "reconnect.backoff.max.ms": "1000",
    # Back-to-back transactions are often told to retry while the last one's markers are written.
    "retry.backoff.ms": "10",
}

_ALIASES = {
    "auto.commit.enable": "enable.auto.commit",
    "compression.codec": "compression.type",
    "fetch.message.max.bytes": "max.partition.fetch.bytes",
    "max.in.flight": "max.in.flight.requests.per.connection",
    "metadata.broker.list": "bootstrap.servers",
    "queue.buffering.max.ms": "linger.ms",
    "request.required.acks": "acks",
    "sasl.mechanisms": "sasl.mechanism",
}

_RESERVED = {
    "bootstrap.servers": "use the bootstrap_servers setting",
    "group.id": "the group is the service's name",
    "message.max.bytes": "the size limit is taken from the topics",
    **dict.fromkeys(
        ["group.protocol", "partition.assignment.strategy", "partitioner"],
        "workers on either client must agree on it",
    ),
    **dict.fromkeys(
        [
            "acks",
            "allow.auto.create.topics",
            "auto.offset.reset",
            "delivery.report.only.error",
            "enable.auto.commit",
            "enable.idempotence",
            "enable.partition.eof",
            "isolation.level",
            "max.in.flight.requests.per.connection",
            "transactional.id",
        ],
        "exactly-once delivery depends on it",
    ),
}

_SECRET_NAME = re.compile(r"password|passphrase|secret|key\.pem|jaas|oauthbearer\.config")


class Properties:
    """The table with its defaults filled in and its references resolved."""

    def __init__(self, settings: ConnectionSettings) -> None:
        self.given: dict[str, str] = {}
        self._secrets: list[str] = []
        for spelling, value in settings.kafka.items():
            name = _ALIASES.get(spelling, spelling)
            if name in _RESERVED:
                raise SettingsError(f"[kafka] {spelling} cannot be set: {_RESERVED[name]}")
            text = str(value).lower() if isinstance(value, bool) else str(value)
            self.given[name] = resolve(f"[kafka] {name}", text)
            if self.given[name] and _SECRET_NAME.search(name):
                self._secrets.append(self.given[name])
        self.values = DEFAULTS | self.given
        self._check_security()

    def redact(self, text: str) -> str:
        """A library's message as one line that is safe to print."""
        for secret in sorted(self._secrets, key=len, reverse=True):
            # Whole words only: cutting a short secret out of other words would give it away.
            text = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", "***", text)
        return " ".join(text.split())

    def _check_security(self) -> None:
        """Both libraries would ignore these properties, and connect without the protection."""
        protocol = self.values.get("security.protocol", "PLAINTEXT").upper()
        self.values["security.protocol"] = protocol
        for name in self.given:
            layer = name.split(".")[0].upper()
            if layer in ("SASL", "SSL") and layer not in protocol:
                choices = "SASL_SSL or " + ("SSL" if layer == "SSL" else "SASL_PLAINTEXT")
                raise SettingsError(f"[kafka] {name} needs security.protocol = {choices}")
        if "SASL" in protocol:
            if "sasl.mechanism" not in self.values:
                raise SettingsError(f"[kafka] security.protocol = {protocol} needs sasl.mechanism")
            self.values["sasl.mechanism"] = mechanism = self.values["sasl.mechanism"].upper()
            uses_password = mechanism.startswith(("PLAIN", "SCRAM"))
            if uses_password and not {"sasl.username", "sasl.password"} <= self.values.keys():
                raise SettingsError(f"[kafka] {mechanism} needs sasl.username and sasl.password")


def read_secret(name: str, path: str) -> str:
    return read_text(f"[kafka] {name}", path)
