"""Everything that a worker is told to do."""

from dataclasses import dataclass, field

from stream_nb.kafka.settings import ServiceSettings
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
