"""Settings for turning a message into events."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from stream_nb.errors import SettingsError

Format = Literal["json", "text", "avro", "protobuf", "json_schema", "otlp_json", "otlp_proto"]

REGISTRY_FORMATS = ("avro", "protobuf", "json_schema")
HEADER_PREFIX = "header:"


class FormatSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """How the input topic's messages are written."""

    format: Annotated[Format, Meta(description="How input messages are encoded.")] = "json"
    id_from: Annotated[
        str | None, Meta(description="Take the id from 'key' or 'header:NAME' before id_field.")
    ] = None
    label_from: Annotated[
        str | None,
        Meta(description="Take the label from 'key' or 'header:NAME' before label_field."),
    ] = None
    registry_url: Annotated[
        str | None, Meta(description="Schema Registry, for avro, protobuf and json_schema.")
    ] = None
    registry: Annotated[
        dict[str, str | int | float | bool],
        Meta(description="Schema Registry client properties, such as basic.auth.user.info."),
    ] = {}

    def __post_init__(self) -> None:
        for setting, place in (("id_from", self.id_from), ("label_from", self.label_from)):
            if place in (None, "key"):
                continue
            if not str(place).startswith(HEADER_PREFIX) or place == HEADER_PREFIX:
                raise SettingsError(f"{setting} must be 'key' or 'header:NAME', not {place!r}")
        if self.format in REGISTRY_FORMATS and not self.registry_url:
            raise SettingsError(f"format {self.format!r} needs registry_url")
