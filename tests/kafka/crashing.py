"""Runs `stream-nb` with the fault that the FAULT variable names, which strikes once."""

import os
import signal
import sys
import time
from pathlib import Path

from stream_nb.cli import run
from stream_nb.cli.main import main
from tests.kafka.faults import Intercepted, at_first_batch


def strike(number=signal.SIGKILL):
    print(f"injecting {os.environ['FAULT']}", file=sys.stderr, flush=True)
    os.kill(os.getpid(), number)


def before(method, when=lambda *args, **kwargs: True):
    def hook(call, *args, **kwargs):
        if when(*args, **kwargs):
            strike()
        return call(*args, **kwargs)

    return {method: hook}


def after(method, when=lambda *args, **kwargs: True):
    def hook(call, *args, **kwargs):
        result = call(*args, **kwargs)
        if when(*args, **kwargs):
            if method == "producer.send":
                call.__self__.flush()  # or the crash would merely drop it
            strike()
        return result

    return {method: hook}


def sending(suffix, key=b""):
    def matches(topic, values, keys=None, *args, **kwargs):
        return topic.endswith(suffix) and (not key or key in keys[0])

    return matches


def trimming(suffix):
    return lambda partition, offset: partition.topic.endswith(suffix)


def before_the_librarys_commit(call, *args):
    """Between adding the offsets and committing, which the adapter does in one call."""
    adapter = call.__self__
    hooks = before("library.commit_transaction")
    adapter._producer = Intercepted(adapter._producer, hooks, "library")
    call(*args)


def freeze(commit):
    strike(signal.SIGSTOP)
    commit()


def hang(commit):
    time.sleep(10_000)


# These expect a service that exists already, so that the first transaction is a batch.
COMMIT_CRASHES = {
    "1 polled": after("consumer.group_metadata"),
    "2 predicted and learned": before("producer.begin"),
    "3 journal produced": after("producer.send", sending(".journal")),
    "3 all produced": after("producer.send", sending(".dead-letters")),
    "4 offsets added": {"producer.commit": before_the_librarys_commit},
    "5 committed": after("producer.commit"),
}
SNAPSHOT_CRASHES = {
    "1 a chunk written": after("producer.send", sending(".snapshots")),
    "2 manifest written": after("producer.send", sending(".snapshots", b"/manifest")),
    "3 read back": before("client.delete_records", trimming(".journal")),
    "4 journal trimmed": after("client.delete_records", trimming(".journal")),
    "5 daily half moved": after("producer.send", sending(".snapshots", b"days-ago/0")),
    "6 snapshots trimmed": after("client.delete_records", trimming(".snapshots")),
}
OTHERS = {
    "freeze before commit": at_first_batch(freeze),
    "hang in commit": at_first_batch(hang),
    "file written but not renamed": {},
}

if __name__ == "__main__":
    fault, connect = os.environ["FAULT"], run.connect
    hooks = (COMMIT_CRASHES | SNAPSHOT_CRASHES | OTHERS)[fault]
    run.connect = lambda *args: Intercepted(connect(*args), hooks)
    if fault == "file written but not renamed":
        replace = Path.replace
        Path.replace = lambda old, new: (
            strike() if Path(new).suffix == ".snapshot" else replace(old, new)
        )
    main()
