"""Open kafka-python's handles, sort the errors that they raise, and quieten its log."""

import contextlib
import logging
import threading
import time
from collections.abc import Iterator
from typing import Any

from kafka import errors
from kafka.future import Future
from kafka.net.compat import KafkaNetClient
from kafka.protocol.metadata import MetadataRequest

from stream_nb.errors import SettingsError
from stream_nb.kafka.clients import causes
from stream_nb.kafka.clients.errors import ClientError, FatalError, RetriableError
from stream_nb.kafka.clients.kafka_python.config import translate
from stream_nb.kafka.clients.outages import OutageLog
from stream_nb.kafka.clients.properties import Properties
from stream_nb.kafka.clients.settings import ConnectionSettings
from stream_nb.kafka.clients.waiting import REQUEST_SECONDS

_SIGN_IN_ERRORS = (
    errors.SaslAuthenticationFailedError,
    errors.UnsupportedSaslMechanismError,
    errors.IllegalSaslStateError,
)
# These pass too, though the library does not class them as retriable.
_PASSING = (errors.RetriableError, errors.BrokerNotAvailableError)
_RECONNECT_SECONDS = 0.05


class Library:
    """What every handle of one connection shares."""

    def __init__(self, settings: ConnectionSettings) -> None:
        self.settings = settings
        self.properties = Properties(settings)
        self._arguments: dict[str, Any] = translate(self.properties.values) | {
            "bootstrap_servers": [part.strip() for part in settings.bootstrap_servers.split(",")],
            "bootstrap_timeout_ms": REQUEST_SECONDS * 1000,
            "allow_auto_create_topics": False,
            "metrics_enabled": False,
        }
        library_log = logging.getLogger("kafka")
        library_log.propagate = False
        library_log.setLevel(logging.ERROR)  # lower levels print the configuration

    def reach(self) -> None:
        """Connect once by hand, because a failed bootstrap does not tell its cause."""
        servers, seconds = self.settings.bootstrap_servers, self.settings.connect_timeout
        deadline = time.monotonic() + seconds
        addresses = self._arguments["bootstrap_servers"]
        detail = "timed out"
        while time.monotonic() < deadline:
            for address in addresses:
                try:
                    self._greet(address, max(0.1, deadline - time.monotonic()) / len(addresses))
                except (errors.KafkaError, OSError) as error:
                    detail = self.describe(error)
                    if isinstance(error, _SIGN_IN_ERRORS):
                        raise causes.refused(servers, detail) from None
                    if "CERTIFICATE" in detail:
                        raise causes.untrusted(servers, detail) from None
                except ValueError as error:
                    raise SettingsError(f"bootstrap_servers: {self.describe(error)}") from None
                else:
                    logging.getLogger("kafka.net.manager").handlers = [_Forward(self.properties)]
                    return
            time.sleep(0.2)
        raise causes.unreachable(servers, seconds, detail)

    def open(self, kind: Any, **own: Any) -> Any:
        """A new handle. The user's properties win over `own`."""
        shared = {
            key: value for key, value in self._arguments.items() if key in kind.DEFAULT_CONFIG
        }
        with contextlib.ExitStack() as on_failure, self.trying_to("connect to Kafka"):

            def network(**config: Any) -> KafkaNetClient:
                # A constructor that fails would leave its network thread running.
                return on_failure.enter_context(contextlib.closing(_network(config)))

            handle = kind(**own | shared, kafka_client=network)
            on_failure.pop_all()
        return handle

    def describe(self, error: BaseException) -> str:
        return self.properties.redact(str(error))

    def lasting(self, error: BaseException, doing: str) -> ClientError | None:
        if isinstance(error, _SIGN_IN_ERRORS):
            return causes.refused(self.settings.bootstrap_servers, self.describe(error))
        if isinstance(error, errors.BrokerResponseError):
            return causes.lasting_error(error.errno, doing)
        return None

    def sort(self, error: BaseException, doing: str) -> ClientError:
        if lasting := self.lasting(error, doing):
            return lasting
        if isinstance(error, errors.UnknownTopicOrPartitionError):
            return causes.missing_topic(doing)
        kind = RetriableError if isinstance(error, _PASSING) else FatalError
        return kind(f"cannot {doing}: {self.describe(error)}")

    @contextlib.contextmanager
    def trying_to(self, doing: str) -> Iterator[None]:
        try:
            yield
        except errors.KafkaConfigurationError as error:
            raise SettingsError(f"[kafka] {self.describe(error)}") from None
        except (errors.KafkaError, RuntimeError) as error:  # the latter from its network thread
            raise self.sort(error, doing) from None

    def _greet(self, address: str, seconds: float) -> None:
        logging.getLogger("kafka.net.manager").handlers = []
        config = self._arguments | {"bootstrap_servers": address}
        with contextlib.closing(KafkaNetClient(**config)) as network:
            manager = network._manager

            async def greet() -> None:
                (broker,) = manager.cluster.bootstrap_brokers()
                connection = manager.get_connection(
                    broker.node_id, seconds * 1000, refresh_metadata_on_err=False
                )
                _hear_last_words(connection)
                await manager.wait_for(connection.init_future, seconds * 1000)
                # A listener that wants SASL only hangs up at the first real request.
                answer = connection.send_request(MetadataRequest(topics=[]))
                await manager.wait_for(answer, seconds * 1000)

            manager.run(greet)


def _hear_last_words(connection: Any) -> None:
    """The library drops bytes that it reads together with a hang-up, such as a refused sign-in."""
    connection_made = connection.connection_made

    def made(transport: Any) -> None:
        read = transport._sock_recv

        def read_data_first() -> tuple[bytes, Exception | None]:
            data, error = read()
            return data, None if data else error  # the next read finds the hang-up again

        transport._sock_recv = read_data_first
        connection_made(transport)

    connection.connection_made = made


def _network(config: dict[str, Any]) -> KafkaNetClient:
    """One that says "not ready" in two cases where the library raises, and then hangs.

    After a leader whose address is not known yet, it never fetches from that broker again.
    After a coordinator that is down, it forgets the transaction's request that it had in hand.
    """
    network = KafkaNetClient(**config)
    connect = network._manager.get_connection

    def get_connection(node_id: Any, *arguments: Any, **options: Any) -> Any:
        try:
            return connect(node_id, *arguments, **options)
        except errors.UnknownBrokerIdError:
            network._manager.cluster.request_update()
            raise errors.NodeNotReadyError(node_id) from None

    def await_ready(node_id: Any, timeout_ms: float) -> bool:
        try:
            return KafkaNetClient.await_ready(network, node_id, timeout_ms)
        except errors.KafkaConnectionError:
            time.sleep(_RECONNECT_SECONDS)
            return False

    network._manager.get_connection = get_connection
    network.await_ready = await_ready
    return network


def when_done(future: Future) -> threading.Event:
    done = threading.Event()
    future.add_both(lambda _: done.set())
    return done


class _Forward(logging.Handler):
    """Passes on the library's connection failures."""

    def __init__(self, properties: Properties) -> None:
        super().__init__()
        self._properties = properties
        self._outages = OutageLog()

    def emit(self, record: logging.LogRecord) -> None:
        self._outages.warn(self._properties.redact(record.getMessage()))
