"""A Schema Registry client that tells "no such schema" from "cannot say just now"."""

import re
import time
from collections.abc import Callable
from typing import Any

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.error import SchemaRegistryError

from stream_nb.errors import SettingsError
from stream_nb.pipeline.formats.errors import RegistryUnavailable, Unreadable
from stream_nb.pipeline.formats.settings import FormatSettings
from stream_nb.pipeline.references import resolve

# The library would wait for ever and retry inside the call; the worker must keep polling instead.
_DEFAULTS = {"timeout": 5, "max.retries": 0}
_NUMERIC = re.compile(r"timeout|cache\..*|max\.retries|retries\..*")
_SECRET = re.compile(r"password|secret|token|user|proxy")
_NOT_FOUND = {40401, 40402, 40403}  # subject, version, schema; a proxy's bare 404 has no such code
_REPLICA_DELAY = 1.0  # seconds
_ONCE_EVERY = 30.0  # seconds between such waits


class RegistryClient(SchemaRegistryClient):
    """Each lookup returns, or raises `Unreadable` or `RegistryUnavailable`."""

    def __init__(self, settings: FormatSettings) -> None:
        given = {
            key: resolve(f"[registry] {key}", value) if isinstance(value, str) else value
            for key, value in settings.registry.items()
        }
        self._secrets = [
            url.strip().rstrip("/") for url in (settings.registry_url or "").split(",")
        ]
        self._secrets += [str(value) for key, value in given.items() if _SECRET.search(key)]
        try:
            numbers = {key: float(value) for key, value in given.items() if _NUMERIC.fullmatch(key)}
            super().__init__(_DEFAULTS | given | numbers | {"url": settings.registry_url})
        except (ValueError, TypeError, OSError) as error:
            reason = self._redact(str(error))
            raise SettingsError(f"registry_url or [registry] is wrong: {reason}") from None
        self._waited_at = -_ONCE_EVERY

    def get_schema(self, *args: Any, **kwargs: Any) -> Any:
        return self._ask(super().get_schema, args, kwargs)

    def get_schema_by_guid(self, *args: Any, **kwargs: Any) -> Any:
        return self._ask(super().get_schema_by_guid, args, kwargs)

    def get_version(self, *args: Any, **kwargs: Any) -> Any:
        return self._ask(super().get_version, args, kwargs)

    def _ask(self, lookup: Callable[..., Any], args: tuple, kwargs: dict) -> Any:
        try:
            return lookup(*args, **kwargs)
        except SchemaRegistryError as error:
            if error.error_code not in _NOT_FOUND:
                advice = "; check the credentials in [registry]"
                status = error.http_status_code
                fault = f"it answers HTTP {status}{advice if status in (401, 403) else ''}"
                raise self._unavailable(fault) from None
        except Exception as error:  # the network, TLS, a token provider, or a page that is not JSON
            raise self._unavailable(f"{type(error).__name__}: {error}") from None
        # A replica can be a moment behind a new schema. Garbage must not earn that wait each time.
        if time.monotonic() - self._waited_at >= _ONCE_EVERY:
            time.sleep(_REPLICA_DELAY)
            self._waited_at = time.monotonic()
            return self._ask(lookup, args, kwargs)
        raise Unreadable(
            f"the registry has no schema {args[0]}; check registry_url", "unknown_schema"
        )

    def _unavailable(self, fault: str) -> RegistryUnavailable:
        return RegistryUnavailable(
            f"cannot fetch a schema from registry_url: {self._redact(fault)}"
        )

    def _redact(self, text: str) -> str:
        for secret in filter(None, self._secrets):
            text = text.replace(secret, "***")
        return text
