"""Loopback ports for servers that tests start."""

import contextlib
import random
import socket
from collections.abc import Iterator

# Below the ephemeral range, so that no outgoing connection takes the port of a restarting server.
_CANDIDATES = range(20_000, 32_000)


def free_ports(count: int) -> list[int]:
    ports: list[int] = []
    candidates = iter(random.SystemRandom().sample(_CANDIDATES, len(_CANDIDATES)))
    while len(ports) < count:
        port = next(candidates)
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port))
            ports.append(port)
    return ports


@contextlib.contextmanager
def dead_address() -> Iterator[str]:
    """An address that refuses connections, and that nobody else can take meanwhile."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{reserved.getsockname()[1]}"
