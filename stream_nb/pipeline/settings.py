"""Settings for reading an event's id and label and for shaping its prediction."""

from typing import Annotated

import msgspec
from msgspec import Meta


class PipelineSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Shared by the file commands and the service."""

    id_field: Annotated[str, Meta(min_length=1, description="Field copied to the prediction.")] = (
        "id"
    )
    label_field: Annotated[
        str, Meta(min_length=1, description="Field that holds the true class.")
    ] = "label"
    learn: Annotated[bool, Meta(description="Learn from labels; off freezes the model.")] = True
    top: Annotated[int, Meta(ge=0, description="Probabilities to publish; 0 for all.")] = 5
    min_confidence: Annotated[
        float, Meta(ge=0, le=1, description="Below this the prediction is null, as 'unsure'.")
    ] = 0.0
    explain: Annotated[bool, Meta(description="Add the strongest evidence.")] = False
    enrich: Annotated[
        bool, Meta(description="Publish the event itself, with the prediction under 'stream_nb'.")
    ] = False
