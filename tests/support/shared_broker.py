"""One broker for a whole test run, however many processes pytest-xdist uses."""

import contextlib
import fcntl
from collections.abc import Iterator
from pathlib import Path

from tests.support.broker import any_broker


@contextlib.contextmanager
def shared_broker(folder: Path) -> Iterator[str]:
    """The first process to come starts it, and stops it once the others have left."""
    address = folder / "broker.address"
    with open(folder / "broker.users", "w") as users, contextlib.ExitStack() as owned:
        fcntl.flock(users, fcntl.LOCK_SH)
        with open(folder / "broker.starting", "w") as starting:
            fcntl.flock(starting, fcntl.LOCK_EX)
            if not address.exists():
                address.write_text(owned.enter_context(any_broker()))
                owned.callback(address.unlink)
                owned.callback(fcntl.flock, users, fcntl.LOCK_EX)
        yield address.read_text()
