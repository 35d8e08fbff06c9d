"""Settings for reaching a Kafka cluster."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta


class ConnectionSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Shared by every command that talks to Kafka."""

    bootstrap_servers: Annotated[
        str, Meta(min_length=1, description="Brokers to connect to: HOST:PORT[,HOST:PORT...].")
    ] = "localhost:9092"
    client: Annotated[
        Literal["confluent-kafka", "kafka-python"], Meta(description="Kafka client library.")
    ] = "confluent-kafka"
    connect_timeout: Annotated[
        float, Meta(gt=0, description="Seconds to wait for a first answer from the cluster.")
    ] = 15.0
    commit_timeout: Annotated[
        float, Meta(gt=0, description="Seconds after which a commit counts as stuck.")
    ] = 60.0
    kafka: Annotated[
        dict[str, str | int | float | bool],
        Meta(
            description="Client properties in librdkafka's spelling, for either client. "
            "A value may be ${env:NAME} or ${file:PATH}."
        ),
    ] = {}

    def __repr__(self) -> str:
        # The properties may hold secrets.
        return f"ConnectionSettings({self.bootstrap_servers!r}, client={self.client!r})"
