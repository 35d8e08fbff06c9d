"""`stream-nb` with transactions that are not atomic, to show that the checker notices.

Twice in a run, a worker commits one half of a batch and dies: once the messages without the
input offsets, once the offsets without the messages.
"""

import contextlib
import os
from pathlib import Path

from stream_nb.cli.main import main
from stream_nb.kafka.clients.confluent.producer import ConfluentProducer
from stream_nb.kafka.clients.kafka_python.producer import KafkaPythonProducer

FOLDER_VARIABLE = "SABOTAGE_FOLDER"
_ENOUGH_FOR_LABELS = 50


def _is_first_to(deed: str) -> bool:
    with contextlib.suppress(FileExistsError):
        Path(os.environ[FOLDER_VARIABLE], deed).touch(exist_ok=False)
        return True
    return False


def _sabotage(kind: type) -> None:
    commit = kind.commit

    def torn_commit(self, offsets=None, group_metadata=None):
        if offsets and sum(offsets.values()) > _ENOUGH_FOR_LABELS:
            if _is_first_to("keep only the offsets"):
                self.abort()
                self.begin()
                commit(self, offsets, group_metadata)
                os._exit(1)
            if _is_first_to("keep only the messages"):
                commit(self)
                os._exit(1)
        commit(self, offsets, group_metadata)

    kind.commit = torn_commit


if __name__ == "__main__":
    _sabotage(ConfluentProducer)
    _sabotage(KafkaPythonProducer)
    main()
