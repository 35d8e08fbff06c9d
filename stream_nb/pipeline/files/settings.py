"""Settings that overrule what the reader would work out from a file."""

import codecs
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from stream_nb.errors import SettingsError

FileFormat = Literal["auto", "jsonl", "json", "csv", "text"]


class FileSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    file_format: Annotated[
        FileFormat,
        Meta(description="json is an array; csv has any delimiter; text is one event a line."),
    ] = "auto"
    encoding: Annotated[
        str | None, Meta(description="The file's encoding, such as cp1252. Detected when unset.")
    ] = None
    delimiter: Annotated[
        str | None, Meta(description="A table's delimiter, or 'tab'. Detected when unset.")
    ] = None
    decimal_mark: Annotated[
        Literal["auto", "point", "comma"], Meta(description="How a table writes one and a half.")
    ] = "auto"

    def __post_init__(self) -> None:
        if self.delimiter in ("tab", "\\t"):
            msgspec.structs.force_setattr(self, "delimiter", "\t")
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n'):
            raise SettingsError(f"delimiter must be one character or 'tab', not {self.delimiter!r}")
        try:
            "".encode(codecs.lookup(self.encoding or "utf-8").name)
        except LookupError:
            raise SettingsError(f"unknown encoding {self.encoding!r}") from None
