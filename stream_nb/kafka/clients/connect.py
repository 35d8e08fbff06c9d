"""Open the client that the settings name."""

from stream_nb.kafka.clients.base import Client
from stream_nb.kafka.clients.settings import ConnectionSettings


def connect(settings: ConnectionSettings, group: str) -> Client:
    """Return once a broker has answered; otherwise raise a FatalError that names the cause."""
    # Imported late, so that only the chosen library is loaded.
    if settings.client == "kafka-python":
        from stream_nb.kafka.clients.kafka_python.client import KafkaPythonClient

        return KafkaPythonClient(settings, group)
    from stream_nb.kafka.clients.confluent.client import ConfluentClient

    return ConfluentClient(settings, group)
