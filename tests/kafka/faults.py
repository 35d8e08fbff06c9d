"""Wraps a client, so that a test can act just before or after any call that a worker makes."""

import threading
from functools import partial

_OPENED = ("consumer", "producer", "reader")


class Intercepted:
    """`hooks` maps a name such as "producer.commit" to `hook(call, *args, **kwargs)`.

    The hook stands in for the method, and makes the real call through `call` if it likes.
    """

    def __init__(self, real, hooks, kind="client"):
        self._real, self._hooks, self._kind = real, hooks, kind

    def __getattr__(self, name):
        attribute = getattr(self._real, name)
        if hook := self._hooks.get(f"{self._kind}.{name}"):
            attribute = partial(hook, attribute)
        if self._kind == "client" and name in _OPENED:
            return lambda *args, **kwargs: Intercepted(
                attribute(*args, **kwargs), self._hooks, name
            )
        return attribute


def at_first_batch(act):
    """A hook for "producer.commit": `act(commit)` stands in for the first commit of input."""
    pending = [act]

    def hook(call, offsets=None, membership=None):
        if offsets and pending:
            return pending.pop()(lambda: call(offsets, membership))
        return call(offsets, membership)

    return {"producer.commit": hook}


class Gate:
    """A hook that holds the call up until the gate is opened."""

    def __init__(self):
        self.reached, self._open = threading.Event(), threading.Event()

    def __call__(self, call, *args, **kwargs):
        if not self._open.is_set():
            self.reached.set()
            self._open.wait()
        return call(*args, **kwargs)

    def open(self):
        self._open.set()
