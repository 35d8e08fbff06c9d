"""The start of a worker: begin the journal if the service is new, and agree with it if not."""

from stream_nb.errors import SettingsError, SnapshotError
from stream_nb.kafka.clients.base import Client, Partition
from stream_nb.kafka.job import Job
from stream_nb.kafka.journal.entries import Base, Entry, Start, source_name
from stream_nb.kafka.journal.fold import Fold
from stream_nb.kafka.snapshots.folder import SnapshotFolder
from stream_nb.model.settings import differences


def first_entries(
    client: Client, job: Job, fold: Fold, folder: SnapshotFolder | None
) -> list[Entry]:
    """What the journal still lacks. Of several workers that race to add it, the first wins."""
    missing: list[Entry] = []
    if not fold.has_model:
        if folder and (files := folder.files()):
            raise SnapshotError(
                f"{job.service.journal} is empty, but {files[-1]} holds an earlier model of this "
                "service; bring it back with `stream-nb snapshot import`, or move the files away"
            )
        missing.append(Base(job.model))
    if fold.progress.starts is None:
        missing.append(Start(_start_offsets(client, job)))
    return missing


def check_settings(job: Job, fold: Fold) -> None:
    if found := differences(job.model, fold.model.settings):
        raise SettingsError(
            f"this worker's learning settings differ from those of the service "
            f"{job.service.name}: {'; '.join(found)}. Use the service's, or change them with "
            "`stream-nb snapshot retune`"
        )


def _start_offsets(client: Client, job: Job) -> dict[str, int]:
    """Fixed once, so that a partition added later is read from its beginning."""
    if job.service.start_from == "earliest":
        return {}
    topics = client.topics(job.sources)
    partitions = [Partition(name, n) for name in topics for n in range(topics[name].partitions)]
    return {
        source_name(topics[partition.topic].id, partition.number): span.end
        for partition, span in client.spans(partitions).items()
    }
