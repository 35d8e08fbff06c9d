import pytest

from tests.kafka.service import Service


@pytest.fixture
def new_service(kafka):
    """new_service(client_name, partitions, config). Its workers are stopped after the test."""
    services = []

    def make(*args, **kwargs):
        services.append(Service(kafka, *args, **kwargs))
        return services[-1]

    yield make
    for service in services:
        service.close()


@pytest.fixture
def service(new_service):
    return new_service()


@pytest.fixture
def either_service(new_service, client_name):
    """Runs the test on both clients."""
    return new_service(client_name)
