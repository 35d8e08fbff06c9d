"""Settings of the service, and the names of its own topics."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from stream_nb.errors import SettingsError
from stream_nb.model.settings import parse_size
from stream_nb.pipeline.topic_names import check_topic_name


class NameSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Enough to find a service's state in a cluster."""

    name: Annotated[
        str, Meta(min_length=1, description="The consumer group, and the prefix of own topics.")
    ]

    def __post_init__(self) -> None:
        check_topic_name("name", self.dead_letters)

    @property
    def journal(self) -> str:
        return f"{self.name}.journal"

    @property
    def snapshots(self) -> str:
        return f"{self.name}.snapshots"

    @property
    def pending(self) -> str:
        return f"{self.name}.pending"

    @property
    def dead_letters(self) -> str:
        return f"{self.name}.dead-letters"


class ServiceSettings(NameSettings, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What a worker reads and writes, and how often it saves its model."""

    input: Annotated[tuple[str, ...], Meta(min_length=1, description="Topics to read events from.")]
    output: Annotated[
        str | None, Meta(description="Topic to publish predictions to. Optional with routes.")
    ] = None
    start_from: Annotated[
        Literal["earliest", "latest"], Meta(description="Where a new service starts to read.")
    ] = "earliest"
    exit_when_idle: Annotated[
        float | None, Meta(description="Exit after this many seconds with nothing to read.")
    ] = None
    batch_size: Annotated[
        int, Meta(ge=1, le=100_000, description="The most messages in one transaction.")
    ] = 20_000
    snapshot_interval: Annotated[
        float, Meta(gt=0, description="Seconds between snapshots, while labels arrive.")
    ] = 300.0
    snapshot_growth: Annotated[
        int | str, Meta(description="Snapshot sooner once the journal has grown by this much.")
    ] = "100 MB"
    snapshot_dir: Annotated[
        str | None, Meta(description="Also keep the snapshots as files in this folder.")
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        msgspec.structs.force_setattr(self, "input", tuple(dict.fromkeys(self.input)))
        parse_size(self.snapshot_growth)
        for topic in self.input:
            check_topic_name("input", topic)
        if self.output is not None:
            check_topic_name("output", self.output)
        if self.exit_when_idle is not None and not self.exit_when_idle >= 0:
            raise SettingsError(f"exit_when_idle must be 0 or more, not {self.exit_when_idle}")
