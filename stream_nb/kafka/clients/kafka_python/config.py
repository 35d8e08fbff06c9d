"""Translate [kafka] properties from librdkafka's spelling into kafka-python's arguments."""

import difflib
import ssl
import time
from collections.abc import Callable
from typing import Any

from kafka.net.sasl.oauth import AbstractTokenProvider

from stream_nb.errors import SettingsError
from stream_nb.kafka.clients.tokens import Token, take_token_source

_PLAIN_NAMES: dict[str, Callable[[str], Any]] = {
    "batch.size": int,
    "client.id": str,
    "client.rack": str,
    "compression.type": lambda codec: None if codec == "none" else codec,
    "connections.max.idle.ms": int,
    "fetch.max.bytes": int,
    "fetch.min.bytes": int,
    "group.instance.id": str,
    "heartbeat.interval.ms": int,
    "linger.ms": float,
    "max.partition.fetch.bytes": int,
    "max.poll.interval.ms": int,
    "reconnect.backoff.max.ms": int,
    "reconnect.backoff.ms": int,
    "request.timeout.ms": int,
    "retry.backoff.ms": int,
    "sasl.kerberos.service.name": str,
    "sasl.mechanism": str,
    "security.protocol": str,
    "session.timeout.ms": int,
    "transaction.timeout.ms": int,
}
_ARGUMENTS: dict[str, tuple[str, Callable[[str], Any]]] = {
    **{name: (name.replace(".", "_"), read) for name, read in _PLAIN_NAMES.items()},
    "fetch.wait.max.ms": ("fetch_max_wait_ms", int),
    "sasl.password": ("sasl_plain_password", str),
    "sasl.username": ("sasl_plain_username", str),
    "socket.receive.buffer.bytes": ("receive_buffer_bytes", int),
    "socket.send.buffer.bytes": ("send_buffer_bytes", int),
    "topic.metadata.refresh.interval.ms": ("metadata_max_age_ms", int),
}
_CHOICES = {
    "compression.type": ("none", "gzip", "snappy", "lz4", "zstd"),
    "sasl.mechanism": ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "GSSAPI"),
    "security.protocol": ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"),
    "ssl.endpoint.identification.algorithm": ("https", "none"),
}
_TLS_NAMES = (
    "ssl.ca.location",
    "ssl.ca.pem",
    "ssl.certificate.location",
    "ssl.cipher.suites",
    "ssl.endpoint.identification.algorithm",
    "ssl.key.location",
    "ssl.key.password",
)
_TOKEN_MARGIN_SECONDS = 60


def translate(properties: dict[str, str]) -> dict[str, Any]:
    values = dict(properties)
    source = take_token_source(values, oidc=True)
    for name, value in values.items():
        if name not in _ARGUMENTS and name not in _TLS_NAMES:
            nearest = difflib.get_close_matches(name, [*_ARGUMENTS, *_TLS_NAMES], 1, cutoff=0.8)
            advice = f"did you mean {nearest[0]}?" if nearest else "try confluent-kafka"
            raise SettingsError(f"[kafka] kafka-python has no property {name}; {advice}")
        if value not in _CHOICES.get(name, [value]):
            raise SettingsError(f"[kafka] {name} must be one of {', '.join(_CHOICES[name])}")
    arguments = {}
    for name in values.keys() & _ARGUMENTS.keys():
        argument, read = _ARGUMENTS[name]
        try:
            arguments[argument] = read(values[name])
        except ValueError:
            raise SettingsError(f"[kafka] {name} must be a whole number") from None
    if "SSL" in values["security.protocol"]:
        arguments["ssl_context"] = context = _tls_context(values)
        arguments["ssl_check_hostname"] = context.check_hostname
    if source:
        arguments["sasl_oauth_token_provider"] = _Tokens(source)
    elif values.get("sasl.mechanism") == "OAUTHBEARER":
        raise SettingsError(
            "[kafka] OAUTHBEARER needs sasl.oauthbearer.token.file or sasl.oauthbearer.method"
        )
    return arguments


def _tls_context(values: dict[str, str]) -> ssl.SSLContext:
    reading = "ssl.ca.pem" if "ssl.ca.pem" in values else "ssl.ca.location"
    try:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if reading in values:
            context.load_verify_locations(
                values.get("ssl.ca.location"), cadata=values.get("ssl.ca.pem")
            )
        else:
            context.load_default_certs()
        if certificate := values.get("ssl.certificate.location"):
            reading = "ssl.certificate.location, ssl.key.location or ssl.key.password"
            # Given no password at all, OpenSSL would ask for one at the terminal.
            password = values.get("ssl.key.password", "")
            context.load_cert_chain(certificate, values.get("ssl.key.location"), password)
        if ciphers := values.get(reading := "ssl.cipher.suites"):
            context.set_ciphers(ciphers)
    except OSError as error:
        raise SettingsError(f"[kafka] cannot use {reading}: {error.strerror or error}") from None
    context.check_hostname = values.get("ssl.endpoint.identification.algorithm") != "none"
    return context


class _Tokens(AbstractTokenProvider):
    """The library asks at every connection, so keep a token until it is nearly spent."""

    def __init__(self, source: Callable[[], Token]) -> None:
        self._source = source
        self._token = source()

    def token(self) -> str:
        if self._token.expires_at - time.time() <= _TOKEN_MARGIN_SECONDS:
            self._token = self._source()
        return self._token.value
