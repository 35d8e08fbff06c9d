"""librdkafka's embedded mock cluster, for the demo and for injecting errors in tests.

It speaks the protocol on loopback but is no broker: it has no disk, keeps about 5 MB of each
partition, shows aborted messages, fences nobody and forgets offsets committed in a transaction.
"""

import contextlib
import ctypes
import uuid
from collections.abc import Collection, Mapping
from ctypes import c_char_p, c_int, c_int16, c_size_t, c_void_p
from typing import Any

from confluent_kafka import cimpl

from stream_nb.kafka.clients.base import Partition, Topic
from stream_nb.kafka.clients.causes import missing_topic
from stream_nb.kafka.clients.confluent.client import ConfluentClient
from stream_nb.kafka.clients.errors import FatalError
from stream_nb.kafka.clients.settings import ConnectionSettings

_PRODUCER = 0
_DEFAULT_CONFIG = {
    "cleanup.policy": "delete",
    "max.message.bytes": "1048588",
    "message.timestamp.type": "CreateTime",
    "retention.bytes": "-1",
    "retention.ms": "-1",
}


class MockCluster(contextlib.AbstractContextManager["MockCluster"]):
    """One mock broker in this process. confluent-kafka bundles it but does not wrap it."""

    def __init__(self) -> None:
        self._library = ctypes.CDLL(cimpl.__file__)  # also finds what that module is linked to
        self.topics: dict[str, Topic] = {}
        self.configs: dict[str, dict[str, str]] = {}
        reason = ctypes.create_string_buffer(512)
        config = c_void_p(self._call("conf_new", c_void_p))
        self._call("conf_set", c_int, config, b"log_level", b"0", reason, c_size_t(len(reason)))
        self._host = c_void_p(
            self._call("new", c_void_p, _PRODUCER, config, reason, c_size_t(len(reason)))
        )
        self._cluster = c_void_p(
            self._call("mock_cluster_new", c_void_p, self._host, 1) if self._host else None
        )
        if not self._cluster:
            raise FatalError("cannot start librdkafka's mock cluster on loopback")
        self._call("mock_group_initial_rebalance_delay_ms", None, self._cluster, 0)
        address = self._call("mock_cluster_bootstraps", c_char_p, self._cluster)
        self.bootstrap_servers: str = address.decode()

    def __exit__(self, *exception: object) -> None:
        self._call("mock_cluster_destroy", None, self._cluster)
        self._call("destroy", None, self._host)

    def connect(self, group: str, **settings: Any) -> "MockClient":
        address = self.bootstrap_servers
        return MockClient(self, ConnectionSettings(bootstrap_servers=address, **settings), group)

    def create_topic(self, name: str, partitions: int, config: Mapping[str, str]) -> None:
        if name not in self.topics:
            self._call("mock_topic_create", c_int, self._cluster, name.encode(), partitions, 1)
            self.configs[name] = {**_DEFAULT_CONFIG, **config}
            self.topics[name] = Topic(uuid.uuid4().hex, partitions)

    def fail_requests(self, api_key: int, *codes: int) -> None:
        """Answer the next requests of one kind with these error codes."""
        errors = (c_int * len(codes))(*codes)
        arguments = (self._cluster, c_int16(api_key), c_size_t(len(codes)), errors)
        self._call("mock_push_request_errors_array", None, *arguments)

    def set_down(self, down: bool) -> None:
        self._call(f"mock_broker_set_{'down' if down else 'up'}", c_int, self._cluster, 1)

    def _call(self, name: str, returns: Any, *arguments: object) -> Any:
        function = self._library[f"rd_kafka_{name}"]
        function.restype = returns
        return function(*arguments)


class MockClient(ConfluentClient):
    """The real adapter, apart from the administrative calls that the mock does not answer."""

    def __init__(self, cluster: MockCluster, settings: ConnectionSettings, group: str) -> None:
        super().__init__(settings, group)
        self._cluster = cluster

    def topics(self, names: Collection[str]) -> dict[str, Topic]:
        return {name: self._cluster.topics[name] for name in names if name in self._cluster.topics}

    def topic_config(self, name: str) -> dict[str, str]:
        if name not in self._cluster.configs:
            raise missing_topic(f"read the settings of topic {name}")
        return dict(self._cluster.configs[name])

    def create_topic(self, name: str, partitions: int, config: Mapping[str, str]) -> None:
        self._cluster.create_topic(name, partitions, config)

    def delete_records(self, partition: Partition, before: int) -> None:
        """The mock drops its oldest messages by itself."""
