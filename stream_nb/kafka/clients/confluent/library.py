"""Configure librdkafka's handles, and sort the errors that they raise."""

import contextlib
import logging
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

from confluent_kafka import KafkaError, KafkaException

from stream_nb.errors import SettingsError
from stream_nb.kafka.clients import causes
from stream_nb.kafka.clients.errors import (
    AbortableError,
    ClientError,
    FatalError,
    ProducerLostError,
    RetriableError,
)
from stream_nb.kafka.clients.outages import OutageLog
from stream_nb.kafka.clients.properties import Properties
from stream_nb.kafka.clients.settings import ConnectionSettings
from stream_nb.kafka.clients.tokens import take_token_source

log = logging.getLogger(__name__)
Handle = TypeVar("Handle")

MISSING = {
    KafkaError.UNKNOWN_TOPIC_OR_PART,
    KafkaError.UNKNOWN_TOPIC_ID,
    KafkaError._UNKNOWN_TOPIC,
    KafkaError._UNKNOWN_PARTITION,
}
# Only the transactional calls mark their errors as retriable.
_PASSING = {
    KafkaError._ALL_BROKERS_DOWN,
    KafkaError._AUTHENTICATION,  # also reported when a broker stops in mid-handshake
    KafkaError._DESTROY_BROKER,
    KafkaError._MAX_POLL_EXCEEDED,
    KafkaError._MSG_TIMED_OUT,
    KafkaError._NODE_UPDATE,
    KafkaError._NOENT,  # no leader is known
    KafkaError._RESOLVE,
    KafkaError._SSL,
    KafkaError._TIMED_OUT,
    KafkaError._TIMED_OUT_QUEUE,
    KafkaError._TRANSPORT,
    KafkaError._UNKNOWN_BROKER,
    KafkaError._WAIT_CACHE,
    KafkaError._WAIT_COORD,
    KafkaError.BROKER_NOT_AVAILABLE,
    KafkaError.COORDINATOR_LOAD_IN_PROGRESS,
    KafkaError.COORDINATOR_NOT_AVAILABLE,
    KafkaError.FENCED_LEADER_EPOCH,
    KafkaError.ILLEGAL_GENERATION,
    KafkaError.KAFKA_STORAGE_ERROR,
    KafkaError.LEADER_NOT_AVAILABLE,
    KafkaError.NETWORK_EXCEPTION,
    KafkaError.NOT_CONTROLLER,
    KafkaError.NOT_COORDINATOR,
    KafkaError.NOT_ENOUGH_REPLICAS,
    KafkaError.NOT_LEADER_FOR_PARTITION,
    KafkaError.OFFSET_NOT_AVAILABLE,
    KafkaError.REBALANCE_IN_PROGRESS,
    KafkaError.REPLICA_NOT_AVAILABLE,
    KafkaError.REQUEST_TIMED_OUT,
    KafkaError.THROTTLING_QUOTA_EXCEEDED,
    KafkaError.UNKNOWN_LEADER_EPOCH,
    KafkaError.UNKNOWN_MEMBER_ID,
    KafkaError.UNSTABLE_OFFSET_COMMIT,
}


class Library:
    """What every handle of one connection shares."""

    def __init__(self, settings: ConnectionSettings) -> None:
        self.settings = settings
        self.properties = Properties(settings)
        self._outages = OutageLog()
        values = dict(self.properties.values)
        token = take_token_source(values, oidc=False)
        self._config: dict[str, Any] = {
            **values,
            "bootstrap.servers": settings.bootstrap_servers,
            "allow.auto.create.topics": False,
            "error_cb": self.warn,
            "logger": self,
        }
        if token:
            token()  # librdkafka would hide the reason for a failure
            self._config["oauth_cb"] = lambda _: tuple(token())

    def open(self, kind: Callable[[dict[str, Any]], Handle], config: Mapping[str, Any]) -> Handle:
        """A new handle. The user's properties win over `config`, save for the reserved ones."""
        own = {key: value for key, value in config.items() if key not in self.properties.given}
        try:
            return kind(self._config | own)
        except KafkaException as error:
            raise SettingsError(f"[kafka] {self.describe(error.args[0])}") from None
        except (TypeError, ValueError) as error:
            raise SettingsError(f"[kafka] {self.properties.redact(str(error))}") from None

    def describe(self, error: KafkaError) -> str:
        return self.properties.redact(error.str())

    def warn(self, error: KafkaError) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:  # repeats what was said of each broker
            self._outages.warn(self.describe(error))

    def log(self, level: int, template: str, *values: object) -> None:
        """librdkafka's own log. Whatever matters in it also arrives as an error."""
        shown = logging.INFO if "debug" in self.properties.given else logging.DEBUG
        log.log(shown, "%s", self.properties.redact(template % values))

    def sort(self, error: KafkaError, doing: str, *, in_transaction: bool = False) -> ClientError:
        code = error.code()
        if lasting := causes.lasting_error(code, doing):
            return lasting
        message = f"cannot {doing}: {self.describe(error)}"
        if error.txn_requires_abort():
            return AbortableError(message)
        if error.fatal() or code == KafkaError._FATAL:
            return ProducerLostError(message) if in_transaction else FatalError(message)
        if error.retriable() or code in _PASSING:
            return RetriableError(message)
        if in_transaction:
            # produce() sets no flag. If this is worse than it looks, the abort will say so.
            return AbortableError(message)
        return causes.missing_topic(doing) if code in MISSING else FatalError(message)

    @contextlib.contextmanager
    def trying_to(self, doing: str, *, in_transaction: bool = False) -> Iterator[None]:
        try:
            yield
        except KafkaException as error:
            raise self.sort(error.args[0], doing, in_transaction=in_transaction) from None
