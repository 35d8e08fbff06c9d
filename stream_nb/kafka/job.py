"""Everything that a worker is told to do."""

from dataclasses import dataclass, field

from stream_nb.kafka.late_labels.settings import LabelSettings
from stream_nb.kafka.settings import ServiceSettings
from stream_nb.kafka.topics import Need, label_topics, needed_topics
from stream_nb.model.settings import ModelSettings
from stream_nb.pipeline.formats.settings import FormatSettings
from stream_nb.pipeline.routing import RoutingSettings
from stream_nb.pipeline.settings import PipelineSettings


@dataclass(frozen=True)
class Job:
    service: ServiceSettings
    model: ModelSettings = field(default_factory=ModelSettings)
    pipeline: PipelineSettings = field(default_factory=PipelineSettings)
    formats: FormatSettings = field(default_factory=FormatSettings)
    routing: RoutingSettings = field(default_factory=RoutingSettings)
    labels: LabelSettings = field(default_factory=LabelSettings)

    @property
    def sources(self) -> list[str]:
        """The topics that others write for this service."""
        return [*self.service.input, *filter(None, [self.labels.labels])]

    def needs(self) -> list[Need]:
        late = label_topics(self.service, self.labels.labels) if self.labels.labels else []
        return needed_topics(self.service, self.routing.topics, late)
